// How long large work in one session keeps the daemon from answering others. `STALLS=load,edit` runs only those cases.

import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { UNCONFINED } from '../support/defaults.ts';
import { bash, edit, read, together, write } from '../support/scripted-model.ts';
import { World } from '../support/world.ts';
import { fillRepository } from './checkpoints.ts';
import { fillSession, rssOf, timed } from './measure.ts';

/** The CPU time of a process's main thread so far. Unlike a wait, it does not grow with the machine's load. */
const mainThreadMs = (pid) => Number(readFileSync(`/proc/${pid}/schedstat`, 'utf8').split(' ')[0]) / 1e6;

/** Runs `work` while another client asks for the daemon's status again and again. */
async function watched(w, work) {
  const other = await w.client();
  const { pid } = await other.request('daemon/status', {});
  // This makes Linux count the peak of memory from now.
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
  let [wait, cpu, done] = [0, 0, false];
  const finished = timed(work).finally(() => {
    done = true;
  });
  while (!done) {
    const before = mainThreadMs(pid);
    await sleep(2);
    wait = Math.max(wait, await timed(() => other.request('daemon/status', {})));
    cpu = Math.max(cpu, mainThreadMs(pid) - before);
  }
  return {
    'takes, ms': Math.round(await finished),
    'longest wait, ms': Math.round(wait),
    'most CPU between answers, ms': Math.round(cpu),
    'peak, MB': rssOf(pid, 'VmHWM'),
  };
}

/** A new daemon, whose memory owes nothing to the set-up. */
async function restarted(w, { id }) {
  w.detachAll();
  await w.tether('daemon', 'stop');
  return w.attach(id);
}

async function rewindOf(w, command) {
  const first = await w.session(UNCONFINED);
  await first.turn(bash(command));
  const session = await restarted(w, first);
  return watched(w, () => session.call('checkpoint/rewind', { turn: 1, code: true }));
}

function writeLargeFile(w) {
  const lines = Array.from(
    { length: 500_000 },
    (_, n) => `${`line ${n} holds ${(n * 2654435761) % 2 ** 32}`.padEnd(57, ' .')}\n`,
  );
  w.write('large.txt', lines.join(''));
}

async function firstCommand(w, objects) {
  await fillRepository(w, objects);
  const session = await w.session(UNCONFINED);
  return watched(w, () => session.turn(bash('touch first')));
}

const CASES = {
  firstCommand: (w) => firstCommand(w, { loose: false }),
  firstCommandLoose: (w) => firstCommand(w, { loose: true }),
  async load(w) {
    const { id } = await fillSession(w, 50_000);
    w.detachAll();
    await w.tether('daemon', 'stop');
    const client = await w.client();
    return watched(w, () => client.request('session/wait', { sessionId: id }));
  },
  rewindMany(w) {
    for (let n = 0; n < 10_000; n++) w.write(`d${n % 100}/f${n}.js`, `export const v${n} = ${n};\n`.repeat(20));
    return rewindOf(w, 'for file in d*/*.js; do echo more >> $file; done');
  },
  rewindLarge(w) {
    writeLargeFile(w);
    return rewindOf(w, 'echo more >> large.txt');
  },
  async edit(w) {
    writeLargeFile(w);
    const session = await w.session(UNCONFINED);
    await session.turn(read('large.txt', { limit: 10 }));
    return watched(w, () => session.turn(edit('large.txt', 'line 250000 holds', 'line 250000 has')));
  },
  async writes(w) {
    const session = await w.session(UNCONFINED);
    await session.turn(write('first', 'text'));
    const writes = Array.from({ length: 200 }, (_, n) => write(`f${n}.js`, `export const v${n} = ${n};\n`.repeat(20)));
    return watched(w, () => session.turn(together(...writes)));
  },
};

export async function stalls() {
  const rows = {};
  for (const name of process.env.STALLS?.split(',') ?? Object.keys(CASES)) {
    const w = await World.create();
    w.patienceSeconds = 600;
    rows[name] = await CASES[name](w).finally(() => w.close());
  }
  return rows;
}
