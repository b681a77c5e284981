import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Kills, untilSettled } from './support/chaos/kills.ts';
import { seededRandom } from './support/random.ts';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { sandboxedWorld, UNCONFINED, world } from './support/testing.ts';
import { eventually, ROOT } from './support/world.ts';

const SERVER = join(ROOT, 'test/support/language-server.mjs');
const toy = (habit = 'good', extension = 'toy') => ({
  command: [process.execPath, SERVER, habit],
  extensions: [extension],
});
const toyWorld = (context, habit, files) => sandboxedWorld(context, { files, config: { lsp: { toy: toy(habit) } } });
const hover = (file_path = 'a.toy') => call('code', { action: 'hover', file_path, line: 1, symbol: 'one' });
const servers = (w) =>
  w
    .processes()
    .filter((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(`${process.execPath}\0${SERVER}`));

test('an edit is told the errors that it brought, and no old one, stale one or hint', async (context) => {
  const w = await toyWorld(context, 'good', { 'a.toy': 'one\nBAD old\n', '.gitignore': 'out.toy\n' });
  const results = await w.results(
    together(read('a.toy'), hover()),
    edit('a.toy', 'one', 'one\nBAD new'),
    edit('a.toy', 'BAD new', 'fine'),
    together(edit('a.toy', 'fine', 'BAD brief'), edit('a.toy', 'BAD brief', 'fine')),
    write('out.toy', 'BAD'),
    call('diagnostics'),
  );
  expect(results[2]).toMatch(/\nNew errors:\na\.toy:2:1 error: BAD new$/);
  expect(results.slice(3, 7).join()).not.toMatch(/error|answer/);
  expect(results[7]).toBe('a.toy:3:1 error: BAD old');
});

test('changes by a command, the user and a rewind reach the server, which runs in the sandbox with no key', async (context) => {
  const w = await toyWorld(context, 'good', { 'a.toy': 'one\n', 'b.toy': '', 'c.toy': '' });
  const session = await w.session();
  const ask = async (...steps) => JSON.parse((await session.results(...steps, hover())).at(-1));
  expect(await ask()).toEqual({ heard: [], writing: 'EROFS', reading: 'ENOENT' });
  w.write('b.toy', 'by the user');
  expect((await ask(bash('rm c.toy; touch d.toy; echo BAD >> a.toy'))).heard).toEqual([
    '1 d.toy',
    '2 a.toy',
    '2 b.toy',
    '3 c.toy',
  ]);
  expect((await session.results(call('diagnostics'))).at(-1)).toBe('a.toy:2:1 error: BAD');
  await session.call('checkpoint/rewind', { turn: 2, code: true });
  expect((await ask()).heard).toEqual(['1 c.toy', '2 a.toy', '3 d.toy']);
  expect((await session.results(call('diagnostics'))).at(-1)).toMatch(/^None/);
});

test('ten sessions share one server, four run at most, and none outlives a killed daemon', async (context) => {
  const endings = ['toy', 'b', 'd', 'e', 'f'];
  const w = await sandboxedWorld(context, {
    files: Object.fromEntries(endings.map((ending) => [`a.${ending}`, 'one\n'])),
    config: { lsp: Object.fromEntries(endings.map((ending) => [ending, toy('good', ending)])) },
  });
  await w.results(read('a.toy'));
  expect(servers(w)).toHaveLength(0);
  for (let n = 0; n < 10; n++) await w.results(hover());
  expect(servers(w)).toHaveLength(1);
  await w.results(...endings.map((ending) => hover(`a.${ending}`)));
  await eventually(() => servers(w).length === 4, 'the oldest server to end');
  await w.crash();
  await eventually(() => servers(w).length === 0, 'the servers to end');
});

test('a late answer is never shown as clean, and comes before a later step without what has been fixed since', async (context) => {
  const w = await toyWorld(context, 'slow', { 'a.toy': 'one\n' });
  const results = await w.results(
    read('a.toy'),
    edit('a.toy', 'one', 'one\nBAD kept\nBAD fixed'),
    edit('a.toy', 'BAD fixed', 'fine'),
    bash('touch go'),
    hover(),
    hover(),
  );
  expect(results.slice(1, 3).map((result) => /has not answered yet/.test(result))).toEqual([true, false]);
  const notes = w.model.last.messages.filter(({ content }) => content?.startsWith('<tether source="code">'));
  expect(notes.map(({ content }) => content)).toEqual([
    expect.stringMatching(/has answered\. New errors:\na\.toy:2:1 error: BAD kept\n</),
  ]);
});

test.for([
  ['crash', /exited with 3: Out of cheese/g],
  ['flood', /sent over 32 MiB/g],
  ['garbage', /not LSP/g],
  ['hang', /has not answered yet/g],
])('a server that does %s does not stop edits, and is reported once', async ([habit, report], context) => {
  const w = await toyWorld(context, habit, { 'a.toy': '0\n' });
  const session = await w.session();
  await session.results(read('a.toy'), ...[0, 1, 2, 3, 4].map((n) => edit('a.toy', `${n}`, `${n + 1}`)));
  expect(w.read('a.toy')).toBe('5\n');
  expect(w.model.last.prompt.match(report)).toHaveLength(1);
  expect(w.model.last.prompt).not.toMatch(/no new errors/);
  expect(session.items('notice')).toHaveLength(habit === 'hang' ? 0 : 1);
});

test('a server that is missing or half described is reported, and code says what to do without one', async () => {
  const lsp = { zig: { command: ['no-such-server'], extensions: ['.zig'] }, pyright: { enabled: false } };
  const w = await world({ config: { lsp }, files: { 'a.zig': 'one' } });
  const session = await w.session();
  expect(await session.results(hover('a.zig'), write('b.zig', 'x'))).toEqual([
    expect.stringMatching(/^No language server.*\.zig.*grep/),
    'Created b.zig (1 line).',
  ]);
  expect(session.items('notice').map(({ text }) => text)).toEqual([
    expect.stringContaining('no-such-server is neither'),
    expect.stringContaining('[lsp.pyright] needs a command'),
  ]);
});

test('symbols sets similar names apart from the one that was asked for', async (context) => {
  const files = { 'tsconfig.json': '{}', 'a.ts': 'export const totalCost = 1;\nexport const total = 2;\n' };
  const w = await sandboxedWorld(context, { files });
  expect(await w.results(call('code', { action: 'symbols', symbol: 'total' }))).toEqual([
    'a.ts:2: export const total = 2;\n[Not named total, only similar:]\na.ts:1: export const totalCost = 1;',
  ]);
});

describe('a rename', () => {
  const files = {
    'tsconfig.json': '{}',
    'a.ts': 'export const one = 1;\n',
    'b.ts': "import { one } from './a';\nconsole.log(one);\n",
    'secret/c.ts': "import { one } from '../a';\nexport const hidden = one;\n",
  };
  const rename = call('code', { action: 'rename', file_path: 'a.ts', line: 1, symbol: 'one', new_name: 'two' });
  const names = ['a.ts', 'b.ts', 'secret'];

  test('is one approval with every file in it, and one rewind takes it back', async (context) => {
    const w = await sandboxedWorld(context, { files });
    const before = w.fingerprint(...names);
    const session = await w.session({ autoApprove: 'none' });
    const turn = session.results(read('b.ts'), rename, edit('b.ts', 'log(two)', 'info(two)'));
    expect((await session.answer('allow')).diff.match(/^\+\+\+ /gm)).toHaveLength(3);
    await session.answer('allow');
    expect((await turn)[1]).toMatch(/^Renamed in 3 files/);
    await session.call('checkpoint/rewind', { turn: 1 });
    expect(w.fingerprint(...names)).toEqual(before);
  });

  test('changes nothing if a rule denies one file, in plan mode, or if a file changes while the user is asked', async (context) => {
    const w = await sandboxedWorld(context, { files, config: { permissions: { deny: ['read(secret)'] } } });
    const [refused, references] = await w.results(rename, call('code', { action: 'references', symbol: 'one' }));
    expect([refused, references]).toEqual([
      expect.stringMatching(/^Not run.*read\(secret\)/),
      expect.not.stringContaining('hidden'),
    ]);
    expect(references).toContain('b.ts:2: console.log(one);');
    w.configure({});
    expect(await (await w.session({ mode: 'plan' })).results(rename)).toEqual([expect.stringContaining('plan mode')]);
    const session = await w.session({ autoApprove: 'none' });
    const turn = session.results(rename);
    await session.approval();
    w.write('b.ts', `// Mine.\n${files['b.ts']}`);
    await session.answer('allow');
    expect(await turn).toEqual([expect.stringMatching(/^Nothing was renamed.*b\.ts changed/)]);
    expect(w.read('a.ts')).toBe(files['a.ts']);
  });

  test('that cannot be planned quotes no file to the model if a hook blocks it', async (context) => {
    const hooks = { PreToolUse: [{ matcher: 'code', command: '! grep -q secret/ || exit 2' }] };
    const w = await sandboxedWorld(context, { files, config: { hooks } });
    const miss = (file_path) => call('code', { action: 'rename', file_path, line: 2, symbol: 'no', new_name: 'two' });
    expect(await w.results(miss('secret/c.ts'), miss('b.ts'))).toEqual([
      expect.stringMatching(/^Not run: a hook blocked it/),
      expect.stringContaining('It reads: console.log(one);'),
    ]);
  });

  test.each(['^call/started', '^files/changed'])('is whole after a kill just past %s', async (event) => {
    for (const steps of [1, 4, 8]) {
      const w = await world({ files });
      const kills = new Kills(w, seededRandom(1), 0);
      kills.plan([{ steps: 1000, soonAfter: { event, steps } }]);
      const client = await w.client();
      const { sessionId } = await client.request('session/create', UNCONFINED);
      w.model.otherwise = ({ results }) => (/^Renamed/.test(results.at(-1)) || results.length > 1 ? 'done' : rename);
      await client.request('session/prompt', { sessionId, text: 'Go.' });
      await untilSettled(client, sessionId, { resumes: true });
      kills.callOff();
      await w.crash();
      expect(w.model.last.results.at(-1)).toMatch(/^Renamed in 3 files/);
      expect(w.fingerprint(...names).join()).not.toContain('one');
    }
  });
});
