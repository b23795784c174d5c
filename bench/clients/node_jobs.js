// Whole jobs. An operation is one Node.js process, timed from its spawn to its exit. This process
// generates the input and checks each result, outside the timed interval.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { main, report, sampleText } = require('./harness.js');

const FILES_PER_PACKAGE = 20;
const EXIT_HOOK = path.join(__dirname, 'node_job_exit.js');
const PROGRAMS = path.join(__dirname, 'node_job_programs.js');
const NPM = path.join(process.execPath, '../../lib/node_modules/npm/bin/npm-cli.js');
// Copied before `main` deletes LD_PRELOAD. npm writes its compile cache to TMPDIR.
const ENVIRONMENT = { ...process.env, TMPDIR: process.cwd() };
// A command that precedes each job's. If perf were started earlier, it would keep the mappings from
// before the job's exec, and fail to unwind through libc.
const PROFILER = JSON.parse(process.env.GYRE_BENCH_PROFILER ?? '[]');

function removeTree(directory) {
  fs.rmSync(directory, { recursive: true, force: true });
}

function writeJson(file, value) {
  fs.writeFileSync(file, JSON.stringify(value));
}

// Returns a directory of `packageCount` packages, whose files have from 512 bytes to 64 KiB.
function createPackages(packageCount) {
  const root = `packages-${packageCount}`;
  if (fs.existsSync(root)) return root;
  const text = sampleText(64 * 1024);
  for (let packageIndex = 0; packageIndex < packageCount; packageIndex++) {
    const name = `package-${packageIndex}`;
    fs.mkdirSync(path.join(root, name, 'lib'), { recursive: true });
    writeJson(path.join(root, name, 'package.json'), { name, version: '1.0.0' });
    for (let index = 1; index < FILES_PER_PACKAGE; index++) {
      const contents = `// ${name} ${index}\n${text.subarray(0, 512 << (index % 8))}`;
      fs.writeFileSync(path.join(root, name, `lib/module-${index}.js`), contents);
    }
  }
  return root;
}

// Returns a project whose lockfile resolves each package in `packageRoot` to a local tarball.
function createProject(packageRoot) {
  const project = `project-of-${packageRoot}`;
  if (fs.existsSync(project)) return project;
  fs.mkdirSync(project);
  const manifest = { name: 'project', version: '1.0.0', dependencies: {} };
  const packages = { '': manifest };
  for (const name of fs.readdirSync(packageRoot)) {
    const tarball = path.join(project, `${name}.tgz`);
    execFileSync('tar', ['-czf', tarball, '-C', packageRoot, name]);
    const resolved = `file:${name}.tgz`;
    const integrity = `sha512-${crypto.hash('sha512', fs.readFileSync(tarball), 'base64')}`;
    manifest.dependencies[name] = resolved;
    packages[`node_modules/${name}`] = { version: '1.0.0', resolved, integrity };
  }
  writeJson(path.join(project, 'package.json'), manifest);
  writeJson(path.join(project, 'package-lock.json'), { lockfileVersion: 3, packages });
  return project;
}

// Computes what the program hashTree prints, with synchronous calls.
function computeDigest(root) {
  const hash = crypto.createHash('sha256');
  for (const name of fs.readdirSync(root, { recursive: true }).sort()) {
    const file = path.join(root, name);
    if (fs.statSync(file).isFile()) hash.update(name).update(fs.readFileSync(file));
  }
  return hash.digest('hex');
}

// Runs `node ...nodeArguments` once, and passes its standard output to `check`.
function runJob(nodeArguments, check) {
  const options = { env: ENVIRONMENT, stdio: ['ignore', 'pipe', 'inherit', 'pipe'] };
  const command = [...PROFILER, process.execPath, '--require', EXIT_HOOK, ...nodeArguments];
  const startTime = performance.now();
  const job = spawnSync(command[0], command.slice(1), options);
  const seconds = (performance.now() - startTime) / 1000;
  assert.ifError(job.error);
  assert.equal(job.status, 0);
  const { pid, cpuSeconds, uvVersion } = JSON.parse(job.output[3]);
  assert.equal(uvVersion, process.versions.uv);
  check(job.stdout.toString());
  return { seconds, cpuSeconds, pid };
}

// Repeats a job, at least once, until its runs have taken `duration` seconds.
function measureJob(nodeArguments, check, duration) {
  const totals = { operations: 0, seconds: 0, cpu_seconds: 0 };
  while (totals.seconds < duration) {
    const { seconds, cpuSeconds, pid } = runJob(nodeArguments, check);
    totals.operations++;
    totals.seconds += seconds;
    totals.cpu_seconds += cpuSeconds;
    totals.last_job_pid = pid;
  }
  report({ ...totals, uv_version: process.versions.uv });
}

function installPackages(packageCount, duration) {
  const packageRoot = createPackages(packageCount);
  const project = path.resolve(createProject(packageRoot));
  const [modules, cache] = ['node_modules', 'cache'].map((name) => path.join(project, name));
  const expectedDigest = computeDigest(packageRoot);
  const nodeArguments = [
    ...[NPM, 'ci', '--offline', '--no-audit', '--no-fund', '--no-update-notifier'],
    ...['--ignore-scripts', '--loglevel=error', `--prefix=${project}`, `--cache=${cache}`],
    '--userconfig=/dev/null',
  ];
  function check() {
    fs.rmSync(path.join(modules, '.package-lock.json'));
    assert.equal(computeDigest(modules), expectedDigest);
    [modules, cache].forEach(removeTree);
  }
  if (!fs.existsSync('node-compile-cache')) runJob(nodeArguments, check);
  measureJob(nodeArguments, check, duration);
}

function hashTree(packageCount, duration) {
  const root = createPackages(packageCount);
  const expectedDigest = computeDigest(root);
  const check = (digest) => assert.equal(digest, expectedDigest);
  measureJob([PROGRAMS, 'hashTree', root], check, duration);
}

function copyTree(packageCount, duration) {
  const root = createPackages(packageCount);
  const expectedDigest = computeDigest(root);
  function check() {
    assert.equal(computeDigest('tree-copy'), expectedDigest);
    removeTree('tree-copy');
  }
  measureJob([PROGRAMS, 'copyTree', root, 'tree-copy'], check, duration);
}

function serveFile(requestCount, duration) {
  fs.writeFileSync('static-file', sampleText(16 * 1024));
  const expectedCount = requestCount + Math.floor(requestCount / 10); // With the warm-up.
  const check = (servedCount) => assert.equal(Number(servedCount), expectedCount);
  measureJob([PROGRAMS, 'serveFile', 'static-file', requestCount], check, duration);
}

main({ installPackages, hashTree, copyTree, serveFile });
