// Runs workloads for the named agents; prints a Markdown table. docs/performance.md has the method.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { agents } from './agents.mjs';
import { install } from './peers.mjs';
import { createRig } from './rig.mjs';
import { quantile, workloads } from './workloads.mjs';

const { values: options, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: 'string' }, // comma-separated workloads
    runs: { type: 'string' }, // repeats; the table shows the median
    json: { type: 'string' }, // keep results in this file, adding to what it holds
    inside: { type: 'string' }, // internal: we are in the namespaces, and this is our folder
  },
});

/** Runs one workload in namespaces of its own. Whatever it leaves running ends with them. */
function isolated(name, workload) {
  const root = mkdtempSync(join(process.env.BENCH_DIR ?? tmpdir(), 'bench-'));
  const asRoot = process.getuid() === 0 ? [] : ['--map-root-user'];
  const init = ['sh', '-c', 'ip link set lo up && "$@"; exit $?', 'sh']; // stays as pid 1 and reaps orphans
  const self = [process.execPath, fileURLToPath(import.meta.url), '--inside', root, '--only', workload, name];
  const load = loadavg()[0];
  const child = spawnSync('unshare', [...asRoot, '--net', '--pid', '--kill-child', '--mount-proc', ...init, ...self], {
    encoding: 'utf8',
  });
  if (process.env.BENCH_KEEP) console.error(`  kept ${root}`);
  else rmSync(root, { recursive: true, force: true });
  return child.status === 0
    ? { ...JSON.parse(child.stdout), load }
    : { error: child.error?.message ?? child.stderr.trim() };
}

async function inside() {
  const { run, sandbox } = workloads[options.only];
  try {
    const rig = await createRig(agents[names[0]], options.inside, { sandbox });
    const result = await run(rig);
    await rig.stop();
    const rounded = (_, value) => (typeof value === 'number' ? Number(value.toFixed(5)) : value);
    process.stdout.write(JSON.stringify(result, rounded), () => process.exit(0));
  } catch (error) {
    process.stderr.write(error.message, () => process.exit(1));
  }
}

const ms = (v) => (v < 20 ? v.toFixed(1) : v.toFixed(0));
const seconds = (v) => (v / 1000).toFixed(1);
const mb = (v) => (v / 1e6).toFixed(v < 2e7 ? 2 : 0);
const percent = (v) => (v === 1 ? '100' : (Math.floor(v * 1000) / 10).toFixed(1));
const yesNo = (v) => (v ? 'yes' : 'no');

// [label, workload, format, ...fields]
const ROWS = [
  ['Launch to first request, ms', 'cold', ms, 'firstRequestMs'],
  ['- first ever run, ms', 'cold', ms, 'firstEverMs'],
  ['- daemon already up, ms', 'cold', ms, 'warm.firstRequestMs'],
  ['One-reply turn wall / CPU, ms', 'cold', ms, 'wallMs', 'cpuMs'],
  ['Read step median / p95, ms', 'read', ms, 'medianMs', 'p95Ms'],
  ['- steps 1-20 / 181-200, ms', 'read', ms, 'first20Ms', 'last20Ms'],
  ['- whole turn wall / CPU, s', 'read', seconds, 'wallMs', 'cpuMs'],
  ['Bash step median / p95, ms', 'bash', ms, 'medianMs', 'p95Ms'],
  ['- in default sandbox, ms', 'bashSandboxed', ms, 'medianMs', 'p95Ms'],
  ['Edit step median / p95, ms', 'edit', ms, 'medianMs', 'p95Ms'],
  ['Peak RSS, one reply, MB', 'cold', mb, 'peakRss'],
  ['Peak RSS, 200 reads, MB', 'read', mb, 'peakRss'],
  ['Peak RSS, 50 bash, MB', 'bash', mb, 'peakRss'],
  ['Peak RSS, 50 edits, MB', 'edit', mb, 'peakRss'],
  ['First request / its tools, bytes', 'cold', String, 'requestBytes', 'toolBytes'],
  ['Tools', 'cold', String, 'toolCount'],
  ['Prefix kept in turn (worst step), %', 'read', percent, 'minPrefix'],
  ['- restart after 200 reads, %', 'read', percent, 'resumePrefix'],
  ['- restart after an edit, %', 'prefix', percent, 'resume'],
  ['- restart after kill -9, %', 'crash', percent, 'prefix'],
  ['- into / out of plan mode, %', 'prefix', percent, 'intoPlan', 'outOfPlan'],
  ['Resume 200 steps to first request, ms', 'read', ms, 'resumeMs'],
  ['Disk for 200 steps, MB', 'read', mb, 'diskBytes'],
  ['kill -9: history kept / request valid', 'crash', yesNo, 'historyKept', 'valid'],
  ['- interrupted call still in history', 'crash', yesNo, 'callKept'],
  ['- sleep orphaned / marker written', 'crash', yesNo, 'orphaned', 'markerWritten'],
  ['- the same in default sandbox', 'crashSandboxed', yesNo, 'orphaned', 'markerWritten'],
  ['SIGHUP: turn goes on', 'hangup', yesNo, 'turnWentOn'],
];

function cell(runs = [], format, fields) {
  if (runs.some((run) => run.error)) return 'FAILED';
  const parts = fields.map((field) => {
    const values = runs
      .map((run) => field.split('.').reduce((value, key) => value?.[key], run))
      .filter((v) => v !== undefined);
    if (!values.length) return '-';
    return typeof values[0] === 'number'
      ? format(quantile(values, 0.5))
      : [...new Set(values.map(format))].join(' or ');
  });
  return parts.every((part) => part === '-') ? '-' : parts.join(' / ');
}

function table(results) {
  const columns = Object.entries(results);
  const line = (cells) => `| ${cells.join(' | ')} |`;
  return [
    line(['', ...columns.map(([name, { version }]) => `${name} ${version}`)]),
    line(['---', ...columns.map(() => '---:')]),
    ...ROWS.map(([label, workload, format, ...fields]) => [
      label,
      ...columns.map(([, result]) => cell(result[workload], format, fields)),
    ])
      .filter((cells) => cells.slice(1).some((text) => text !== '-'))
      .map(line),
  ].join('\n');
}

function compare() {
  const chosen = options.only?.split(',') ?? Object.keys(workloads);
  if (
    !(names.length || options.json) ||
    names.some((name) => !agents[name]) ||
    chosen.some((name) => !workloads[name])
  ) {
    console.error(
      `usage: compare.mjs [--only ${Object.keys(workloads)}] [--runs N] [--json FILE] ${Object.keys(agents).join('|')}...`,
    );
    process.exit(2);
  }
  let results = {};
  try {
    if (options.json) results = JSON.parse(readFileSync(options.json));
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
  }
  for (const name of names) {
    install(name);
    const version = agents[name].version();
    if (results[name]?.version !== version) results[name] = { version };
  }
  // Agents take turns, so a busy spell on the machine does not fall on one of them.
  for (let round = 0; round < Number(options.runs ?? 1); round++) {
    for (const workload of chosen) {
      for (const name of names) {
        if (workloads[workload].sandbox && !agents[name].sandboxed) continue;
        const result = isolated(name, workload);
        console.error(`${name} ${workload}: ${result.error ? `FAILED ${result.error}` : 'ok'}`);
        if (result.error) process.exitCode = 1;
        results[name][workload] = [...(results[name][workload] ?? []), result];
        if (options.json) writeFileSync(options.json, `${JSON.stringify(results, null, 1)}\n`);
      }
    }
  }
  console.log(table(results));
}

if (options.inside) await inside();
else compare();
