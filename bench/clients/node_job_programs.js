// The programs that node_jobs.js times, apart from npm.
// usage: node node_job_programs.js PROGRAM ARGUMENT...
'use strict';
const { execFile } = require('node:child_process');
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { promisify } = require('node:util');
const { sendFile } = require('./harness.js');

const PROGRAMS = {
  // Prints the SHA-256 of each file's relative path and contents, in sorted order.
  async hashTree(root) {
    const hash = createHash('sha256');
    const entries = await fs.promises.readdir(root, { recursive: true, withFileTypes: true });
    const files = entries.filter((entry) => entry.isFile());
    for (const file of files.map((entry) => path.join(entry.parentPath, entry.name)).sort()) {
      hash.update(path.relative(root, file));
      for await (const chunk of fs.createReadStream(file)) hash.update(chunk);
    }
    process.stdout.write(hash.digest('hex'));
  },

  copyTree(source, destination) {
    return fs.promises.cp(source, destination, { recursive: true });
  },

  // Serves `requestCount` requests from http_load.c, which compares each reply with `file`. All are
  // due within 10 ms. Prints the number of requests served.
  async serveFile(file, requestCount) {
    let servedCount = 0;
    const server = http.createServer((request, response) => {
      servedCount++;
      sendFile(file, response);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const load = [server.address().port, file, 'fixed', requestCount * 100, 0.01];
    await promisify(execFile)(process.env.GYRE_BENCH_HTTP_LOAD, load);
    server.close().closeAllConnections();
    process.stdout.write(String(servedCount));
  },
};

const [name, ...programArguments] = process.argv.slice(2);
PROGRAMS[name](...programArguments);
