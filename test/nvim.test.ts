import { expect, test } from 'vitest';
import { fillSession } from './bench/measure.ts';
import { Nvim } from './support/nvim.ts';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { FREE, held, nvimWorld } from './support/testing.ts';
import { eventually } from './support/world.ts';

const TABS = '#vim.api.nvim_list_tabpages()';
const PLACE = '{ vim.api.nvim_get_current_win(), vim.fn.line("."), vim.wo.diff, vim.fn.mode() }';

test('a detached turn is watched, steered and approved, outlives Neovim, and shows whole in the next', async (context) => {
  const w = await nvimWorld(context, { files: { 'a.txt': 'one\ntwo\nthree\n' } });
  const [first, last] = [held({ text: 'Looking.', ...read('a.txt') }), held('All **done**.')];
  w.model.play(first, edit('a.txt', 'two', 'TWO'), last);
  const id = (await w.tether('run', '--detach', '--auto-approve', 'none', 'Shout two.')).stdout.trim();

  const nvim = await Nvim.start(w, 'a.txt');
  expect(await nvim.lua('package.loaded["tether"] == nil and require("tether").status()')).toBe('');
  const place = await nvim.lua(PLACE);
  await nvim.lua('ANSWERS = { "Shout two" } vim.cmd("Tether sessions")');
  await nvim.shows('❯ Shout two.');
  await nvim.command('Tether steer Keep the rest.');
  await nvim.shows('queued');
  first.release();
  await nvim.until(`${TABS} == 2`);
  expect(await nvim.lua(PLACE)).toEqual(place);
  expect(await nvim.lua('require("tether").status()')).toBe('Tether: waiting');

  await nvim.command('Tether approve');
  const sides =
    'vim.tbl_map(function(win) return { vim.wo[win].diff, TEXT(vim.fn.winbufnr(win)) } end, vim.api.nvim_tabpage_list_wins(0))';
  expect(await nvim.lua(sides)).toEqual([
    [true, 'one\ntwo\nthree'],
    [true, 'one\nTWO\nthree'],
  ]);
  await nvim.keys('a');
  await nvim.until(`${TABS} == 1 and TEXT(1) == "one\\nTWO\\nthree"`);
  expect(await nvim.lua(PLACE)).toEqual(place);
  await w.model.request(3);
  await nvim.quit();
  last.release();
  expect((await w.tether('wait')).stdout).toBe('All **done**.\n');
  expect(w.model.last.prompt).toContain('Keep the rest.');

  const next = await Nvim.start(w);
  await next.command('Tether');
  await next.shows('turn 1 completed · 1 file +1 -1');
  expect(await next.lua('require("tether").session().id')).toBe(id);
  const said = (text) =>
    text.match(/Shout two\.|Looking\.|Keep the rest\.|● (Read|Edit) a\.txt|[-+]two|All \*\*done/gi);
  // A transcript is painted over several frames.
  await eventually(async () => said(await next.transcript())?.length === 8, 'the whole transcript');
  expect(said(await next.transcript())).toEqual(said((await w.tether('log')).stdout));
});

test('approvals are rejected with feedback, remembered, or answered elsewhere; plans and questions too', async (context) => {
  const w = await nvimWorld(context);
  const session = await w.session({ autoApprove: 'none' });
  const nvim = await Nvim.start(w);
  await nvim.lua(
    'EVENTS = {} vim.api.nvim_create_autocmd("User", { pattern = "Tether*", callback = function(e) EVENTS[e.match] = e.data end })',
  );
  await nvim.command(`Tether sessions ${session.id}`);
  const answer = async (shown, key, ...answers) => {
    await nvim.shows(`◆ ${shown}`);
    await nvim.lua('ANSWERS = { ... } vim.cmd("Tether approve")', ...answers);
    await nvim.keys(key);
  };
  const options = [{ label: 'Red' }, { label: 'Blue' }];
  const turn = session.turn(
    bash('touch rejected'),
    bash('touch always'),
    call('ask_user_question', { questions: [{ id: 'q', question: 'Which?', options, multi_select: true }] }),
    write('elsewhere', '# vim: set ft=lua:\n'),
  );
  await answer('$ touch rejected', 'r', 'Use another name');
  await answer('$ touch always', 'A', 'session');
  await answer('Which?', 'a', 'Blue', 'own words', 'and green');
  await nvim.shows('◆ Write elsewhere');
  await nvim.until(`${TABS} == 2`);
  await w.tether('approve');
  await turn;
  await nvim.until(`${TABS} == 1 and (EVENTS.TetherTurnEnded or {}).outcome == "completed"`);
  expect(w.model.last.results.join('\n')).toMatch(/Use another name.*Blue.*and green/s);
  expect(await session.slash('/permissions')).toContain('touch');
  expect([w.has('rejected'), w.has('always'), w.has('elsewhere')]).toEqual([false, true, true]);

  w.model.play(call('exit_plan_mode', { plan: '# The plan' }), 'Built.');
  await nvim.command('Tether prompt /plan Think.');
  await answer('Review the plan', 'a');
  await nvim.shows('Built.');
  expect(await nvim.lua('require("tether").session().state.mode')).toBe('build');
});

test('the prompt completes, takes context and keeps what is refused; the transcript folds and jumps', async (context) => {
  const w = await nvimWorld(context, { files: { 'src/价格.js': 'a\nb\nc\nd\n', 'b.txt': 'old\n' } });
  w.git('add', '.');
  w.git('commit', '-m', 'start');
  w.write('b.txt', 'new\n');
  w.configure({ permissions: { auto_approve: 'all' } });
  const nvim = await Nvim.start(w, 'src/价格.js');
  await nvim.lua(`vim.keymap.set({ 'n', 'x' }, 'Q', '<Plug>(tether-add)')
    vim.fn.setqflist({ { filename = 'b.txt', lnum = 1, text = 'QUICK' } })
    vim.diagnostic.set(vim.api.nvim_create_namespace('test'), 0, { { lnum = 3, col = 0, message = 'DIAG' } })`);
  await nvim.keys('jVjQ');
  await nvim.until('SHOWN("tether")');
  for (const kind of ['quickfix', 'diagnostics', 'diff']) await nvim.command(`Tether add ${kind}`);
  await nvim.until('vim.w[select(2, SHOWN("tether-prompt"))].tether_bar:find("git diff")');

  await nvim.keys('<C-w>bi/comp');
  await nvim.until('(vim.fn.complete_info().items[1] or {}).word == "/compact"');
  await nvim.keys('x<C-s>');
  await nvim.until('vim.inspect(SAID):find("no command /compx") and TEXT(0):find("/compx")');
  await nvim.keys('<Esc>ggcGFix @价');
  await nvim.until('(vim.fn.complete_info().items[1] or {}).word == "@src/价格.js"');
  w.model.play({ reasoning: 'Hm.', ...edit('src/价格.js', 'd', '%{execute("qa!")}') }, 'Fixed.');
  await nvim.keys('<C-n><C-s><Esc>');
  await nvim.shows('Fixed.');
  for (const part of [
    'src/价格.js:2-3:\\nb\\nc',
    'b.txt:1: QUICK',
    'src/价格.js:4: DIAG',
    '-old\\n+new',
    'The file src/价格.js',
  ])
    expect(w.model.last.prompt).toContain(part);

  await nvim.keys('<C-w>k');
  expect(await nvim.lua('vim.fn.foldclosed(vim.fn.search("^│ Hm")) == vim.fn.search("^∴ Thought")')).toBe(true);
  await nvim.keys('/^│ +%<CR><CR>');
  expect(await nvim.lua('{ vim.fn.expand("%:."), vim.fn.line(".") }')).toEqual(['src/价格.js', 4]);
});

test('review shows only the hunks of the agent and reverts one; rewind undoes the rest', async (context) => {
  const text = Array.from({ length: 30 }, (_, n) => `line ${n}.\n`).join('');
  const w = await nvimWorld(context, { files: { 'a.txt': text } });
  w.model.play(
    read('a.txt'),
    together(edit('a.txt', 'line 1.', 'ONE'), edit('a.txt', 'line 28.', 'LAST'), write('b.txt', 'b\n')),
  );
  await w.tether('run', ...FREE, 'Change things.');
  w.write('a.txt', w.read('a.txt').replace('line 15.', 'mine\nmine'));
  const nvim = await Nvim.start(w, 'a.txt');
  await nvim.command('Tether review');
  await nvim.until('vim.wo.diff');
  expect(await nvim.lua('{ vim.fn.getline("."), TEXT(0) }')).toEqual([
    'line 1.',
    text.replace('line 15.', 'mine\nmine').trim(),
  ]);
  await nvim.keys('<Tab>r');
  expect(w.read('a.txt')).toBe(text.replace('line 15.', 'mine\nmine').replace('line 1.', 'ONE'));
  await nvim.keys('<Tab>');
  await nvim.until('vim.fn.bufname():find("before b.txt")');
  await nvim.keys('q');
  expect(await nvim.lua(`{ ${TABS}, vim.wo.diff, vim.wo.winbar }`)).toEqual([1, false, '']);

  await nvim.lua('ANSWERS = { "turn 1", "code and", "Yes" } vim.cmd("Tether rewind")');
  await nvim.until('SHOWN("tether-prompt") and TEXT((SHOWN("tether-prompt"))) == "Change things."');
  expect([w.read('a.txt'), w.has('b.txt')]).toEqual([text.replace('line 15.', 'mine\nmine'), false]);
});

test('it pages history in, follows only from the bottom, shows jobs, and reconnects by itself', async (context) => {
  const w = await nvimWorld(context);
  const session = await fillSession(w, 250);
  const nvim = await Nvim.start(w);
  await nvim.command(`Tether sessions ${session.id}`);
  await nvim.shows('done');
  await nvim.shows('turn 1 completed');
  expect(await nvim.transcript()).not.toContain('Step **0**');
  await nvim.keys('<C-w>l');
  await nvim.until('vim.api.nvim_input("Ggg") and TEXT(0):find("Step **0**", 1, true)');
  // A page is painted over several frames, and moves the lines below it.
  await nvim.until(
    'select(2, TEXT(0):gsub("Read filler", "")) == 245 and select(2, TEXT(0):gsub("Step ", "")) == 5 and TEXT(0):find("❯ Go.")',
  );
  await nvim.keys('20G');
  const todos = [{ content: 'Serve', status: 'in_progress' }];
  await session.turn(
    call('todo_write', { todos }),
    bash('echo serving; sleep 60', { run_in_background: true }),
    'Second.',
  );
  await nvim.shows('[>] Serve');
  await nvim.shows('Second.');
  expect(await nvim.lua('vim.fn.line(".")')).toBe(20);

  await nvim.keys('G');
  await w.tether('daemon', 'restart');
  const [bridge] = await nvim.lua('vim.api.nvim_get_proc_children(vim.fn.getpid())');
  process.kill(bridge, 'SIGKILL');
  await session.turn('Third.');
  await nvim.shows('Third.');
  expect(await nvim.lua('vim.fn.line(".") == vim.fn.line("$")')).toBe(true);

  await nvim.lua('ANSWERS = { "job-1" } vim.cmd("Tether jobs")');
  await nvim.until('TEXT(0):find("^serving")');
  await nvim.command('help tether-review');
  expect(await nvim.lua('vim.fn.expand("%:p")')).toBe(`${(await w.tether('nvim-path')).stdout.trim()}/doc/tether.txt`);
});

test('typing goes on undisturbed while results fold, and a draft outlasts Neovim', async (context) => {
  const w = await nvimWorld(context);
  const nvim = await Nvim.start(w);
  const reply = held(bash('seq 5'));
  const turn = (await w.session()).turn(reply, 'src\n│   └── shown.js');
  await nvim.command('Tether');
  await nvim.until('vim.fn.mode() == "i"');
  await nvim.keys('half ');
  reply.release();
  await turn;
  await nvim.shows('turn 1 completed');
  await nvim.keys('typed');
  const closed = `vim.api.nvim_win_call(select(2, SHOWN('tether')), function() return vim.fn.foldclosed(vim.fn.search(WORD, 'nw')) > 0 end)`;
  expect([await nvim.lua(closed.replace('WORD', "'^│ 3'")), await nvim.lua(closed.replace('WORD', "'shown'"))]).toEqual(
    [true, false],
  );
  await nvim.quit();
  const next = await Nvim.start(w);
  await next.command('Tether');
  await next.until('SHOWN("tether-prompt") and TEXT((SHOWN("tether-prompt"))) == "half typed"');
});

test('review leaves what the user types during it, and a long command is read before it is accepted', async (context) => {
  const w = await nvimWorld(context, { files: { f: `one\n${'same\n'.repeat(9)}` } });
  const session = await w.session();
  await session.turn(read('f'), edit('f', 'one', 'two'));
  const nvim = await Nvim.start(w);
  await nvim.command('Tether review');
  await nvim.until(`${TABS} == 2`);
  await nvim.keys('<C-w>lGomine<Esc>:w<CR><C-w>hGrggr');
  await eventually(() => w.read('f').startsWith('one'));
  expect(w.read('f')).toMatch(/mine\n$/);
  await nvim.keys('q');

  await session.call('session/configure', { autoApprove: 'none' });
  const turn = session.turn(bash(`echo${'\n'.repeat(60)}touch hidden`));
  await nvim.until(`${TABS} == 2`);
  await nvim.keys('gta');
  await nvim.synced();
  expect(session.items('approval')[0].status).toBe('pending');
  await nvim.keys('a');
  await turn;
  expect(w.has('hidden')).toBe(true);
});
