import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { Nvim } from './support/nvim.ts';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { nvimWorld } from './support/testing.ts';
import { TIMEOUT, waitFor } from './support/waiting.ts';
import { ROOT } from './support/world.ts';

const TABS = '#vim.api.nvim_list_tabpages()';
const PROMPT = 'TEXT((SHOWN("tether-prompt")))';
const said = (nvim, text) => nvim.until('table.concat(SAID, "\\n"):find(..., 1, true)', text);

test(':w accepts a proposal with its changes, :q rejects it, and no change is lost or accepted unseen', async (context) => {
  const w = await nvimWorld(context, { files: { 'a.txt': 'one\ntwo\n' } });
  const session = await w.session({ autoApprove: 'none' });
  const nvim = await Nvim.start(w, 'a.txt');
  await nvim.command(`Tether sessions ${session.id}`);
  const visit = async (shown) => {
    await nvim.until('SHOWN("tether") and (TEXT((SHOWN("tether"))):match("◆.*") or ""):find(..., 1, true)', shown);
    await nvim.command('Tether approve');
  };
  const turn = session.turn(
    read('a.txt'),
    edit('a.txt', 'two', 'rejected'),
    edit('a.txt', 'two', 'TWO'),
    write('b.txt', 'elsewhere\n'),
    bash('touch once'),
    write('x.txt', 'as it is\n'),
    write('c.txt', 'first\n'),
    write('d.txt', 'unasked\n'),
  );
  await visit('+rejected');
  expect(await nvim.lua('{ vim.fn.bufname(), vim.wo.number }')).toEqual(['Tether: proposed a.txt', true]);
  const numbers = `vim.tbl_map(function(mark) return vim.trim(mark[4].virt_text[1][1]) end,
    vim.api.nvim_buf_get_extmarks(SHOWN('tether'), vim.api.nvim_create_namespace('tether.line_numbers'), 0, -1, { details = true }))`;
  expect(await nvim.lua(numbers)).toEqual(['1', '', '2']);
  await nvim.keys(':close<CR>');
  await nvim.until(`${TABS} == 1`);
  await visit('+rejected');
  await nvim.keys(':enew<CR><C-w>ha');
  await said(nvim, 'was not on screen');
  expect(session.items('approval')[0].status).toBe('pending');
  await nvim.keys(':2tabclose<CR>:q<CR>');

  await visit('+TWO');
  await nvim.keys('Gomin<Esc>ae<Esc>1gt:silent! wall<CR>');
  await said(nvim, 'was not accepted');
  await visit('+TWO');
  await nvim.keys(':cd ..<CR>:cd -<CR>:wq<CR>');
  await visit('+elsewhere');
  expect(w.read('a.txt')).toBe('one\nTWO\nmine\n');
  expect(w.model.last.results.at(-1)).toMatch(/The user changed.*\+mine/s);

  await nvim.keys('ikept <Esc>');
  await w.tether('approve');
  await said(nvim, 'were not used');
  expect(await nvim.lua('TEXT(vim.fn.bufnr("unsent changes"))')).toBe('kept elsewhere');
  await visit('touch once');
  expect((await nvim.transcript()).match(/touch once/g)).toHaveLength(1);
  await nvim.keys('a');
  await visit('+as it is');
  await nvim.keys(':x<CR>');
  await visit('+first');
  expect(w.read('x.txt')).toBe('as it is\n');
  await nvim.lua('ANSWERS = { "all edits" }');
  await nvim.keys('A');
  await turn;
  expect([session.items('approval')[0].status, w.read('d.txt')]).toEqual(['denied', 'unasked\n']);

  w.model.play(call('exit_plan_mode', { plan: '# The plan' }), 'Built.');
  await nvim.command('Tether prompt /plan Think.');
  await visit('The plan');
  await nvim.keys('cc <Esc>:wq<CR>');
  await said(nvim, 'plan is empty');
  await nvim.until('vim.fn.bufname() == "Tether: plan" and TEXT(0) == " " and vim.bo.modified');
  await nvim.keys('0CMy plan<Esc>:w<CR>');
  await nvim.shows('Built.');
  await nvim.until(`${TABS} == 1`);
  expect(w.model.last.results.at(-1)).toContain('+My plan');
});

test('a changed proposal keeps its line ends, diffs mark words, and the prompt says what its key does', async (context) => {
  const w = await nvimWorld(context, { files: { 'crlf.txt': 'é one two\r\nend\r\n', 'bare.txt': 'one\nthe last' } });
  const session = await w.session({ autoApprove: 'none' });
  const nvim = await Nvim.start(w, 'crlf.txt');
  await nvim.command(`Tether sessions ${session.id}`);
  const hint = (text) => nvim.until('vim.w[select(2, SHOWN("tether-prompt"))].tether_bar:find(..., 1, true)', text);
  const marked = `vim.tbl_map(function(mark)
      return vim.api.nvim_buf_get_text(SHOWN('tether'), mark[2], mark[3], mark[2], mark[4].end_col, {})[1] end,
    vim.api.nvim_buf_get_extmarks(SHOWN('tether'), vim.api.nvim_create_namespace('tether.changed_words'), 0, -1, { details = true }))`;
  const turn = session.turn(
    together(read('crlf.txt'), read('bare.txt')),
    edit('crlf.txt', 'one', 'ONE'),
    edit('bare.txt', 'last', 'LAST'),
  );
  await nvim.shows('◆ Edit crlf.txt');
  expect(await nvim.lua(marked)).toEqual(['one', 'ONE']);
  await hint('<C-s> steers');
  for (const name of ['crlf.txt', 'bare.txt']) {
    await nvim.shows(`◆ Edit ${name}`);
    await nvim.command('Tether approve');
    await nvim.until('vim.fn.bufname() == ...', `Tether: proposed ${name}`);
    await nvim.keys('Gomine<Esc>:w<CR>');
  }
  await turn;
  expect([w.read('crlf.txt'), w.read('bare.txt')]).toEqual(['é ONE two\r\nend\r\nmine\r\n', 'one\nthe LAST\nmine']);
  await hint('<C-s> sends');

  await nvim.keys('<C-w>bi/help<Esc><C-s>');
  await nvim.until('vim.fn.bufname() == "Tether: help"');
  await nvim.keys('q');
  await nvim.until('vim.bo.filetype == "tether-prompt"');

  await nvim.command('Tether search');
  await said(nvim, 'Usage: :Tether search TEXT');
  await nvim.lua('vim.ui.select = function(_, options, done) ASKED = options.prompt done() end');
  await nvim.command('Tether search bare');
  await nvim.until('ASKED == "/search bare"');
  w.model.offers = ['other'];
  await nvim.command('Tether model other');
  await nvim.until('require("tether").session().state.model == "other"');
});

test('the prompt takes motions, diagnostics and files, recalls, and runs commands; the transcript shows them', async (context) => {
  const w = await nvimWorld(context, { files: { 'a.txt': 'say (these words) only\n', 'src/b c.txt': 'EXPLORED\n' } });
  const nvim = await Nvim.start(w, 'a.txt');
  await nvim.lua(`vim.keymap.set('n', 'Q', '<Plug>(tether-add-operator)')
    vim.keymap.set('n', 'D', '<Plug>(tether-add-diagnostic)')
    vim.keymap.set('n', 'F', '<Plug>(tether-add-file)')
    vim.diagnostic.set(vim.api.nvim_create_namespace('test'), 0, { { lnum = 0, col = 0, message = 'DIAG' } })`);
  await nvim.keys('fwQi(');
  await nvim.until('SHOWN("tether")');
  await nvim.keys('D:Explore src<CR>/b c<CR>F');
  const todos = [
    { content: 'First', status: 'completed' },
    { content: 'Second', status: 'completed' },
  ];
  w.model.play(call('todo_write', { todos }), '```lua\nlocal x = 1\n```');
  await nvim.keys('<C-w>biLook.<C-s>');
  await nvim.shows('turn 1 completed');
  for (const part of ['a.txt:1-1:\\nthese words', 'a.txt:1: DIAG', 'EXPLORED'])
    expect(w.model.last.prompt).toContain(part);
  await nvim.shows('┃ ✓ First\n┃ ✓ Second');
  await nvim.until(`vim.api.nvim_win_call(select(2, SHOWN('tether')), function()
    return vim.fn.synIDattr(vim.fn.synID(vim.fn.search('^local x', 'nw'), 1, 1), 'name'):find('^lua') end)`);

  await nvim.keys('/cop');
  await nvim.until('vim.fn.pumvisible() == 1');
  await nvim.keys('<C-n><C-s>');
  await nvim.until(`vim.fn.getreg('"'):find('local x')`);
  expect(await nvim.lua(`{ vim.fn.pumvisible(), ${PROMPT} }`)).toEqual([0, '']);
  await nvim.keys('draft<Up><Up>');
  expect(await nvim.lua(PROMPT)).toBe('Look.');
  await nvim.keys('<Down><Down>');
  expect(await nvim.lua(PROMPT)).toBe('draft');

  await nvim.keys('<C-u>!echo OUT$((1+1))<C-s>');
  await nvim.shows('┃ OUT2');
  await nvim.lua('ANSWERS = { "high" } vim.cmd("Tether prompt /effort")');
  await nvim.until('require("tether").session().state.effort == "high"');
  const id = await nvim.lua('require("tether").session().id');
  await nvim.command('Tether prompt /clear');
  await nvim.until('require("tether").session().id ~= ...', id);
  await nvim.lua(
    'vim.ui.select = function(items, options) ROWS = vim.tbl_map(options.format_item, items) end vim.cmd("Tether sessions")',
  );
  expect((await nvim.until('ROWS')).sort()).toEqual([
    expect.stringMatching(/^ +\d+s +idle +Look\./),
    expect.stringMatching(/^\* +\d+s +idle/),
  ]);
});

test('review drops a reverted file, a session file leaves no dead panel, and :q on the last file quits', async (context) => {
  const w = await nvimWorld(context, { files: { 'a.txt': 'a\n' } });
  const session = await w.session();
  await session.turn(together(write('b.txt', 'b\n'), write('c.txt', 'c\n')));
  const nvim = await Nvim.start(w, 'a.txt');
  await nvim.command('Tether review');
  await nvim.until('vim.fn.bufname() == "Tether: before b.txt"');
  await nvim.keys('r');
  await nvim.until('vim.fn.bufname() == "Tether: before c.txt"');
  expect(await nvim.lua('vim.w[vim.fn.win_getid(2)].tether_bar')).toContain('file 1 of 1');
  expect(w.has('b.txt')).toBe(false);
  await nvim.keys(':q<CR>');
  await nvim.until(`${TABS} == 1`);

  await nvim.command(`Tether sessions ${session.id}`);
  await nvim.shows('turn 1');
  await session.call('session/configure', { autoApprove: 'none' });
  const turn = session.turn(write('d.txt', 'd\n'));
  await nvim.until(`${TABS} == 2`);
  await nvim.command('mksession');
  if (await nvim.lua('vim.fn.exists("##SessionLoadPre") == 1')) {
    await nvim.command('source Session.vim');
    await nvim.until('#vim.api.nvim_list_wins() == 1 and vim.fn.bufname() == "a.txt"');
    await nvim.command(`Tether sessions ${session.id}`);
    await nvim.shows('◆ Write d.txt');
  }
  await nvim.keys('ix<Esc>');
  await expect(nvim.command('quit')).rejects.toThrow('E37');
  await nvim.until('#vim.api.nvim_list_wins() == 3');
  await nvim.lua('vim.api.nvim_input(":wq<CR>")');
  await waitFor('Neovim to quit', nvim.exited);

  const next = await Nvim.start(w, '-S', 'Session.vim');
  await next.until('vim.v.this_session ~= "" and #vim.api.nvim_list_wins() == 1 and vim.fn.bufname() == "a.txt"');
  await next.command('help tether');
  expect(await next.lua('vim.fn.expand("%:t")')).toBe('tether.txt');
  await next.command('Tether approve');
  await next.until('vim.fn.bufname() == "Tether: proposed d.txt"');
  await next.quit();
  await w.tether('approve');
  await turn;
  expect(w.read('d.txt')).toBe('d\n');
});

test("the repository's root works as a plugin, and its session picker nests children", async (context) => {
  const w = await nvimWorld(context);
  const script = `vim.cmd('help tether')
    local rows
    vim.ui.select = function(items, options) rows = vim.tbl_map(options.format_item, items) end
    local function session(id, parent) return { sessionId = id, status = 'idle', createdAt = (os.time() - 600) * 1000, parentId = parent, relation = parent and 'child' } end
    local link = { call = function() return { sessions = { session('kid', 'old'), session('new'), session('old') } } end }
    require('tether.task').run(require('tether.pickers').session, link, 'new')
    io.write(vim.fn.expand('%:t'), ' ', vim.fn.exists(':Tether'), '\\n', table.concat(rows, '\\n'))`;
  for (const early of ['lua require("tether").setup({})', 'echo']) {
    const args = ['--clean', '--headless', '--cmd', `set rtp^=${ROOT}`, '--cmd', early];
    const shown = execFileSync('nvim', [...args, `+lua ${script.replaceAll('\n', ' ')}`, '+qa'], {
      env: w.env,
      encoding: 'utf8',
      ...TIMEOUT,
    });
    expect(shown).toMatch(/^tether\.txt 2\n\* +10m .* new\n +10m .* old\n +10m .*└ .* kid$/);
  }
});

test('a first prompt with a range starts one session, and a patch of two files counts only its changes', async (context) => {
  const w = await nvimWorld(context, { files: { 'a.txt': 'one\n' } });
  const nvim = await Nvim.start(w, 'a.txt');
  await nvim.command('1Tether prompt Explain.');
  await nvim.shows('turn 1 completed');
  expect((await (await w.client()).request('session/list', {})).sessions).toHaveLength(1);

  const diff = '--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+two\n--- /dev/null\n+++ b/b\n@@ -0,0 +1,1 @@\n+new\n';
  const item = { kind: 'tool', status: 'completed', title: 'Patch', diff };
  expect(await nvim.lua('require("tether.render").item(...)[1]', item)).toBe('● Patch  · +2 -1');

  const shown = `local shown = require("tether.proposal").make({ state = { cwd = vim.fn.getcwd() } }, { diff = ... })
    return vim.tbl_map(function(buf) return vim.api.nvim_buf_get_lines(buf, 0, 1, false)[1] end, shown.bufs)`;
  const edit = '--- a/a.txt\n+++ b/a.txt\n@@ -1,1 +1,1 @@\n-one\n+two\n\\ No newline at end of file\n';
  expect(await nvim.lua(shown, edit)).toEqual(['one', 'two']);
  // Two versions side by side cannot show a change of mode.
  expect(await nvim.lua(shown, `run: mode 644 → 755\n${edit}`)).toEqual(['run: mode 644 → 755']);
});
