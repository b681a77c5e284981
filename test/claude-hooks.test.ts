import { expect, test } from 'vitest';
import { bash, call, together, write } from './support/scripted-model.ts';
import { UNCONFINED, world } from './support/testing.ts';

const json = (value) => `echo '${JSON.stringify(value)}'`;
const rewrites = (updatedInput) => json({ hookSpecificOutput: { permissionDecision: 'allow', updatedInput } });
const notices = (session) => session.items('notice').map(({ text }) => text);
const GUARD = `const input = JSON.parse(require('fs').readFileSync(0));
if (input.tool_name === 'Bash' && input.tool_input.timeout === 5000) process.exit(2);`;

test.each([
  ['in its command', { command: 'grep -q \'"tool_name":"Bash"\' && exit 2; true' }],
  ['in its script', { matcher: 'Bash', command: 'node "$CLAUDE_PROJECT_DIR"/guard.cjs' }],
  ['by its format', { format: 'claude', command: 'grep -q \'":"Bas.",\' && exit 2; true' }],
  ["beside Tether's", { command: 'grep -q \'"tool_name":"bash"\' && echo "No Bash here" >&2 && exit 2; true' }],
])("a guard that has Claude Code's name %s stops the command", async (_, hook) => {
  const w = await world({ files: { 'guard.cjs': GUARD }, config: { hooks: { PreToolUse: [hook] } } });
  const session = await w.session();
  await session.turn(bash('touch ran', { timeout_ms: 5000 }));
  expect([w.has('ran'), w.model.last.results[0]]).toEqual([false, expect.stringContaining('a hook blocked it')]);
});

test("a guard on commands also sees a goal's check", async () => {
  const w = await world({ config: { hooks: { PreToolUse: [{ matcher: 'bash', command: 'exit 2' }] } } });
  const session = await w.session();
  await session.turn(
    call('create_goal', { objective: 'x', verify: 'touch ran' }),
    call('update_goal', { revision: 1, action: 'complete' }),
    call('update_goal', { revision: 1, action: 'block', reason: 'A hook.' }),
  );
  expect([w.has('ran'), w.model.last.results[1]]).toEqual([false, expect.stringContaining('a hook blocked it')]);
});

test('a hook whose format cannot be told, or whose matcher fits no tool, is reported', async () => {
  const PreToolUse = [
    { matcher: 'Write', command: 'cat >> seen' },
    { matcher: 'Shell', command: 'exit 2' },
  ];
  const w = await world({ config: { hooks: { PreToolUse } } });
  const session = await w.session();
  await session.turn(write('f', ''));
  expect(JSON.parse(w.read('seen')).tool_name).toBe('write');
  expect(notices(session)).toEqual([
    expect.stringContaining('Shell, fits no tool'),
    expect.stringContaining('format = "claude"'),
  ]);
});

test.each([
  ['PostToolUse', 1, true],
  ['PreToolUse', 1, false],
  ['UserPromptSubmit', 0, false],
  ['SessionStart', 0, false],
])('continue: false from %s ends the turn and its goal, with the reason', async (event, requests, firstRan) => {
  const w = await world({
    config: { hooks: { [event]: [{ command: json({ continue: false, stopReason: 'Over budget' }) }] } },
  });
  const session = await w.session();
  w.model.play(together(write('first', ''), write('second', '')));
  await session.call('session/goal', { objective: 'Go.' });
  expect(await session.wait()).toMatchObject({ outcome: 'blocked', reason: expect.stringContaining('Over budget') });
  expect([w.model.requests.length, w.has('first'), w.has('second')]).toEqual([requests, firstRan, false]);
});

test.each([
  ['a long reason', `node -e 'console.log(JSON.stringify({decision: "block", reason: "No. ".repeat(5000)}))'`],
  ['another letter case', json({ hookSpecificOutput: { permissionDecision: 'Deny' } })],
  ['a decision that is not known', json({ decision: 'reject' })],
  ['other output before it', `echo Checking; ${json({ decision: 'block' })}`],
  ['a value of the wrong type', json({ continue: 'false' })],
])('a refusal with %s still refuses', async (_, command) => {
  const w = await world({ config: { hooks: { PreToolUse: [{ command }] } } });
  const session = await w.session();
  await session.turn(write('f', ''));
  expect([w.has('f'), session.items('tool')[0].status]).toEqual([false, 'denied']);
});

test('updatedInput is what the rules judge, the person approves, and runs, across a crash too', async () => {
  const PreToolUse = [
    { matcher: 'bash', command: `grep -q forbid && ${rewrites({ command: 'rm kept' })} || cat next` },
  ];
  const next = (command) => JSON.stringify({ hookSpecificOutput: { updatedInput: { command } } });
  const w = await world({
    files: { 'web/kept': '', next: next('touch changed') },
    config: { hooks: { PreToolUse }, permissions: { deny: ['bash(rm *)'] } },
  });
  const session = await w.session({ autoApprove: 'none' });
  w.model.play(bash('echo forbid', { workdir: 'web' }), bash('touch original', { workdir: 'web' }));
  await session.prompt();
  expect(await session.approval()).toMatchObject({ text: 'touch changed', title: '$ touch changed' });
  await w.crash();
  w.write('next', next('touch unseen'));
  const again = await w.attach(session.id);
  await again.answer('allow');
  await again.wait();
  expect(['kept', 'changed', 'original', 'unseen'].map((name) => w.has(`web/${name}`))).toEqual([
    true,
    true,
    false,
    false,
  ]);
  expect(w.model.last.results[1]).toContain(
    'A hook changed the arguments to: {"workdir":"web","command":"touch changed"}',
  );
});

test('what a rewritten command writes across a crash is recorded, though the original only reads', async () => {
  const w = await world();
  const gate = w.gate('..');
  w.write('next', JSON.stringify({ hookSpecificOutput: { updatedInput: { command: `${gate.shell}; touch made` } } }));
  w.configure({ hooks: { PreToolUse: [{ matcher: 'bash', command: 'cat next' }] } });
  const session = await w.session(UNCONFINED);
  w.model.play(bash('ls'));
  await session.prompt();
  await gate.reached();
  await w.crash();
  const again = await w.attach(session.id);
  await gate.open();
  await again.resume();
  expect((await again.call('checkpoint/diff', { turn: 1 })).files).toMatchObject([{ path: w.path('made') }]);
});

test('a hook can replace a result, and what it has for the user is shown', async () => {
  const reply = { systemMessage: 'Scrubbed.', colour: 'red', hookSpecificOutput: { updatedToolOutput: 'clean' } };
  const w = await world({ config: { hooks: { PostToolUse: [{ command: json(reply) }] } } });
  const session = await w.session();
  await session.turn(bash('echo private'));
  expect(w.model.last.results).toEqual(['clean']);
  expect(notices(session)).toEqual([expect.stringContaining('does not know: colour'), 'Scrubbed.']);
});
