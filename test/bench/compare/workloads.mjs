// The workloads. Each gets a rig of its own and checks that the work really happened.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from './mock-model.mjs';
import { agentProcesses, signal, until } from './rig.mjs';

const DONE = { text: 'done' };
const range = (count) => Array.from({ length: count }, (_, i) => i + 1);
const sum = (values) => values.reduce((a, b) => a + b, 0);
export function quantile(values, q) {
  const sorted = [...values].sort((a, b) => a - b);
  const at = (sorted.length - 1) * q;
  return sorted[Math.floor(at)] + (sorted[Math.ceil(at)] - sorted[Math.floor(at)]) * (at % 1);
}
const median = (values) => quantile(values, 0.5);

/** Share of the earlier request's prompt that is an exact prefix of the later one's. */
function prefixShare(earlier, later) {
  const [a, b] = [inspect(earlier).prompt, inspect(later).prompt];
  if (a.equals(b.subarray(0, a.length))) return 1;
  let same = 0;
  while (a[same] === b[same]) same++;
  return same / a.length;
}
const pairs = (requests, f) => requests.slice(1).map((next, i) => f(requests[i], next));

/** A one-reply turn, so that first-run set-up stays out of the measurement. */
async function prime(rig) {
  const turn = await rig.turn('start', 'Say hello.', [DONE]);
  await rig.stop();
  return turn;
}

/** Runs `steps` as one turn; `expected(i)` is text that step i's result must hold. */
async function timedSteps(rig, steps, expected, counted = () => true) {
  const { requests, wallMs, cpuMs, peakRss } = await rig.turn('start', 'Work through the files.', [...steps, DONE]);
  const played = requests.slice(0, steps.length + 1);
  pairs(played, (request, next) => {
    const want = expected(played.indexOf(request));
    const result = inspect(next).results.get(request.callId);
    if (!result?.includes(want)) throw new Error(`${request.callId}: wanted "${want}", got ${result?.slice(0, 400)}`);
  });
  const gaps = pairs(played, (request, next) => next.arrived - request.ended).filter((_, i) => counted(steps[i]));
  const stats = {
    medianMs: median(gaps),
    p95Ms: quantile(gaps, 0.95),
    first20Ms: median(gaps.slice(0, 20)),
    last20Ms: median(gaps.slice(-20)),
    wallMs,
    cpuMs,
    peakRss,
    extraRequests: requests.length - played.length + rig.mock.side.length,
  };
  return { stats, played };
}

async function cold(rig) {
  const firstEver = await prime(rig);
  const summary = (turns) =>
    Object.fromEntries(
      ['firstRequestMs', 'wallMs', 'cpuMs', 'peakRss'].map((key) => [key, median(turns.map((t) => t[key]))]),
    );
  const turns = [];
  for (const _ of range(5)) turns.push(await prime(rig));
  const [request] = turns[0].requests;
  const { tools } = inspect(request);
  const result = {
    ...summary(turns),
    firstEverMs: firstEver.firstRequestMs,
    requestBytes: request.raw.length,
    toolBytes: Buffer.byteLength(JSON.stringify(tools)),
    toolCount: sum(tools.map((tool) => tool.tools?.length ?? 1)), // a namespace holds several
    leftRunning: agentProcesses().map((p) => p.name),
    newSessionPrefix: prefixShare(request, turns[1].requests[0]),
  };
  if (rig.daemon) {
    const warm = [];
    for (const _ of range(6)) warm.push(await rig.turn('start', 'Say hello.', [DONE]));
    result.warm = summary(warm.slice(1));
  }
  return result;
}

async function read(rig) {
  await prime(rig);
  const before = rig.files();
  const { stats, played } = await timedSteps(
    rig,
    range(200).map((n) => ({ read: rig.file(n) })),
    (i) => `token_${i + 1}_old`,
  );
  await rig.stop();
  const growth = [...rig.files()]
    .map(([path, size]) => [path, size - (before.get(path) ?? 0)])
    .sort((a, b) => b[1] - a[1]);
  const shares = pairs(played, prefixShare);
  const result = {
    ...stats,
    lastRequestBytes: played.at(-1).raw.length,
    minPrefix: Math.min(...shares),
    prefixBreaks: shares.filter((share) => share < 1).length,
    diskBytes: sum(growth.map(([, bytes]) => bytes)),
    largestFiles: growth.slice(0, 4).map(([path, bytes]) => `${bytes} ${path.split('/').at(-1)}`),
  };
  if (rig.agent.resume) {
    const resumed = await rig.turn('resume', 'Go on.', [DONE]);
    Object.assign(result, {
      resumeMs: resumed.firstRequestMs,
      resumePrefix: prefixShare(played.at(-1), resumed.requests[0]),
    });
  }
  return result;
}

async function bash(rig) {
  await prime(rig);
  return (
    await timedSteps(
      rig,
      range(50).map((n) => ({ bash: `echo ${70_000 + n}` })),
      (i) => `${70_001 + i}`,
    )
  ).stats;
}

/** Every agent reads each file first; only the edit steps are timed. */
async function edit(rig) {
  await prime(rig);
  const steps = range(50).flatMap((n) => [
    { read: rig.file(n) },
    { edit: rig.file(n), from: `token_${n}_old`, to: `token_${n}_new` },
  ]);
  const { stats, played } = await timedSteps(
    rig,
    steps,
    () => '',
    (step) => step.edit,
  );
  const missed = range(50).filter((n) => !readFileSync(rig.file(n), 'utf8').startsWith(`token_${n}_new`));
  if (missed.length) throw new Error(`${missed.length} of 50 edits were not applied`);
  return { ...stats, prefixBreaks: pairs(played, prefixShare).filter((share) => share < 1).length };
}

/** A short session that changes a file, then a restart, then a switch to plan mode. */
async function prefix(rig) {
  if (!rig.agent.resume) return {};
  const path = rig.file(1);
  const first = await rig.turn('start', 'Change a file.', [
    { read: path },
    { edit: path, from: 'token_1_old', to: 'token_1_new' },
    { bash: 'touch new.txt' },
    DONE,
  ]);
  await rig.stop();
  const second = await rig.turn('resume', 'Go on.', [DONE]);
  const result = { resume: prefixShare(first.requests.at(-1), second.requests[0]) };
  if (rig.agent.plan) {
    const planned = await rig.turn('plan', 'Make a plan.', [DONE]);
    const back = await rig.turn('resume', 'Carry it out.', [DONE]);
    result.intoPlan = prefixShare(second.requests.at(-1), planned.requests[0]);
    result.outOfPlan = prefixShare(planned.requests.at(-1), back.requests[0]);
  }
  return result;
}

/** Starts a turn (two reads, then a slow command) and returns once the command is under way. */
async function midCommand(rig, seconds) {
  const steps = [
    { read: rig.file(1) },
    { read: rig.file(2) },
    { bash: `sleep ${seconds}; echo done >> marker` },
    { read: rig.file(3) },
    DONE,
  ];
  const client = await rig.begin('start', 'Run the slow job.', steps);
  const sleeper = await until(
    () => rig.mock.requests.length === 3 && agentProcesses().find((p) => p.name === 'sleep'),
    90_000,
  );
  if (!sleeper) throw new Error('the slow command never started');
  await sleep(1000);
  return {
    client,
    sleeper,
    sleeping: () => agentProcesses().some((p) => p.pid === sleeper.pid),
    finished: () => existsSync(join(rig.workspace, 'marker')),
  };
}

async function crash(rig) {
  const { client, sleeper, sleeping, finished } = await midCommand(rig, 20);
  const before = rig.mock.requests;
  // The agent is the client, and any daemon that the command descends from.
  const victims = new Set([client.pid]);
  const byPid = new Map(agentProcesses().map((p) => [p.pid, p]));
  if (rig.daemon) {
    for (let p = byPid.get(sleeper.parent); p; p = byPid.get(p.parent))
      if (!/^(ba|da|z)?sh$|^bwrap$/.test(p.name)) victims.add(p.pid);
  }
  for (const pid of victims) signal(pid, 'SIGKILL');
  await sleep(1000);
  const result = { orphaned: sleeping(), markerWrittenAtKill: finished() };
  if (rig.agent.resume) {
    const { requests } = await rig.turn('resume', 'What happened?', [DONE]);
    const { items, callIds, results, prompt } = inspect(requests[0]);
    const slowCall = before[2].callId;
    const lastKept = items.findLastIndex((item) => JSON.stringify(item).includes('token_2_old'));
    Object.assign(result, {
      historyKept: ['Run the slow job.', 'token_1_old', 'token_2_old'].every((text) => prompt.includes(text)),
      valid: callIds.every((id) => results.has(id)) && [...results.keys()].every((id) => callIds.includes(id)),
      callKept: callIds.includes(slowCall),
      told: results.get(slowCall) ?? null,
      tail: items.slice(lastKept < 0 ? -2 : lastKept + 1).map((item) => JSON.stringify(item).slice(0, 1500)),
      prefix: prefixShare(before[2], requests[0]),
      orphanedAfterResume: sleeping(),
    });
  }
  await until(() => !sleeping(), 25_000);
  return { ...result, markerWritten: Boolean(await until(finished, 500)) };
}

/** What closing a terminal does: SIGHUP to the client's process group. */
async function hangup(rig) {
  const { client, finished } = await midCommand(rig, 4);
  signal(-client.pid, 'SIGHUP');
  const clientExit = await Promise.race([client.exited, sleep(8000, 'still running')]);
  const turnWentOn = Boolean(await until(() => rig.mock.requests.length >= 5, 8000));
  return { clientExit, turnWentOn, markerWritten: finished() };
}

export const workloads = {
  cold: { run: cold },
  read: { run: read },
  bash: { run: bash },
  bashSandboxed: { run: bash, sandbox: true },
  edit: { run: edit },
  prefix: { run: prefix },
  crash: { run: crash },
  crashSandboxed: { run: crash, sandbox: true },
  hangup: { run: hangup },
};
