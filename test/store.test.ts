import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, edit, read, write } from './support/scripted-model.ts';
import { expectGrowing, needs, succeeds, world } from './support/testing.ts';
import { BIN } from './support/world.ts';

test.each([
  ['unreadable data', "UPDATE events SET data = '{\"te' WHERE session = 1 AND seq = ?"],
  ['data of the wrong shape', "UPDATE events SET data = '{}' WHERE session = 1 AND seq = ?"],
  ['an unreadable patch', "UPDATE events SET patch = x'00ff' WHERE session = 1 AND seq = ?"],
  ['a missing row', 'DELETE FROM events WHERE session = 1 AND seq = ?'],
])('%s costs that session its tail, and nothing else', async (_, damage) => {
  const w = await world();
  const [hurt, other] = [await w.session(), await w.session()];
  await hurt.turn('kept');
  await hurt.turn('lost');
  await other.turn('untouched');
  const last = hurt.view.seq;
  await w.crash();
  const rows = w.database((db) => {
    db.prepare(damage).run(hurt.events.findLast(({ type }) => type === 'input/queued').seq);
    return db.prepare('SELECT * FROM events').all();
  });

  const session = await w.attach(hurt.id);
  expect((await session.turn('after')).outcome).toBe('completed');
  expect(session.items('assistant').map(({ text }) => text)).toEqual(['kept', 'after']);
  expect(session.items('notice')).toMatchObject([{ level: 'error', text: expect.stringContaining('damaged') }]);
  expect(session.events.find(({ type }) => type === 'log/damaged').seq).toBe(last + 1);
  expect((await session.call('session/snapshot')).items).toEqual(session.view.ordered());
  expect((await w.attach(other.id)).view.ordered()).toEqual(other.view.ordered());

  await w.crash();
  expect(w.database((db) => db.prepare('SELECT * FROM events LIMIT ?').all(rows.length))).toEqual(rows);
  const before = w.model.last;
  await (await w.attach(hurt.id)).turn();
  expectGrowing([before, w.model.last]);
  expect(w.model.last.prompt).not.toContain('"lost"');
});

test('a database from a newer version is refused untouched', async () => {
  const w = await world();
  await w.tether('run', 'Go.');
  await w.tether('daemon', 'stop');
  w.database((db) => db.pragma('user_version = 999'));
  w.expectFaults = true;
  const path = join(w.places.stateDir, 'log.db');
  const before = readFileSync(path);
  expect(await w.tether('ps')).toMatchObject({ code: 1, stderr: expect.stringContaining('newer Tether') });
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('on a full disk the turn stops before its next effect, and resumes whole once there is room', async (context) => {
  const w = await world({ files: { f: 'old\n' } });
  const small = join(w.env.TETHER_HOME, 'workspaces');
  mkdirSync(small);
  const mounted = ['--dev-bind', '/', '/', '--size', '6000000', '--tmpfs', small];
  needs(context, succeeds('bwrap', [...mounted, 'true']), 'bubblewrap, for a small file system');
  // The daemon lives in a mount namespace of its own. Its socket is still reached from outside.
  const shell = spawn('bwrap', [...mounted, 'sh'], { cwd: w.workspace, env: w.env });
  const inside = (command) =>
    new Promise((resolve) => {
      shell.stdout.once('data', resolve);
      shell.stdin.write(`{ ${command}; } >/dev/null 2>&1; echo\n`);
    });
  await inside(`'${process.execPath}' '${BIN}' daemon start`);
  const session = await w.session();
  const fill = () =>
    inside(`cat /dev/zero > '${small}/filler'`).then(() => ({ text: 'Next.', ...edit('f', 'old', 'new') }));
  const end = await session.turn(bash('echo x >> count'), read('f'), fill, 'Finished.');
  expect(end).toMatchObject({ outcome: 'error', reason: expect.stringContaining('is full. Free some space') });
  expect(w.read('f')).toBe('old\n');
  expect(await w.tether('steer', 'more')).toMatchObject({ code: 1, stderr: expect.stringContaining('is full') });

  await inside(`rm '${small}/filler'`);
  shell.stdin.end();
  expect((await session.resume()).text).toBe('Finished.');
  expect([w.read('f'), w.read('count')]).toEqual(['new\n', 'x\n']);
  expect(session.items('assistant').map(({ text }) => text)).toEqual(['Next.', 'Finished.']);
  expectGrowing(w.model.requests);
});

test('export holds the whole transcript, rm deletes a session, and gc what nothing refers to', async () => {
  const w = await world();
  const session = await w.session();
  await session.turn(bash('seq 2000'), bash('seq 50000'), write('f.md', '```\n'), 'The answer.');
  const markdown = (await w.tether('export')).stdout;
  expect(markdown).toMatch(/^# Go\.\n.*\n1\n2\n3\n.*\n2000\n.*````diff\n.*The answer\./s);
  const items = (await w.tether('export', '--format', 'jsonl')).stdout.trim().split('\n').map(JSON.parse);
  expect(items.map(({ kind }) => kind)).toEqual(['session', 'turn', 'user', 'tool', 'tool', 'tool', 'assistant']);

  const kept = /The whole is in (\S+);/.exec(w.model.last.results[1])[1];
  writeFileSync(join(w.places.stateDir, 'spool/stray.out'), '12345');
  expect(await w.json('gc')).toEqual({ files: 1, bytes: 5, kept: [] });
  expect(existsSync(kept)).toBe(true);
  await w.tether('rm', session.id);
  expect([await w.json('ps'), existsSync(kept)]).toEqual([[], false]);
});
