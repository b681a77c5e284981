import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { bash, read, together, write } from './support/scripted-model.ts';
import { expectGrowing, world } from './support/testing.ts';
import { eventually, ROOT } from './support/world.ts';

const json = (value) => `echo '${JSON.stringify(value)}'`;
const decides = (permissionDecision) =>
  json({ hookSpecificOutput: { permissionDecision, permissionDecisionReason: 'Because.' } });

test('PreToolUse gets the call as JSON, and can block or ask but never loosen', async () => {
  const PreToolUse = [
    { matcher: 'Bash', command: 'cat > seen; echo "Use pnpm." >&2; exit 2' },
    { matcher: 'Edit|Write', command: decides('allow') },
    { matcher: 'read', command: decides('ask') },
  ];
  const w = await world({ config: { hooks: { PreToolUse }, permissions: { deny: ['write(f)'] } } });
  const session = await w.session();
  session.denyEverything();
  await session.turn(together(bash('touch $(ran)'), write('f', ''), read('g')));
  expect(w.model.last.results.slice(0, 2)).toEqual([
    expect.stringContaining('Use pnpm.'),
    expect.stringContaining('forbids'),
  ]);
  expect(session.items('approval')).toMatchObject([{ reason: 'Because.' }]);
  expect(JSON.parse(w.read('seen'))).toMatchObject({
    hook_event_name: 'PreToolUse',
    session_id: session.id,
    cwd: w.workspace,
    tool_name: 'bash',
    tool_input: { command: 'touch $(ran)' },
  });
});

test('SessionStart, UserPromptSubmit and PostToolUse speak to the model, and a refused prompt never reaches it', async () => {
  const hooks = {
    SessionStart: [{ command: 'echo x >> starts; echo "On call: ops"' }],
    UserPromptSubmit: [{ command: 'if grep -q password; then echo "No passwords." >&2; exit 2; fi; echo "Ticket 7"' }],
    PostToolUse: [{ matcher: 'write', command: 'grep -q "$CLAUDE_PROJECT_DIR/f" && echo "lint: bad" >&2; exit 2' }],
  };
  const w = await world({ config: { hooks } });
  expect(await w.tether('run', 'My password is x')).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('No passwords.'),
  });
  w.model.play(write('f', ''));
  await w.tether('run', '--continue', 'Write f.');
  await w.tether('run', '--continue', 'More.');
  expect(w.model.requests[0].prompt).toMatch(/Write f\..*Ticket 7.*On call: ops/s);
  expect(w.model.last.prompt).not.toContain('password');
  expect([w.model.last.results[0], w.read('starts')]).toEqual([expect.stringContaining('lint: bad'), 'x\n']);
  expectGrowing(w.model.requests);
});

test('Stop forces three more steps at most', async () => {
  const Stop = [{ command: `cat >> seen; echo >> seen; ${json({ decision: 'block', reason: 'Run the tests.' })}` }];
  const w = await world({ config: { hooks: { Stop } } });
  const session = await w.session();
  expect((await session.turn()).outcome).toBe('completed');
  expect(w.model.requests).toHaveLength(4);
  expect(w.model.last.messages.at(-1).content).toContain('Run the tests.');
  expect(
    w
      .read('seen')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).stop_hook_active),
  ).toEqual([false, true, true, true]);
});

test('a hook that fails or hangs blocks nothing and is reported, and a cancel ends one', async () => {
  const PreToolUse = [
    { matcher: 'write', command: 'echo broken >&2; exit 1' },
    { matcher: 'write', command: 'sleep 600', timeout: 0.2 },
    { matcher: 'read', command: 'touch hanging; sleep 600' },
  ];
  const w = await world({ config: { hooks: { PreToolUse } } });
  const session = await w.session();
  w.model.play(write('f', ''), read('f'));
  await session.prompt();
  await eventually(() => w.has('hanging'));
  await session.call('session/cancel');
  await session.wait();
  expect(session.items('notice').map(({ text }) => text)).toEqual([
    expect.stringContaining('broken'),
    expect.stringContaining('timeout'),
  ]);
  expect(session.items('tool').map(({ status }) => status)).toEqual(['completed', 'cancelled']);
});

test("the manual's desktop notification fires when a person is needed and when a turn ends unwatched", async () => {
  const manual = readFileSync(join(ROOT, 'docs/hooks.md'), 'utf8');
  const w = await world({ config: parse(/```toml\n(\[\[hooks\.Notification.*?)```/s.exec(manual)[1]) });
  w.program('notify-send', 'echo "$@" >> shown');
  await w.tether('run', 'Watched.');
  w.model.play(write('$(f)', ''), 'All done.');
  await w.tether('run', '--detach', '--auto-approve', 'none', 'Alone.');
  await eventually(() => w.has('shown'));
  await w.tether('approve');
  await eventually(() => w.read('shown').includes('All done.'));
  expect(w.read('shown')).toBe('-- Tether: Alone. Waiting for you: Write $(f)\n-- Tether: Alone. All done.\n');
});
