import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { Nvim } from './support/nvim.ts';
import { commitAll } from './support/orders.ts';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { held, needs, nvimWorld, succeeds, world } from './support/testing.ts';
import { Tmux } from './support/tmux.ts';
import {
  audit,
  DESKTOP,
  faultsOf,
  launchBrowser,
  PHONE,
  pairingLink,
  setHidden,
  Tunnel,
  workspaceId,
} from './support/web.ts';
import { eventually, ROOT } from './support/world.ts';

const LINES = Array.from({ length: 20 }, (_, n) => `const line${n + 1} = ${n + 1};\n`).join('');
const ICON = join(ROOT, 'packages/web-client/public/icon.png');

let browser;
afterAll(async () => (await browser)?.close());

/** A page that is not paired yet, behind a tunnel. The test fails if the page had a fault or failed an audit. */
async function open(context, w, size = PHONE) {
  needs(context, succeeds('chromium', ['--version']), 'Chromium');
  browser ??= launchBrowser();
  const link = await pairingLink(w);
  const tunnel = await Tunnel.open(w, Number(link.port));
  const page = await (await browser).newPage({ ...size, baseURL: tunnel.origin, reducedMotion: 'reduce' });
  w.closers.unshift(() => page.close());
  page.setDefaultTimeout(25_000);
  const faults = faultsOf(page);
  onTestFinished(() => expect(faults).toEqual([]));
  const role = (kind) => (name) => page.getByRole(kind, { name, exact: true });
  const [button, anchor] = [role('button'), role('link')];
  const shown = (text) => page.getByText(text).filter({ visible: true }).first();
  const box = role('textbox')('Message');
  return {
    page,
    tunnel,
    link,
    button,
    box,
    press: (name) => button(name).click(),
    follow: (name) => anchor(name).click(),
    sees: (text) => shown(text).waitFor(),
    seesNo: (text) => shown(text).waitFor({ state: 'hidden' }),
    check: async (name) => faults.push(...(await audit(page, name))),
    async send(text, how = 'Send') {
      await box.fill(text);
      await button(how).click();
    },
    async pairInto({ id }) {
      await page.goto(`/w/${workspaceId(w)}/s/${id}${link.hash}`);
      await box.waitFor();
    },
  };
}

const promptsOf = (session) => session.items('user').map(({ text }) => text);

test.for([
  ['a phone', PHONE],
  ['a desktop', DESKTOP],
])('on %s, a task goes from pairing to landing, and every view is accessible', async ([, size], context) => {
  const w = await world({ files: { 'a.js': LINES } });
  commitAll(w);
  const { page, link, button, press, follow, sees, seesNo, check } = await open(context, w, size);
  page.on('dialog', (dialog) => dialog.accept());
  await page.goto('/');
  await page.getByLabel('Pairing link').fill('mistyped');
  await press('Pair');
  await page.getByRole('alert').waitFor();
  await check('pairing');
  await page.getByLabel('Pairing link').fill(link.href);
  await press('Pair');
  await sees('No session yet');
  await check('home-empty');

  const options = [{ label: 'Small', description: 'Change two lines' }, { label: 'Large' }];
  w.model.play(
    call('ask_user_question', { questions: [{ id: 'size', question: 'How large a change?', options }] }),
    call('exit_plan_mode', { plan: '## Two edits\n\n1. Change `line1`.\n2. Change **line20**.' }),
    together(read('a.js'), call('todo_write', { todos: [{ content: 'Edit the lines', status: 'in_progress' }] })),
    together(edit('a.js', '= 1;', '= "first";'), edit('a.js', '= 20;', '= "last";')),
    'Both are **changed**.\n\n```js\nconst walrus = "first"; // new\n```',
  );
  await follow('New');
  await page.getByLabel('Task').fill('Change the ends.');
  await page.getByLabel('Work in a worktree').check();
  await page.getByLabel('Plan first').check();
  await check('new');
  await press('Start');
  await page.getByLabel('Small').check();
  await check('question');
  await press('Answer');
  await sees('Two edits');
  expect(w.model.last.results.at(-1)).toContain('Small');
  await check('plan');
  await press('Carry it out');
  await sees('Turn 1 completed');
  await check('session');
  await press('Details');
  await page.getByRole('dialog').getByText('Edit the lines').waitFor();
  await check('details');
  await press('Close');

  await follow('Changes');
  await button('Drop').last().click();
  await button('Comment on line 2').click();
  await page.getByLabel('Your comment on line 2').fill('Is this one right?');
  await check('review');
  w.model.play('It is right.');
  await press('Send review');
  await sees('Turn 2 completed');
  expect(w.model.last.prompt).toContain('Is this one right?');
  await page.goBack();
  await press('Land');
  await button('Land it').waitFor();
  await check('land');
  expect(w.read('a.js')).toBe(LINES);
  await press('Land it');
  await page.getByRole('dialog').waitFor({ state: 'hidden' });
  expect(w.read('a.js')).toBe(LINES.replace('= 1;', '= "first";'));
  await press('Rewind');
  await page.getByRole('button', { name: /Turn 2/ }).click();
  await button('Rewind both').waitFor();
  await check('rewind');
  await press('Close');

  const home = async () => {
    while (!(await page.getByRole('navigation').isVisible())) await follow('Back');
  };
  await home();
  await follow('Search');
  await page.getByLabel('Words').fill('walrus');
  await page.locator('.excerpt').waitFor();
  await check('search');
  await page.locator('.excerpt').click();
  await sees('Turn 2 completed');

  await home();
  await follow('Schedules');
  await sees('Nothing is scheduled');
  const client = await w.client();
  await client.request('schedule/add', { prompt: 'Answer the mail.', everySeconds: 3600 });
  await press('Pause');
  await button('Resume').waitFor();
  await check('schedules');
  await press('Delete');
  await seesNo('Answer the mail.');
  expect((await client.request('schedule/list', {})).schedules).toEqual([]);

  await home();
  await follow('Devices');
  await sees('This device');
  await check('devices');
  await page.getByRole('button', { name: /^Revoke/ }).click();
  await sees('Pair this browser');
});

test('home sorts two workspaces by need, and a session without a worktree is rewound', async (context) => {
  const w = await world();
  const cwd = join(w.dir, 'other');
  w.git('init', '--quiet', cwd);
  w.closers.push(() => w.spawn(['daemon', 'stop'], { cwd }).done);
  w.model.play(bash('touch asked'));
  await w.spawn(['run', '--detach', '--auto-approve', 'none', 'Ask me first.'], { cwd }).done;
  const { page, link, press, follow, sees, check } = await open(context, w);
  await page.goto(`/${link.hash}`);
  const group = (name) => page.getByRole('region', { name });
  await group('Needs you').getByText('Ask me first.').waitFor();

  const last = held('Written.');
  w.model.play(write('note.txt', 'text\n'), last);
  await follow('New');
  await page.getByLabel('Workspace').selectOption(workspaceId(w));
  await page.getByLabel('Task').fill('Write a note.');
  await press('Start');
  await eventually(() => w.has('note.txt'), 'the note');
  await follow('Back');
  await group('Working').getByText('Write a note.').waitFor();
  expect(await page.locator('.home h2').allTextContents()).toEqual(['Needs you', 'Working']);
  await check('home');
  last.release();
  await group('Earlier').getByText('Write a note.').click();
  await follow('Changes');
  await press('Rewind');
  await page.getByRole('button', { name: /Turn 1/ }).click();
  await press('Rewind both');
  await sees('There are no changes to review.');
  expect(w.has('note.txt')).toBe(false);
  await check('review-empty');

  await page.goto(`/w/${workspaceId(w)}/s/missing`);
  await page.getByRole('alert').waitFor();
  await check('session-missing');
});

test('the input box completes, keeps a draft, sends an image, steers, cancels and configures', async (context) => {
  const w = await world({ files: { 'notes.txt': 'a walrus' } });
  w.model.offers = ['deepseek-scripted', 'deepseek-other'];
  const session = await w.session();
  const { page, box, button, press, sees, send, check, pairInto } = await open(context, w, DESKTOP);
  await pairInto(session);
  await check('session-empty');
  await box.pressSequentially('/mode');
  await page.getByRole('button', { name: /^\/model/ }).waitFor();
  await check('completion');
  await page.getByRole('button', { name: /^\/model/ }).click();
  await box.press('Enter');
  await page.getByRole('button', { name: /deepseek-other/ }).waitFor();
  await check('models');
  await page.getByRole('button', { name: /deepseek-other/ }).click();
  await session.until(() => session.view.state.model?.includes('deepseek-other'));
  await press('Details');
  await page.getByLabel('Plan mode').click();
  await session.until(() => session.view.state.mode === 'plan');
  await page.keyboard.press('Escape');

  await box.pressSequentially('See @not');
  await button('@notes.txt').waitFor();
  await box.press('Tab');
  // This is how Safari reports the Enter that confirms a word of Chinese.
  await box.dispatchEvent('keydown', { key: 'Enter', keyCode: 229 });
  await page.locator('[type=file]').setInputFiles(ICON);
  await button('Remove icon.png').waitFor();
  await page.reload();
  expect(await box.inputValue()).toBe('See @notes.txt ');
  const first = held(read('notes.txt'));
  w.model.play(first, { sse: [], end: 'hang' });
  await box.press('Enter');
  await page.getByAltText('Attachment 1').waitFor();
  await eventually(() => w.model.received === 1, 'the first request');
  expect(w.model.last.prompt).toContain('a walrus');
  await send('Be brief.', 'Steer');
  await sees('For the next step');
  await check('steering');
  first.release();
  await eventually(() => w.model.last.prompt.includes('Be brief.'), 'the steer to reach the model');
  await press('Stop');
  await sees('Turn 1 cancelled');

  await send('/nonsense');
  await page.getByRole('alert').waitFor();
  expect(await box.inputValue()).toBe('/nonsense');
});

test('an approval that one of the page, the terminal and Neovim answers clears in the others', async (context) => {
  needs(context, succeeds('tmux', ['-V']), 'tmux');
  const w = await nvimWorld(context);
  const session = await w.session({ autoApprove: 'none' });
  const terminal = Tmux.tether(w, ['attach', session.id]);
  const nvim = await Nvim.start(w);
  await nvim.command(`Tether sessions ${session.id}`);
  const { button, press, check, pairInto } = await open(context, w);
  await pairInto(session);
  const isAsked = async (wanted) => {
    await button('Allow').waitFor({ state: wanted ? 'visible' : 'hidden' });
    await terminal.shows('1. Yes (y)', wanted);
    await nvim.until('(require("tether").status() == "Tether: waiting") == ...', wanted);
  };
  const answers = {
    page: () => check('approval').then(() => press('Allow')),
    terminal: () => terminal.shows('Choose and press enter').then(() => terminal.enter('y')),
    neovim: () => nvim.command('Tether approve').then(() => nvim.keys('a')),
  };
  for (const [name, answer] of Object.entries(answers)) {
    const turn = session.turn(bash(`touch ${name}`));
    await isAsked(true);
    await answer();
    await isAsked(false);
    await turn;
    expect(w.has(name)).toBe(true);
  }
});

test('hostile Markdown, file names and output run no script and load nothing', async (context) => {
  const w = await world();
  const session = await w.session();
  const { page, link, follow, sees, check, pairInto } = await open(context, w);
  const tag = '<img src=planted onerror=window.ran=1>';
  const markdown = [
    tag,
    '<script>window.ran=1</script><iframe src="/planted"></iframe><link rel=stylesheet href="/planted">',
    `![picture](${link.origin}/planted) ![near](/planted)`,
    '[one](javascript:window.ran=1) [two](data:text/html,planted) [three](/planted) <javascript:window.ran=1>',
    `\`\`\`"><img src=planted>\n${tag}\n\`\`\``,
    `| ${tag} |\n|-|\n| ${'wide'.repeat(50)} |`,
  ].join('\n\n');
  await session.call('session/command', { line: `/title ${tag}` });
  await session.turn(write(tag, `${tag}\n`), bash(`echo '${tag}'; exit 1`), markdown);
  for (const nesting of ['>'.repeat(5000), '1. '.repeat(5000), '1. '.repeat(800)]) await session.turn(`${nesting}deep`);
  const planted = () => page.locator('body :is(img, script, iframe, link)').count();
  await pairInto(session);
  await sees('<script>window.ran=1</script>');
  await sees('Turn 4 completed');
  expect(await planted()).toBe(0);
  const targets = await page.locator('.markdown a').evaluateAll((links) => links.map(({ href }) => href));
  expect(targets).toEqual([`${link.origin}/planted`]);
  await check('hostile');
  await follow('Changes');
  await page.locator('.diff-name').getByText(tag).waitFor();
  expect(await planted()).toBe(0);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
});

test('nothing is lost or doubled by sleep, a dead connection, a reload or a restart', async (context) => {
  const w = await world();
  const session = await w.session();
  const { page, tunnel, press, sees, seesNo, send, check, pairInto } = await open(context, w);
  await page.clock.install();
  await pairInto(session);
  const said = [];
  const say = async (text) => {
    said.push(text);
    await send(text);
  };
  const arrived = async () => {
    await sees(`Turn ${said.length} completed`);
    await seesNo('Sending…');
    await seesNo('Reconnecting');
    expect(await page.locator('.prompt p').allTextContents()).toEqual(said.map((text) => `You: ${text}`));
    expect(await page.locator('.markdown').allTextContents()).toEqual(said.map(() => 'done'));
  };

  await setHidden(page, true);
  await eventually(() => tunnel.sockets.size === 0, 'the hidden page to let go');
  said.push('While hidden.');
  await session.wait({ inputId: await session.prompt('While hidden.') });
  await page.clock.fastForward(60_000);
  expect(tunnel.sockets.size).toBe(0);
  await setHidden(page, false);
  await arrived();

  const outwait = async () => {
    for (let period = 0; period < 3; period++) await page.clock.fastForward(5000);
  };
  for (const recover of [outwait, () => page.reload()]) {
    for (const lost of [['requests', 'answers'], ['answers']]) {
      tunnel.lose(...lost);
      await say(`Number ${said.length}.`);
      await sees('Sending…');
      if (!lost.includes('requests')) await session.until(() => promptsOf(session).length === said.length);
      await recover();
      await arrived();
    }
  }

  await w.tether('web', 'stop');
  await sees('Reconnecting');
  await say('Without a gateway.');
  await check('offline');
  tunnel.port = Number((await pairingLink(w)).port);
  await page.clock.fastForward(3000);
  await arrived();

  await w.crash();
  await say('After a crash.');
  await arrived();

  await w.tether('daemon', 'stop');
  await sees('The daemon was stopped.');
  await say('After a stop.');
  await check('stopped');
  await press('Reconnect');
  await arrived();
  expect(promptsOf(await w.attach(session.id))).toEqual(said);
});

test('words outlast a changed hunk and a full storage, and a command that two tabs hold runs once', async (context) => {
  const w = await world({ files: { 'a.js': LINES } });
  const session = await w.session();
  await session.turn(read('a.js'), together(edit('a.js', '= 1;', '= "first";'), edit('a.js', '= 20;', '= "last";')));
  const { page, tunnel, button, press, follow, sees, seesNo, send, pairInto } = await open(context, w, DESKTOP);
  await pairInto(session);
  await follow('Changes');
  await press('Comment on line 1');
  await page.getByLabel('Your comment on line 1').fill('Why first?');
  await button('Drop').last().click();
  await session.turn(edit('a.js', 'first', 'other'));
  await page.reload();
  await press('Send review');
  await sees('Hunks taken out: 1');
  await sees('Why first?');

  await follow('Back');
  await sees('Turn 2 completed');
  await setHidden(page, true);
  await eventually(() => tunnel.sockets.size === 0, 'the hidden page to let go');
  await sees('Reconnecting');
  await send('/title Twice');
  await sees('Sending…');
  // Another tab that runs the command takes it from the storage first.
  await page.evaluate((id) => localStorage.removeItem(`outbox ${id}`), session.id);
  await setHidden(page, false);
  await seesNo('Sending…');
  expect((await session.call('session/snapshot')).state.title).toBe('Go.');

  await page.evaluate(() => {
    Storage.prototype.setItem = () => {
      throw new DOMException('It is full.', 'QuotaExceededError');
    };
  });
  await follow('New');
  await page.getByLabel('Task').fill('A long task.');
  await press('Start');
  await sees('Turn 1 completed');
  expect(w.model.last.prompt).toContain('A long task.');
});

test('an edited plan goes to the input box if another client answers first, and only then', async (context) => {
  const w = await world();
  const session = await w.session({ mode: 'plan' });
  const { page, box, press, sees, pairInto, send } = await open(context, w);
  await pairInto(session);
  w.model.play(call('exit_plan_mode', { plan: 'First.' }), call('exit_plan_mode', { plan: 'Second.' }), 'Done.');
  await send('Plan it.');
  const editPlan = async (text) => {
    await press('Edit');
    await page.getByRole('textbox', { name: 'The plan' }).fill(text);
  };
  await editPlan('Sent from here.');
  await press('Keep planning');
  await sees('Second.');
  await editPlan('Never sent.');
  await session.answer('allow');
  await sees('They are in the input box');
  expect(await box.inputValue()).toBe('Here is my version of the plan:\nNever sent.');
});
