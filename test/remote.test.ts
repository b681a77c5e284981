import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash } from './support/scripted-model.ts';
import { sshd } from './support/sshd.ts';
import { FREE, world } from './support/testing.ts';

const FOLDER = `it's $(touch pwned) "a" 目录`;

/** A client that has no key, no model and no state of its own. */
function remote(w, via, ...args) {
  const env = { TETHER_HOME: join(w.dir, 'laptop'), TETHER_BASE_URL: '', TETHER_API_KEY: '', LOCAL: 'laptop' };
  return w.spawn(['--via', via, '-C', w.path(FOLDER), ...args], { env, cwd: w.dir });
}

test('through sshd, a turn survives a killed connection, and the client catches up with no gap', async (context) => {
  const w = await world({ files: { [`${FOLDER}/a`]: '' } });
  const link = await sshd(context, w);
  const gate = w.gate();
  w.model.play(bash(`${gate.shell}; pwd; echo "[$LOCAL]"`), bash('echo second'), 'Finished.');
  const run = remote(w, link.via, 'run', '--json', ...FREE, 'Go.');
  await gate.reached();
  link.cut();
  await gate.open();
  expect((await w.tether('wait')).stdout).toBe('Finished.\n');
  link.down = false;
  const { code, stdout } = await run.done;
  const events = stdout.trim().split('\n').map(JSON.parse);
  expect([code, events.pop().text]).toEqual([0, 'Finished.']);
  expect(events).toEqual((await w.tether('log', '--json')).stdout.trim().split('\n').map(JSON.parse));
  expect(w.model.last.results[0]).toContain(`${w.path(FOLDER)}\n[]`);

  const said = async (...args) => (await remote(w, link.via, ...args).done).stdout;
  expect(await said('ps', '--all')).toContain(w.workspace);
  await said('daemon', 'stop');
  expect(JSON.parse(await said('daemon', 'status', '--json'))).toMatchObject({
    running: false,
    workspace: w.workspace,
  });
  expect(await said('daemon', 'logs')).toContain('serves');
  expect(existsSync(join(w.dir, 'laptop'))).toBe(false);
});

test('a command that passes arguments on as they are works too, and one that fails says why', async () => {
  const w = await world({ files: { [`${FOLDER}/a`]: '' } });
  w.program('tether', `exec '${process.execPath}' '${w.bin}' "$@"`);
  expect((await w.tether('--via', 'env', '-C', FOLDER, 'run', 'Go.')).stdout).toBe('done\n');
  expect((await w.json('ps'))[0].cwd).toBe(w.path(FOLDER));
  w.program('far', 'echo "No route to host" >&2; exit 255');
  expect(await w.tether('--via', 'far', 'ps')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No route to host'),
  });
  expect(await w.tether('--via', 'env', '-C', 'absent', 'ps')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('not a folder'),
  });
});
