import { expect, test } from 'vitest';
import { Nvim } from './support/nvim.ts';
import { bash, call, edit, read, together } from './support/scripted-model.ts';
import { FREE, needs, nvimWorld, succeeds, world } from './support/testing.ts';
import { Tmux } from './support/tmux.ts';
import { LINES } from './support/worktrees.ts';
import { eventually } from './support/world.ts';

const twoHunks = together(read('a'), edit('a', 'line 2.', 'unwanted'), edit('a', 'line 30.', 'roughly'));
const answer = [together(read('a'), edit('a', 'roughly', 'exactly')), 'Made it exact.'];
const LANDED = LINES.replace('line 30.', 'exactly');

async function startUi(context, args) {
  needs(context, succeeds('tmux', ['-V']), 'tmux');
  const w = await world({ files: { a: LINES } });
  const ui = Tmux.tether(w, [...FREE, ...args]);
  await ui.shows('? for keys');
  return [w, ui];
}

test('in the terminal, one hunk is dropped and another commented on, the agent responds, and it lands', async (context) => {
  const [w, ui] = await startUi(context, ['--worktree']);
  w.model.play(twoHunks, 'Changed two lines.', ...answer);
  ui.enter('Go.');
  await ui.shows(/Changed two lines.*Say what to do/s);
  ui.enter('/hunks');
  await ui.shows(/a · 1 of 2.*2 \+unwanted/s);
  ui.enter('2');
  await ui.shows('a · 2 of 2');
  ui.enter('Be exact.');
  await ui.shows(/30 \+roughly\n +» Be exact\./);
  // Closing the panel keeps what has been decided.
  ui.press('Escape');
  await ui.shows('Say what to do');
  ui.enter('/hunks');
  await ui.shows('1 of 2 · dropped');
  ui.enter('4');
  await ui.shows(/1 kept, 1 dropped, 1 commented.*Send it/s);
  ui.press('Enter');
  await ui.shows(/Made it exact.*Say what to do/s);
  expect([w.model.last.prompt.includes('a:30\\n> roughly\\nBe exact.'), w.read('a')]).toEqual([true, LINES]);
  ui.enter('/land');
  await ui.shows(/M a \+1 -1.*Land it/s);
  ui.press('Enter');
  await ui.shows('Landed 1 file');
  expect(w.read('a')).toBe(LANDED);
});

test('the overview starts a task, answers it, and lands it, and is where each of those ends', async (context) => {
  const [w, ui] = await startUi(context, []);
  const question = call('ask_user_question', { questions: [{ id: 'q', question: 'Which colour?' }] });
  w.model.play(question, bash('echo new > made'), 'Done.');
  ui.press('C-s');
  ui.type('Paint it');
  await ui.shows('Start this as a task');
  ui.press('Down', 'Enter');
  await ui.shows(/❯ waiting.*Paint it/);
  ui.press('Tab');
  await ui.shows('❯ Answer');
  ui.press('Enter');
  await ui.shows(/Which colour\?/);
  await ui.shows('❯ Answer', false);
  ui.enter('Blue');
  await ui.shows(/❯ idle.*\[1 file \+1 -0, lands cleanly\] Paint it/);
  expect(w.model.last.results[0]).toContain('Blue');
  ui.press('Tab', 'Down', 'Enter');
  await ui.shows('❯ Land it');
  ui.press('Enter');
  await ui.shows('[landed] Paint it');
  expect(w.read('made')).toBe('new\n');
});

test('in Neovim, one hunk is dropped and another commented on, the agent responds, and it lands', async (context) => {
  const w = await nvimWorld(context, { files: { a: LINES } });
  const finding = { file: 'a', line: 30, severity: 'high', text: 'Not proven.' };
  w.model.play(twoHunks, 'Changed two lines.', ...answer, call('report_findings', { findings: [finding] }));
  const nvim = await Nvim.start(w, 'a');
  await nvim.command('Tether worktree');
  await nvim.until('(require("tether").session() or { state = {} }).state.worktree ~= nil');
  await nvim.keys('<Esc>');
  await nvim.command('Tether prompt Go.');
  await nvim.shows('Changed two lines.');
  await nvim.until('require("tether").status() == "Tether: idle"');
  await nvim.command('Tether hunks');
  await nvim.until('vim.bo.filetype == "diff"');
  await nvim.lua('ANSWERS = { "Not yet sent." }');
  await nvim.keys('c');
  await nvim.until('vim.inspect(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true })):find("Not yet")');
  await nvim.keys(':q<CR>');
  await nvim.until('vim.fn.bufnr("unsent comments") > 0');
  expect(await nvim.lua('TEXT(vim.fn.bufnr("unsent comments"))')).toMatch(/\/a:1: Not yet sent\.$/);
  await nvim.command('Tether hunks');
  await nvim.until('vim.bo.filetype == "diff"');
  await nvim.lua('vim.ui.input = function(_, done) done("Be exact.") end');
  await nvim.keys('x/roughly<CR>c');
  await nvim.until(
    'vim.inspect(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true })):find("Be exact") ~= nil',
  );
  await nvim.keys('S');
  await nvim.shows('Made it exact.');
  expect(w.model.last.prompt).toContain('a:30\\n> roughly\\nBe exact.');
  expect((await nvim.lua('SAID')).filter((text) => text.includes('were not sent'))).toHaveLength(1);
  await nvim.until('require("tether").status() == "Tether: idle"');

  await nvim.command('Tether findings');
  await nvim.until('#vim.fn.getqflist() == 1');
  expect(await nvim.lua('vim.fn.getqflist()')).toMatchObject([{ lnum: 30, type: 'E', text: 'Not proven.' }]);
  await nvim.lua('ANSWERS = { "Land it" } vim.cmd("Tether land")');
  await eventually(() => w.read('a') === LANDED, 'the landing');
  await nvim.until('TEXT(1):find("exactly") ~= nil');
});
