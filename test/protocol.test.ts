import { View } from '@tether/protocol';
import { Item, methods, notifications } from '@tether/protocol/schemas';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { framed, HELLO, RawClient } from './support/raw-client.ts';
import { bash, read, together, write } from './support/scripted-model.ts';
import { expectGrowing, world } from './support/testing.ts';

test('each mistake gets a stable code and advice, and the connection goes on', async () => {
  const w = await world();
  await w.client();
  const raw = await RawClient.open(w.places.socket);
  const refusal = async (...args) => (await raw.request(...args)).error;
  expect(await refusal('session/list')).toMatchObject({
    data: { code: 'NOT_INITIALIZED' },
    message: expect.stringContaining('initialize'),
  });
  expect((await refusal('initialize', { ...HELLO, protocolVersion: 2 })).data.code).toBe(
    'UNSUPPORTED_PROTOCOL_VERSION',
  );
  await raw.request('initialize', { ...HELLO, fromTheFuture: true });
  expect((await refusal('session/snapshot', { sessionId: 'x' })).data.code).toBe('SESSION_NOT_FOUND');
  expect(await refusal('session/create', { mode: 'fly' })).toMatchObject({
    code: -32602,
    data: { code: 'INVALID_PARAMS' },
  });
  expect((await refusal('session/create', { cwd: '/' })).message).toContain('must be a folder in');
  expect((await refusal('constructor')).data.code).toBe('METHOD_NOT_FOUND');
  raw.output.write(framed('{"oops') + framed('[]'));
  for (const code of ['PARSE_ERROR', 'INVALID_REQUEST']) await raw.receive(({ error }) => error?.data.code === code);
  expect((await raw.request('session/list')).result).toEqual({ sessions: [] });
  raw.output.destroy();
});

test('a param in another spelling is refused, and any other unknown one is logged once', async () => {
  const w = await world();
  const session = await w.session();
  await session.turn(write('f', 'x'));
  await expect(session.call('checkpoint/rewind', { turn: 1, dry_run: true })).rejects.toThrow('it is spelt dryRun');
  expect(w.has('f')).toBe(true);
  for (const colour of ['red', 'blue']) await session.call('checkpoint/list', { colour });
  expect((await w.tether('daemon', 'logs')).stdout.match(/ignored the .*/g)).toEqual([
    'ignored the unknown param "colour" of checkpoint/list',
  ]);
});

test('a client that sends no environment gets a session that says what it waits for', async () => {
  const w = await world();
  const session = await w.session({}, { initialize: { env: undefined } });
  expect(await session.turn('ran')).toMatchObject({ outcome: 'interrupted', reason: expect.stringContaining('`env`') });
  expect((await w.tether('resume')).stdout).toBe('ran\n');
});

test('what the daemon sends fits the schemas, and what a later one may send parses', async () => {
  const w = await world();
  const session = await w.session({ autoApprove: 'none' });
  w.model.play({ reasoning: 'hm', text: 'so', ...write('f', 'x') });
  await session.prompt();
  await session.answer('allow');
  await session.wait();
  for (const event of session.events) expect(notifications['session/event'].parse(event)).toEqual(event);
  for (const name of ['session/snapshot', 'session/list', 'session/wait', 'daemon/status', 'job/list']) {
    const result = await session.call(name);
    expect(methods[name].result.parse(result)).toEqual(result);
  }
  expect(Item.safeParse({ id: 'x', order: 1, turn: 1, kind: 'hologram', status: 'shimmering', more: 1 }).success).toBe(
    true,
  );
});

test('sessions and items come in pages, and item/get has what a preview leaves out', async () => {
  const w = await world();
  const sessions = [await w.session(), await w.session(), await w.session()];
  const [session] = sessions;
  const first = await session.call('session/list', { limit: 2 });
  const second = await session.call('session/list', { limit: 2, cursor: first.cursor });
  expect([...first.sessions, ...second.sessions].map(({ sessionId }) => sessionId)).toEqual(
    sessions.map(({ id }) => id).reverse(),
  );
  expect(second.cursor).toBeUndefined();

  await session.turn(bash('seq 3000'), bash('true'), 'end');
  const paged = [];
  for (let page = { more: true }; page.more; paged.unshift(...page.items))
    page = await session.call('session/snapshot', { limit: 2, before: page.before });
  expect(paged).toEqual(session.view.ordered());
  expect((await session.call('session/snapshot', { limit: 2 })).enclosingTurn).toEqual(session.items('turn')[0]);
  const [long] = session.items('tool');
  expect(long.truncated).toBe(true);
  expect((await session.call('item/get', { itemId: long.id })).text).toBe(w.model.last.results[0]);
});

test('workspace/subscribe tells of sessions and of changed files', async () => {
  const w = await world();
  const watcher = await w.session();
  const news = [];
  watcher.client.on('workspace/event', (event) => news.push(event));
  await watcher.call('workspace/subscribe');
  const other = await w.session();
  await other.turn(write('f', 'x'));
  await watcher.until(() => news.some(({ sessions }) => sessions.some(({ outcome }) => outcome === 'completed')));
  await other.call('session/delete');
  await watcher.until(() => news.some(({ deleted }) => deleted.includes(other.id)));
  expect(news.flatMap(({ files }) => files)).toEqual([w.path('f')]);
});

const reply = fc.constantFrom(
  'words',
  { reasoning: 'thought', ...read('f') },
  together(read('f'), read('missing')),
  bash('echo out'),
  write('new', ''),
  { status: 500, body: {} },
  { sse: [], end: 'reset' },
);
const action = fc.constantFrom('prompt', 'prompt', 'steer', 'inject', 'cancel', 'step', 'step', 'step');
const scenario = [fc.array(reply, { minLength: 3, maxLength: 12 }), fc.array(action, { minLength: 4, maxLength: 16 })];

/** Takes the actions while the model plays the replies, and then has the session take all that is still queued. */
async function act(session, replies, actions, afterEach = async () => {}) {
  const sent = [];
  session.model.requests = [];
  session.model.play(...replies);
  for (const [index, name] of actions.entries()) {
    const { seq, state } = session.view;
    if (name === 'cancel') await session.call('session/cancel');
    else if (name === 'step') await session.until(() => state.status === 'idle' || session.view.seq > seq);
    else {
      sent.push(`${name} ${index}`);
      await session.call(`session/${name}`, { text: sent.at(-1) });
    }
    await afterEach();
  }
  do await session.wait({ inputId: await session.prompt('finish') });
  while (session.items('user').some(({ status }) => status === 'queued'));
  await session.wait();
  return sent;
}

test('from any point of disconnection, a snapshot and the later events equal a later snapshot', async () => {
  const w = await world({ files: { f: 'text' } });
  const property = fc.asyncProperty(...scenario, fc.integer({ min: 1, max: 20 }), async (replies, actions, limit) => {
    const session = await w.session();
    const snapshots = [];
    await act(session, replies, actions, async () => snapshots.push(await session.call('session/snapshot', { limit })));
    const final = await session.call('session/snapshot', { limit: 1000 });
    expect(session.events.map(({ seq }) => seq)).toEqual(Array.from({ length: final.seq }, (_, i) => i + 1));
    expect(session.view.ordered()).toEqual(final.items);
    for (const snapshot of snapshots) {
      const view = new View(snapshot);
      session.events = [];
      await session.call('session/subscribe', { afterSeq: snapshot.seq });
      await session.until(() => session.events.at(-1)?.seq === final.seq);
      for (const event of session.events) view.apply(event);
      expect(view.state).toEqual(final.state);
      expect(view.ordered()).toEqual(final.items.filter(({ id }) => view.items.has(id)));
    }
    w.detachAll();
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test('for any interleaving of input and cancels, each request is valid and extends the last', async () => {
  const w = await world({ files: { f: 'text' } });
  const property = fc.asyncProperty(...scenario, async (replies, actions) => {
    const sent = await act(await w.session(), replies, actions);
    expect(w.model.violations).toEqual([]);
    // Cancels may come so early that only the last prompt reaches the model.
    if (w.model.requests.length > 1) expectGrowing(w.model.requests);
    const said = w.model.last.messages.map(({ content }) => content).filter((text) => sent.includes(text));
    expect(said.toSorted()).toEqual(sent.toSorted());
    w.detachAll();
  });
  await fc.assert(property, { seed: 2, numRuns: 60 });
});
