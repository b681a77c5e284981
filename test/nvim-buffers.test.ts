import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Nvim } from './support/nvim.ts';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { nvimWorld } from './support/testing.ts';
import { eventually, ROOT } from './support/world.ts';

async function editing(context, files) {
  const w = await nvimWorld(context, { files });
  const session = await w.session();
  const nvim = await Nvim.start(w, Object.keys(files)[0]);
  await nvim.synced();
  const results = async (...steps) => {
    await nvim.synced();
    return (await session.results(...steps)).slice(-steps.flatMap((step) => step.calls ?? [0]).length);
  };
  return { w, session, nvim, results };
}

test.for([
  ['LF', 'one\ntwo\n'],
  ['CRLF and a BOM', '\ufeffone\r\ntwo\r\n'],
])('unsaved text is read, and an edit is one undo step beside it (%s)', async ([, disk], context) => {
  const { w, session, nvim, results } = await editing(context, { 'a b.txt': disk });
  await nvim.keys('o你好 👩‍💻 x<Esc>');
  await nvim.synced();
  await nvim.keys('Go😀 still typing');
  const [seen, first, second] = await results(
    read('a b.txt'),
    together(edit('a b.txt', '💻 x', '💻 世界\nmore'), edit('a b.txt', 'one', '1')),
  );
  expect(seen).toMatch(/^1\tone\n2\t你好 👩‍💻 x\n3\ttwo\n4\t😀 still typing\n.*unsaved/);
  expect([first, second]).toEqual([expect.stringContaining('lags behind'), expect.stringMatching(/^Edited/)]);
  expect(w.read('a b.txt')).toBe(disk);
  await nvim.keys('!<Esc>');
  expect(await nvim.lua('TEXT(0)')).toBe('1\n你好 👩‍💻 世界\nmore\ntwo\n😀 still typing!');
  await nvim.keys('uuu');
  expect(await nvim.lua('TEXT(0)')).toBe('one\n你好 👩‍💻 x\ntwo\n😀 still typing');

  // Once saved, the edits are rewound like any, and the user's text stays.
  await nvim.keys('<C-r><C-r>:w<CR>');
  await eventually(async () => (await session.call('checkpoint/rewind', { turn: 1, code: true })).files.length > 0);
  await nvim.until('TEXT(0) == ...', 'one\n你好 👩‍💻 x\ntwo\n😀 still typing');
});

test('a clean buffer reloads with its cursor and undo, and reads see the disk', async (context) => {
  const { w, nvim, results } = await editing(context, { 'a.txt': 'one\ntwo\nthree\n', '.gitignore': 'a.txt\n' });
  await nvim.lua('vim.o.autoread = false vim.cmd("Tether sessions " .. ...)', (await w.json('ps'))[0].sessionId);
  await nvim.shows('session');
  await nvim.keys('GA!<Esc>:w<CR>');
  expect((await results(bash('sed -i s/one/ONE/ a.txt'), read('a.txt')))[1]).toBe('1\tONE\n2\ttwo\n3\tthree!');
  await nvim.until('TEXT(0) == "ONE\\ntwo\\nthree!"');
  expect(await nvim.lua('{ vim.fn.line("."), vim.bo.modified }')).toEqual([3, false]);
  await nvim.keys('uu');
  expect(await nvim.lua('TEXT(0)')).toBe('one\ntwo\nthree');

  await nvim.command('edit new.txt');
  await results(write('new.txt', 'made\n'));
  await nvim.until('TEXT(0) == "made"');
});

test('a frozen or killed editor hangs no turn and loses nothing', async (context) => {
  const { w, nvim, results } = await editing(context, { 'a.txt': 'one\n' });
  await nvim.keys('omine<Esc>');
  const frozen = () => nvim.child.kill('SIGSTOP') && edit('a.txt', 'one', 'late');
  const [, refused, other] = await results(read('a.txt'), frozen, write('b.txt', 'b'));
  expect([refused, other]).toEqual([expect.stringContaining('does not answer'), 'Created b.txt (1 line).']);
  nvim.child.kill('SIGCONT');
  await nvim.synced();
  expect([await nvim.lua('TEXT(0)'), w.read('a.txt')]).toEqual(['one\nmine', 'one\n']);

  await w.tether('daemon', 'restart');
  await nvim.lua('require("tether").setup({ save_edits = true })');
  expect(await results(edit('a.txt', 'one', 'saved'))).toEqual(['Edited a.txt (line 1).']);
  expect(w.read('a.txt')).toBe('saved\nmine\n');

  await nvim.keys('omore<Esc>');
  const killed = () => nvim.kill().then(() => edit('a.txt', 'saved', 'blind'));
  const [, stale, again] = await results(read('a.txt'), killed, read('a.txt'));
  expect(stale).toMatch(/has changed|does not answer/);
  expect(again).toBe('1\tsaved\n2\tmine');
});

test('an edit that breaks a type gets the error from the language server', async (context) => {
  const files = {
    'a.ts': 'export const a: number = 1;\nexport const old: string = 2;\n',
    'b.ts': 'export const b: number = 1;\n',
    'tsconfig.json': '{}',
  };
  const { w, nvim, results } = await editing(context, files);
  w.configure({ lsp: { typescript: { enabled: false } } });
  await nvim.lua(
    `local server = { name = 'tsc', cmd = { ..., '--lsp', '--stdio' }, root_dir = vim.fn.getcwd() }
    vim.api.nvim_create_autocmd('FileType', { pattern = 'typescript', callback = function() vim.lsp.start(server) end })
    vim.lsp.start(server)`,
    join(ROOT, 'node_modules/.bin/tsc'),
  );
  await nvim.until('#vim.diagnostic.get(0) == 1');
  const [, , open, unopened, listed] = await results(
    together(read('a.ts'), read('b.ts')),
    edit('a.ts', '= 1', '= /* 中😀 */ true'),
    edit('b.ts', '= 1', '= null'),
    call('diagnostics', { file_path: 'a.ts' }),
  );
  expect(open).toBe(
    "Edited a.ts (line 1).\nThe editor now reports:\na.ts:1:14 error: Type 'boolean' is not assignable to type 'number'.",
  );
  expect(unopened).toMatch(/reports:\nb\.ts:1:14 error: Type 'null'/);
  expect(listed).toMatch(/^a\.ts:1:14 .*\na\.ts:2:14 .*$/);

  const hanging = {
    command: [process.execPath, join(ROOT, 'test/support/language-server.mjs'), 'hang'],
    extensions: ['ts'],
  };
  w.configure({ lsp: { typescript: { enabled: false }, hanging } });
  const [unanswered] = await results(edit('a.ts', 'true', '[1]'));
  expect(unanswered).toMatch(/editor now reports:.*has not answered yet\. It may find more errors\.\]$/s);
  await nvim.quit();
});

test('unsaved text counts in a file that is not UTF-8, and a rewind leaves it alone', async (context) => {
  const w = await nvimWorld(context, { files: { 'a.txt': Buffer.from('caf\xe9\none\n', 'latin1') } });
  const nvim = await Nvim.start(w, 'a.txt');
  await nvim.lua('require("tether").connect() return true');
  await nvim.keys('Gomine<Esc>');
  await nvim.synced();
  await w.results(read('a.txt'), edit('a.txt', 'one', 'two'));
  expect([await nvim.lua('TEXT(0)'), w.read('a.txt', 'latin1')]).toEqual(['café\ntwo\nmine', 'café\none\n']);
  expect(await w.tether('rewind', '--turn', '1', '--yes')).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('unsaved text'),
  });
});
