import { LIMITS, MiB } from '@tether/protocol';
import { expect, test } from 'vitest';
import { framed, HELLO, RawClient } from './support/raw-client.ts';
import { bash } from './support/scripted-model.ts';
import { held, world } from './support/testing.ts';
import { eventually } from './support/waiting.ts';

const SMALL_HEAP = {
  env: { NODE_OPTIONS: '--max-old-space-size=256', TETHER_NODE_OPTIONS: '--max-old-space-size=256' },
};
const REFUSED = { data: { code: 'LIMIT_EXCEEDED' } };

async function rawClient(w) {
  const raw = await RawClient.open(w.places.socket);
  const { error } = await raw.request('initialize', HELLO);
  return Object.assign(raw, { error });
}

test('an oversized frame is refused from its header alone, and deep or crowded JSON unparsed', async () => {
  const w = await world(SMALL_HEAP);
  await w.client();
  const raw = await rawClient(w);
  raw.output.write(`Content-Length: ${LIMITS.frameBytes + 1}\r\n\r\n`);
  expect((await raw.receive(({ error }) => error)).error).toMatchObject(REFUSED);
  raw.output.write(Buffer.alloc(LIMITS.frameBytes + 1, 'x'));
  const nested = (depth) => `${'['.repeat(depth - 2)}${']'.repeat(depth - 2)}`;
  const send = (id, json) => {
    raw.output.write(framed(`{"jsonrpc":"2.0","id":${id},"method":"session/list","params":{"x":${json}}}`));
    return raw.receive((message) => message.id === id);
  };
  expect((await send(101, nested(64))).result).toBeDefined();
  expect((await send(102, nested(65))).error).toMatchObject(REFUSED);
  expect((await send(103, nested(10_000_000))).error).toMatchObject(REFUSED);
  expect((await send(104, `[${'{},'.repeat(10_000_000)}0]`)).error).toMatchObject(REFUSED);
  expect((await send(105, `"${'x'.repeat(LIMITS.frameBytes - 100)}"`)).result).toBeDefined();
  raw.output.destroy();
});

test('a prompt may have 8 MiB and no more', async () => {
  const w = await world(SMALL_HEAP);
  const session = await w.session();
  const text = 'x'.repeat(LIMITS.promptBytes);
  await expect(session.call('session/inject', { text: `${text}x` })).rejects.toMatchObject(REFUSED);
  await expect(session.prompt(text.repeat(5))).rejects.toMatchObject(REFUSED);
  expect((await w.spawn(['run', '-'], { input: `${text}x` }).done).stderr).toContain('over 8 MiB');
  const { inputId } = await session.call('session/inject', { text });
  expect((await session.call('item/get', { itemId: inputId })).text === text).toBe(true);
});

test('1,000 inputs may be queued, and all reach the model', async () => {
  const w = await world(SMALL_HEAP);
  const session = await w.session();
  const step = held('first');
  w.model.play(step);
  await session.prompt();
  await w.model.request(1);
  const steer = (_, index) => session.call('session/steer', { text: `steer ${index}` });
  await Promise.all(Array.from({ length: LIMITS.queuedInputs }, steer));
  await expect(steer(0, 'too many')).rejects.toMatchObject(REFUSED);
  step.release();
  await session.wait();
  expect(w.model.last.messages.filter(({ content }) => content.startsWith('steer '))).toHaveLength(1000);
});

test('connection 257 is told why it is refused', async () => {
  const w = await world(SMALL_HEAP);
  const first = await w.client();
  const others = await Promise.all(Array.from({ length: LIMITS.connections - 1 }, () => rawClient(w)));
  expect(others.filter(({ error }) => error)).toEqual([]);
  expect(await w.tether('ps')).toMatchObject({ code: 1, stderr: expect.stringContaining('256 clients already') });
  expect((await first.request('daemon/status', {})).clients).toBe(256);
  for (const raw of others) raw.output.destroy();
  await eventually(async () => (await first.request('daemon/status', {})).clients === 1);
});

test('with a client that never reads and a command that never stops printing, memory stays flat', async () => {
  const w = await world({
    env: { NODE_OPTIONS: '--max-old-space-size=96', TETHER_NODE_OPTIONS: '--max-old-space-size=96' },
    config: { commands: { max_output_mib: 64 } },
  });
  w.model.keepRequests = false;
  const [session, other] = [await w.session(), await w.session()];
  const stalled = await rawClient(w);
  await stalled.request('session/subscribe', { sessionId: session.id, afterSeq: 0, deltas: true });
  await stalled.request('workspace/subscribe');
  stalled.input.pause();
  await session.turn(bash('nice -n 19 yes', { run_in_background: true }));

  // Each round sends the stalled client 13 MB of events, and leaves the session as it was.
  const round = async () => {
    for (let count = 0; count < 800; count++) {
      const { inputId } = await session.call('session/inject', { text: 'x'.repeat(16_000) });
      await session.call('session/dequeue', { inputId });
      session.events.length = 0;
    }
    expect((await other.turn('served')).text).toBe('served');
    return (await session.call('daemon/status')).memoryBytes;
  };
  await round();
  const early = await round();
  for (let count = 0; count < 3; count++) await round();
  expect((await round()) - early).toBeLessThan(25 * MiB);

  stalled.input.resume();
  for (let seq = 1; seq <= session.view.seq; ) {
    const { method, params } = await stalled.receive(() => true);
    if (method === 'session/event' && params.seq !== seq++) throw new Error(`Event ${seq - 1} was skipped.`);
  }
  stalled.output.destroy();
});
