import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { createMessageConnection, StreamMessageReader, StreamMessageWriter } from 'vscode-jsonrpc/node';
import { ProtocolClient } from './client.ts';
import { SessionFeed } from './session-feed.ts';

const item = (order, status = 'completed') => ({ id: `item-${order}`, kind: 'assistant', order, status });
const orders = (feed) => feed.view.ordered().map(({ order }) => order);
const over = (input, output) =>
  createMessageConnection(new StreamMessageReader(input), new StreamMessageWriter(output));

/** A daemon in memory, whose session `s` has one item for each event, and a client of it. */
function fakeDaemon(count) {
  const items = Array.from({ length: count }, (_, index) => item(index + 1));
  let server;
  let subscribed;
  const send = (each) => server.sendNotification('session/event', { sessionId: 's', seq: each.order, items: [each] });
  const methods = {
    initialize: () => ({}),
    'session/unsubscribe': () => ({}),
    'session/snapshot'({ before = Infinity, limit = 2 }) {
      const older = items.filter(({ order }) => order < before);
      const page = older.slice(-limit);
      return { seq: items.length, state: {}, items: page, before: older.length > limit ? page[0].order : undefined };
    },
    'session/subscribe'({ afterSeq }) {
      subscribed = true;
      const missed = items.slice(afterSeq);
      setImmediate(() => missed.forEach(send));
      return { seq: items.length };
    },
  };
  const daemon = {
    notify: (method, params) => server.sendNotification(method, params),
    add(status) {
      items.push(item(items.length + 1, status));
      if (subscribed) void send(items.at(-1));
    },
  };
  daemon.client = new ProtocolClient({
    async *attempts() {
      const [up, down] = [new PassThrough(), new PassThrough()];
      server = over(up, down);
      server.onRequest((method, params) => methods[method](params));
      const connection = over(down, up);
      for (const end of [server, connection]) end.listen();
      const ended = new Promise((resolve) => {
        daemon.disconnect = () => {
          subscribed = false;
          resolve();
        };
      });
      yield { connection, ended, close: daemon.disconnect };
    },
  });
  onTestFinished(() => daemon.client.close());
  return daemon;
}

test('events follow the snapshot once and in order, across a lost connection', async () => {
  const daemon = fakeDaemon(3);
  const feed = await SessionFeed.open(daemon.client, 's');
  const seen = [];
  daemon.add();
  await feed.caughtUp(await feed.subscribe({ onEvent: ({ seq }) => seen.push(seq) }));
  daemon.disconnect();
  daemon.add();
  daemon.add();
  await feed.caughtUp();
  expect([seen, orders(feed)]).toEqual([
    [4, 5, 6],
    [2, 3, 4, 5, 6],
  ]);
});

test("deltas reach the view, and another session's are ignored", async () => {
  const daemon = fakeDaemon(0);
  daemon.add('running');
  const feed = await SessionFeed.open(daemon.client, 's');
  await feed.subscribe({ deltas: true });
  for (const [offset, [sessionId, text]] of [
    ['s', 'a'],
    ['other', 'x'],
    ['s', 'b'],
  ].entries())
    await daemon.notify('session/delta', { sessionId, itemId: 'item-1', field: 'text', offset, text });
  await feed.caughtUp();
  expect(feed.view.items.get('item-1').text).toBe('ab');
});

test('older items come a page at a time, and come back after a trim', async () => {
  const feed = await SessionFeed.open(fakeDaemon(5).client, 's');
  await feed.loadOlder();
  expect([orders(feed), feed.before]).toEqual([[2, 3, 4, 5], 2]);
  const overtaken = feed.loadOlder();
  feed.trim(1);
  await overtaken;
  expect([orders(feed), feed.before]).toEqual([[5], 5]);
  await feed.loadAll();
  expect([orders(feed), feed.before]).toEqual([[1, 2, 3, 4, 5], undefined]);
});

test('the turn in which the loaded items start is in the view, after a trim too', () => {
  const inTurn = (turn, order, kind = 'assistant') => ({ ...item(order), turn, kind });
  const items = [inTurn(1, 5), inTurn(2, 6, 'turn'), inTurn(2, 7), inTurn(2, 8)];
  const feed = new SessionFeed(fakeDaemon(0).client, 's', { items, before: 5, enclosingTurn: inTurn(1, 1, 'turn') });
  expect(orders(feed)).toEqual([1, 5, 6, 7, 8]);
  feed.trim(1);
  expect([orders(feed), feed.before]).toEqual([[6, 8], 8]);
  feed.trim(0);
  expect(orders(feed)).toEqual([]);
});

test('with `openItemsOnly`, listeners see every item and the view keeps the open ones', async () => {
  const daemon = fakeDaemon(1);
  daemon.add('running');
  daemon.add();
  const feed = new SessionFeed(daemon.client, 's');
  const seen = [];
  await feed.caughtUp(await feed.subscribe({ openItemsOnly: true, onEvent: ({ seq }) => seen.push(seq) }));
  expect([seen, orders(feed)]).toEqual([[1, 2, 3], [2]]);
});

test('a task or a slow listener delays later events', async () => {
  const daemon = fakeDaemon(2);
  const feed = new SessionFeed(daemon.client, 's');
  const steps = [];
  const roundTrip = () => feed.request('session/snapshot', {});
  const onEvent = async ({ seq }) => {
    await roundTrip();
    steps.push([seq, feed.view.seq]);
  };
  await feed.inOrder(async () => {
    await feed.subscribe({ onEvent });
    await roundTrip();
    steps.push(['task', feed.view.seq]);
  });
  await feed.caughtUp(2);
  expect(steps).toEqual([
    ['task', 0],
    [1, 1],
    [2, 2],
  ]);
});

test('after `unsubscribe`, an event that is still on its way changes nothing', async () => {
  const daemon = fakeDaemon(1);
  const feed = await SessionFeed.open(daemon.client, 's');
  await feed.subscribe();
  daemon.add();
  await feed.unsubscribe();
  expect(orders(feed)).toEqual([1]);
});

test('a listener that throws closes the client with its error, which ends a wait', async () => {
  const { client } = fakeDaemon(1);
  const feed = new SessionFeed(client, 's');
  const error = new Error('Cannot draw.');
  await feed.subscribe({ onEvent: () => Promise.reject(error) });
  await feed.caughtUp(99);
  expect(await client.closed).toBe(error);
});
