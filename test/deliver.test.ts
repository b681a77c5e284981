import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, write } from './support/scripted-model.ts';
import { held, needs, succeeds, world } from './support/testing.ts';
import { BIN, eventually } from './support/world.ts';

const FORWARDING = { config: { agents: { forward_approvals: true } } };
const isChild = ({ messages }) => messages.some(({ content }) => content === 'task a');
const startChild = (rest = {}) => call('subagent', { name: 'a', prompt: 'task a', ...rest });

function cast(w, root, child = []) {
  w.model.otherwise = (request) => {
    const step = (isChild(request) ? child : root).shift() ?? 'done';
    return typeof step === 'function' ? step() : step;
  };
}

/** Has the store refuse the matching events, which stops a write just where a crash could. Returns the way to stop that. */
function refuse(w, condition) {
  w.expectFaults = true;
  w.database((db) =>
    db.exec(
      `CREATE TRIGGER refuse BEFORE INSERT ON events WHEN ${condition} BEGIN SELECT RAISE(ABORT, 'refused'); END`,
    ),
  );
  return () => w.database((db) => db.exec('DROP TRIGGER refuse'));
}

const stored = (w, type) =>
  w.database((db) => db.prepare('SELECT data FROM events WHERE type = ?').pluck().all(type).map(JSON.parse));

async function childOf(w, root) {
  return w.attach((await root.until(() => root.items('child')[0])).sessionId);
}

test("a child's approval is stored with the root's copy or not at all, and is there after a restart", async () => {
  const w = await world(FORWARDING);
  cast(w, [startChild()], [write('f', 'x')]);
  const root = await w.session({ autoApprove: 'none', sandbox: 'off' });
  const allow = refuse(w, "NEW.type = 'approval/forwarded'");
  await root.prompt();
  const child = await childOf(w, root);
  await child.wait({ until: 'attention' });
  expect([stored(w, 'approval/asked'), child.items('approval')]).toEqual([[], []]);
  expect(child.events.map(({ seq }) => seq)).toEqual(child.events.map((_, index) => index + 1));

  await root.wait();
  allow();
  cast(w, [call('send_message', { name: 'a', message: 'Again.' })], [write('f', 'x')]);
  await root.prompt();
  await root.approval();
  await w.crash();
  const again = await w.attach(root.id);
  await again.answer('allow');
  await again.wait();
  expect(w.read('f')).toBe('x');
});

test('an answer that cannot reach the root leaves the approval pending, with nothing remembered', async () => {
  const w = await world(FORWARDING);
  cast(w, [startChild()], [write('f', 'x')]);
  const root = await w.session({ autoApprove: 'none', sandbox: 'off' });
  await root.prompt();
  await root.approval();
  const allow = refuse(w, "NEW.type = 'approval/forwarded'");
  await expect(root.answer('allow', { remember: 'session' })).rejects.toThrow('refused');
  expect([stored(w, 'approval/answered'), stored(w, 'grant/changed')]).toEqual([[], []]);
  allow();
  await root.answer('allow');
  await root.wait();
  expect(w.read('f')).toBe('x');
});

test('an approval that an earlier version failed to forward is shown at the root', async () => {
  const w = await world(FORWARDING);
  const [child, rootSteps] = [[], [startChild()]];
  cast(w, rootSteps, child);
  const root = await w.session({ autoApprove: 'none', sandbox: 'off' });
  await root.prompt();
  await root.wait();
  const before = root.view.state;
  child.push(write('f', 'x'));
  await (await childOf(w, root)).prompt();
  const { id } = await root.approval();
  await w.crash();
  const { seq } = root.events.find(({ type }) => type === 'approval/forwarded');
  w.database((db) => {
    const key = db.prepare('SELECT key FROM sessions WHERE id = ?').pluck().get(root.id);
    db.prepare('DELETE FROM events WHERE session = ? AND seq >= ?').run(key, seq);
    db.prepare('DELETE FROM items WHERE session = ? AND id = ?').run(key, id);
    db.prepare('UPDATE sessions SET seq = ?, state = ? WHERE key = ?').run(seq - 1, JSON.stringify(before), key);
  });
  const again = await w.attach(root.id);
  expect(again.items('approval')).toMatchObject([{ id, status: 'pending' }]);
  await again.answer('allow');
  await again.wait();
  expect(w.read('f')).toBe('x');
});

test.each([
  ['its conversation', "NEW.type = 'session/forked'"],
  ['its task', "NEW.type = 'input/queued' AND NEW.data ->> 'source' = 'parent'"],
  ["its parent's record of it", "NEW.type = 'child/changed'"],
])('a forked child is not stored without %s', async (_, condition) => {
  const w = await world();
  const root = await w.session({ sandbox: 'off' });
  await root.turn('Remember this.');
  const allow = refuse(w, condition);
  await root.turn(startChild({ context: 'fork' }), 'It failed.');
  expect([stored(w, 'session/created').length, root.items('child')]).toEqual([1, []]);

  allow();
  cast(w, [startChild({ context: 'fork' })]);
  await root.prompt();
  await root.wait();
  expect(w.model.requests.find(isChild).prompt).toContain('Remember this.');
});

test('a fork is not stored without its conversation', async () => {
  const w = await world();
  const session = await w.session({ sandbox: 'off' });
  await session.turn('Hello.');
  refuse(w, "NEW.type = 'session/forked'");
  await expect(session.call('session/fork')).rejects.toThrow('refused');
  expect(stored(w, 'session/created')).toHaveLength(1);
});

test("a child's reply is not stored without what it cost its parent", async () => {
  const w = await world();
  cast(w, [startChild()], ['Expensive.']);
  const root = await w.session({ sandbox: 'off' });
  refuse(w, "NEW.type = 'usage/added'");
  await root.prompt();
  await root.wait();
  expect(root.items('child')).toMatchObject([{ status: 'error' }]);
  expect(stored(w, 'step/replied').map(({ text }) => text)).not.toContain('Expensive.');
});

test("a child's answer is stored with its status or not at all, and comes once after a restart", async () => {
  const w = await world();
  cast(w, [startChild()], ['The answer.']);
  const root = await w.session({ sandbox: 'off' });
  const allow = refuse(w, "NEW.type = 'child/changed' AND NEW.data ->> 'status' = 'completed'");
  await root.wait({ inputId: await root.prompt() });
  await eventually(async () => (await w.tether('daemon', 'logs')).stdout.includes('refused'));
  const answers = () => stored(w, 'input/queued').filter(({ source }) => source === 'child');
  expect(answers()).toEqual([]);
  await w.crash();
  allow();
  const again = await w.attach(root.id);
  await again.until(() => again.items('child')[0].status === 'completed');
  expect(answers()).toMatchObject([{ text: expect.stringContaining('The answer.') }]);
});

test("a child's answer that a full disk kept out reaches the parent once there is room", async (context) => {
  const w = await world();
  const small = join(w.env.TETHER_HOME, 'workspaces');
  mkdirSync(small);
  const mounted = ['--dev-bind', '/', '/', '--size', '8000000', '--tmpfs', small];
  needs(context, succeeds('bwrap', [...mounted, 'true']), 'bubblewrap, for a small file system');
  const shell = spawn('bwrap', [...mounted, 'sh'], { cwd: w.workspace, env: w.env });
  w.closers.push(() => shell.stdin.end());
  const inside = (command) => {
    shell.stdin.write(`{ ${command}; } >/dev/null 2>&1; echo\n`);
    return once(shell.stdout, 'data');
  };
  await inside(`'${process.execPath}' '${BIN}' daemon start`);
  const answer = held('The answer.');
  cast(w, [startChild()], [answer]);
  const root = await w.session({ sandbox: 'off' });
  await root.wait({ inputId: await root.prompt() });
  const child = await childOf(w, root);
  await inside(`cat /dev/zero > '${small}/filler'`);
  answer.release();
  expect((await child.wait()).text).toBe('The answer.');
  expect(await root.wait({ timeoutMs: 0 })).toMatchObject({ outcome: 'timeout' });
  expect(root.items('user').map(({ source }) => source)).toEqual(['human']);

  await inside(`rm '${small}/filler'`);
  expect((await root.wait({ timeoutMs: 15_000 })).outcome).toBe('completed');
  expect(w.model.last.prompt.match(/a has finished/g)).toHaveLength(1);
});

test('a message is not stored unless the parent knows that its child is at work again', async () => {
  const w = await world();
  cast(w, [startChild()]);
  const root = await w.session({ sandbox: 'off' });
  await root.prompt();
  await root.wait();
  refuse(w, "NEW.type = 'child/changed'");
  await root.turn(call('send_message', { name: 'a', message: 'More.' }));
  expect(root.items('tool').at(-1).status).toBe('failed');
  expect(stored(w, 'input/queued').map(({ text }) => text)).not.toContain('More.');
});

test('a grant for the workspace is stored with its answer or not at all', async () => {
  const w = await world();
  const session = await w.session({ autoApprove: 'none', sandbox: 'off' });
  const grants = () => w.database((db) => db.prepare("SELECT value FROM sets WHERE value GLOB 'bash*'").pluck().all());
  w.model.play(bash('touch f'));
  await session.prompt();
  await session.approval();
  const allow = refuse(w, "NEW.type = 'approval/answered'");
  await expect(session.answer('allow', { remember: 'workspace' })).rejects.toThrow('refused');
  expect(grants()).toEqual([]);
  allow();
  await session.answer('allow', { remember: 'workspace' });
  await session.wait();
  expect(grants()).toHaveLength(1);
});

test("a user's command does not run unless its job is stored, and one that cannot start ends its job", async () => {
  const w = await world({ files: { 'sub/f': '' } });
  const session = await w.session({ cwd: w.path('sub') });
  const allow = refuse(w, "NEW.type = 'job/started'");
  await expect(session.slash('!echo first >> ../ran')).rejects.toThrow('refused');
  allow();
  await session.slash('!echo second >> ../ran');
  expect(w.read('ran')).toBe('second\n');
  rmSync(w.path('sub'), { recursive: true });
  await expect(session.slash('!true')).rejects.toThrow();
  expect(stored(w, 'job/ended').map(({ status }) => status)).toEqual(['completed', 'failed']);
});
