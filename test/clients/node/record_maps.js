// Preloaded into every Node process: at exit, records its mappings and its libuv version.
'use strict';
const fs = require('node:fs');

if (require('node:worker_threads').isMainThread) {
  const copy = `${process.env.MAPS_DIR}/${process.pid}`;
  const version = `process.versions.uv: ${process.versions.uv}\n`;
  process.on('exit', () => fs.writeFileSync(copy, fs.readFileSync('/proc/self/maps') + version));
}
