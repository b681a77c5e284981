// A long session is read in slices, between which the daemon handles other requests.
import { expect, test } from 'vitest';
import { fillSession } from './bench/measure.ts';
import { world } from './support/testing.ts';

/** A stored session of over 2,000 events, which no daemon has loaded. */
async function longSession() {
  const w = await world();
  const { id, view } = await fillSession(w, 1000);
  w.detachAll();
  await w.tether('daemon', 'stop');
  return { w, sessionId: id, seq: view.seq };
}

test('requests that arrive during a load keep their order, and all reach one session', async () => {
  const { w, sessionId, seq } = await longSession();
  const [one, two] = [await w.client(), await w.client()];
  const inject = (client, text) => client.request('session/inject', { sessionId, text });
  const [, , , snapshot] = await Promise.all([
    inject(one, 'first'),
    inject(two, 'other'),
    inject(one, 'second'),
    one.request('debug/log', { sessionId, afterSeq: seq }),
  ]);
  const textsIn = ({ events }) => events.flatMap(({ type, data }) => (type === 'input/queued' ? data.text : []));
  expect(textsIn(snapshot).filter((text) => text !== 'other')).toEqual(['first', 'second']);
  const log = await two.request('debug/log', { sessionId, afterSeq: seq });
  expect(textsIn(log).sort()).toEqual(['first', 'other', 'second']);
  expect(log.events.map((event) => event.seq)).toEqual(log.events.map((_, index) => seq + index + 1));
});

test('other requests are answered while a long session is forked', async () => {
  const w = await world();
  const { id: sessionId } = await fillSession(w, 1000);
  const client = await w.client();
  const fork = client.request('session/fork', { sessionId });
  expect(await Promise.race([fork, client.request('daemon/status', {})])).toHaveProperty('pid');
  expect(await fork).toHaveProperty('sessionId');
});

test('a session that is deleted during its load stays deleted', async () => {
  const { w, sessionId } = await longSession();
  const [one, two] = [await w.client(), await w.client()];
  await Promise.allSettled([one.request('session/wait', { sessionId }), two.request('session/delete', { sessionId })]);
  await expect(one.request('session/inject', { sessionId, text: 'late' })).rejects.toThrow('There is no session');
  expect((await one.request('daemon/status', {})).loadedSessions).toBe(0);
});

test('damage far into a long log is repaired once', async () => {
  const { w, sessionId, seq } = await longSession();
  w.database((db) => db.prepare("UPDATE events SET data = '{' WHERE seq = ?").run(seq - 1));
  const clients = [await w.client(), await w.client()];
  await Promise.all(clients.map((client) => client.request('session/inject', { sessionId, text: 'note' })));
  const { events } = await clients[0].request('debug/log', { sessionId, afterSeq: seq });
  expect(events.filter(({ type }) => type === 'log/damaged').map(({ data }) => data.from)).toEqual([seq - 1]);
});
