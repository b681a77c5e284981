import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UNCONFINED } from '../support/defaults.ts';
import { bash, call, edit, read } from '../support/scripted-model.ts';
import { World } from '../support/world.ts';
import { median, medianOf, stepTimes, timed } from './measure.ts';

/** Commits 50,000 files in 2,500 folders. They are packed, as in a clone, unless `loose` is set. */
export async function fillRepository(w, { loose = false } = {}) {
  // Git and the first snapshot work through all the files in silence.
  w.patienceSeconds = 600;
  for (let n = 0; n < 50_000; n++)
    w.write(`p${n % 50}/d${n % 2500}/f${n}.js`, `export const v${n} = ${n};\n`.repeat(20));
  // Git reads a file again for as long as it is no older than the index.
  await sleep(1100);
  w.git('add', '-A');
  w.git('-c', 'gc.auto=0', 'commit', '-qm', 'all');
  if (!loose) w.git('repack', '-adq');
}

export async function checkpoints() {
  const w = await World.create();
  try {
    await fillRepository(w);
    const status = await medianOf(9, () => w.git('status', '--porcelain'));
    const megabytes = () => Number.parseInt(execFileSync('du', ['-sk', w.places.stateDir]), 10) / 1000;
    const session = await w.session(UNCONFINED);
    await session.turn(read('p0/d0/f0.js'), call('grep', { pattern: 'v7 ' }), bash('ls'));
    const readTookSnapshot = existsSync(join(w.places.stateDir, 'mirrors'));

    const other = await w.client();
    const worstAnswer = async (work) => {
      let [worst, done] = [0, false];
      const finished = work.finally(() => {
        done = true;
      });
      while (!done)
        worst = Math.max(worst, await timed(() => other.request('daemon/status', {})).finally(() => sleep(20)));
      return [await finished, Math.round(worst)];
    };
    const [first, worstInFirst] = await worstAnswer(timed(() => session.turn(bash('touch first'))));
    const afterFirst = megabytes();
    const commands = (command) => Array.from({ length: 15 }, (_, n) => bash(`${command} ${n}`));
    const bare = median(await stepTimes(session, commands('echo')));
    const [times, worstLater] = await worstAnswer(stepTimes(session, commands('date >> first; :')));
    for (let n = 0; n < 100; n++) {
      const file = `p${n % 50}/d${n}/f${n}.js`;
      await session.turn(
        read(file),
        edit(file, 'const', 'let', { replace_all: true }),
        bash(`echo // ${n} >> ${file}`),
      );
    }
    return {
      'git status, ms': status,
      'a turn that only reads took a snapshot': readTookSnapshot,
      'first snapshot, ms': Math.round(first),
      'repeat snapshot (half of what a writing command adds), ms': Math.round((median(times) - bare) / 2),
      'slowest answer to another client in the first, ms': worstInFirst,
      'the same in later ones, ms': worstLater,
      'state after the first snapshot, MB': afterFirst,
      'added by 100 small turns, MB': Number((megabytes() - afterFirst).toFixed(1)),
    };
  } finally {
    await w.close();
  }
}
