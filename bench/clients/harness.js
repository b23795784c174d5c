// What the Node.js workloads share: their command line, and findings in the driver's format.
'use strict';
const fs = require('node:fs');

function report(findings) {
  for (const [name, value] of Object.entries(findings)) console.log(name, value);
}

function reportRuntime() {
  report({ version: `Node.js ${process.versions.node}` });
  for (const line of fs.readFileSync('/proc/self/maps', 'utf8').split('\n')) {
    if (line.includes(' r-xp ') && line.includes('/')) {
      report({ mapped: line.slice(line.indexOf('/')) });
    }
  }
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

// Text that compresses about as well as source code does, the same in every run.
function sampleText(size) {
  const words = 'const let return if else await loop handle => { } ( ) ; \n'.split(' ');
  let state = 1;
  let text = '';
  while (text.length < size) {
    state = (state * 48271) % 2147483647;
    text += `${words[state % words.length]} `;
  }
  return Buffer.from(text.slice(0, size));
}

// As static-file middleware does it: a stat for the headers, and then a stream.
function sendFile(file, response) {
  fs.stat(file, (error, stats) => {
    if (error || !stats.isFile()) return response.writeHead(404).end();
    response.writeHead(200, { 'Content-Type': 'text/javascript', 'Content-Length': stats.size });
    const stream = fs.createReadStream(file);
    response.once('close', () => stream.destroy());
    stream.pipe(response);
  });
}

// Runs the workload that the command line names: an async function of a size and a time budget.
async function main(workloads) {
  const [name, size, seconds] = process.argv.slice(2);
  if (!Object.hasOwn(workloads, name) || !(size >= 1) || !(seconds > 0)) {
    const names = Object.keys(workloads).join('|');
    console.error(`usage: node ${process.argv[1]} ${names} SIZE SECONDS`);
    process.exit(2);
  }
  delete process.env.LD_PRELOAD; // Spawned programs must not pay to load the library.
  await workloads[name](Number(size), Number(seconds));
  reportRuntime();
}

module.exports = { cpuSeconds, main, report, sampleText, sendFile };
