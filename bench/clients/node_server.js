// A Node.js HTTP server under load from wrk or http_load.c, neither of which uses the library. The
// rate and the latencies are the load generator's, and the CPU is the server's alone.
'use strict';
const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { promisify } = require('node:util');
const { cpuSeconds, main, report, sampleText, sendFile } = require('./harness.js');

const SHORTEST_LOAD_SECONDS = 0.2; // wrk looks for its signal only ten times a second.
const WARMUP_REQUEST_COUNT = 10_000;

// wrk's durations are whole seconds, but it also stops and reports when interrupted.
async function load(server, url, connections, seconds) {
  const script = path.join(__dirname, 'wrk_summary.lua');
  const cpuAtStart = cpuSeconds();
  const options = ['-t1', `-c${connections}`, `-d${Math.ceil(seconds) + 10}s`, '--timeout', '10s'];
  const run = promisify(execFile)('wrk', [...options, '-s', script, url]);
  const milliseconds = 1000 * Math.max(seconds, SHORTEST_LOAD_SECONDS);
  server.once('connection', () => setTimeout(() => run.child.kill('SIGINT'), milliseconds));
  const { stdout } = await run;
  const summary = JSON.parse(stdout.slice(stdout.indexOf('{')));
  return { ...summary, cpu_seconds: cpuSeconds() - cpuAtStart };
}

async function checkReply(url, body) {
  const [response] = await once(http.get(url, { agent: false }), 'response');
  assert.equal(response.statusCode, 200);
  assert(Buffer.concat(await response.toArray()).equals(body));
}

async function measure(handler, route, body, connections, seconds) {
  const server = http.createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}${route}`;
  await load(server, url, connections, seconds); // For the compiler.
  const { errors, octets, ...findings } = await load(server, url, connections, seconds);
  assert(errors === 0 && octets > findings.operations * body.length);
  await checkReply(url, body);
  server.close().closeAllConnections();
  report(findings);
}

function hello(connections, seconds) {
  const body = 'Hello, world\n';
  const handler = (request, response) => {
    response.setHeader('Content-Type', 'text/plain');
    response.end(body);
  };
  return measure(handler, '/', Buffer.from(body), connections, seconds);
}

function files(connections, seconds) {
  const body = sampleText(16 * 1024);
  fs.mkdirSync('public', { recursive: true });
  if (!fs.existsSync('public/app.js')) fs.writeFileSync('public/app.js', body);
  const handler = (request, response) =>
    sendFile(path.join('public', path.basename(request.url)), response);
  return measure(handler, '/app.js', body, connections, seconds);
}

// Serves one file with fs.readFile, to `rate` requests per second from http_load.c.
async function measureOpenLoop(distribution, rate, seconds) {
  const file = 'open-loop-body';
  if (!fs.existsSync(file)) fs.writeFileSync(file, sampleText(1024));
  const server = http.createServer((request, response) => {
    fs.readFile(file, (error, body) => {
      if (error) throw error;
      response.end(body);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const generateLoad = (...schedule) =>
    promisify(execFile)(process.env.GYRE_BENCH_HTTP_LOAD, [port, file, ...schedule]);
  // The JIT compiler needs a number of requests, so they are all due within 10 ms.
  await generateLoad('fixed', WARMUP_REQUEST_COUNT * 100, 0.01);
  const { stdout } = await generateLoad(distribution, rate, seconds);
  server.close().closeAllConnections();
  process.stdout.write(stdout);
}

main({
  hello,
  files,
  openLoopFixed: (rate, seconds) => measureOpenLoop('fixed', rate, seconds),
  openLoopPoisson: (rate, seconds) => measureOpenLoop('poisson', rate, seconds),
});
