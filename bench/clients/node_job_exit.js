// Preloaded into each process that node_jobs.js times. At exit, writes the process's id, its own
// CPU time and its libuv version to descriptor 3.
'use strict';
const fs = require('node:fs');
const { cpuSeconds } = require('./harness.js');

process.on('exit', () => {
  const summary = { pid: process.pid, cpuSeconds: cpuSeconds(), uvVersion: process.versions.uv };
  fs.writeSync(3, JSON.stringify(summary));
});
