import { expect, test } from 'vitest';
// This gives the client its source of random ids.
import 'vscode-jsonrpc/node';
import { ProtocolClient } from './client.ts';
import { VERSION } from './constants.ts';
import { TetherError } from './errors.ts';
import { PARAMS_UNKNOWN_TO } from './older-daemon.ts';
import { methods } from './schemas/index.ts';

/** A client of a daemon that has this version and no schedules. `received` lists the methods that reach it. */
function clientOf(version) {
  const received = [];
  const connection = {
    onRequest() {},
    onNotification() {},
    async sendRequest(method) {
      if (method === 'initialize') return { serverInfo: { name: 'tether', version } };
      if (method === 'schedule/list') throw new TetherError('METHOD_NOT_FOUND', 'There is no method schedule/list.');
      received.push(method);
      return {};
    },
  };
  const client = new ProtocolClient({
    async *attempts() {
      yield { connection, ended: new Promise(() => {}), close() {} };
    },
  });
  return { client, received };
}

test.each([
  ['session/create', { worktree: true }],
  ['session/configure', { recover: 'auto' }],
  ['session/approve', { decision: 'allow', edited: { original: 'rm -r a', text: 'rm -r a/b' } }],
])('%s with %j is not sent to a daemon that would ignore a part of it', async (method, params) => {
  const old = clientOf('0.1.0');
  await expect(old.client.request(method, params)).rejects.toThrow(/Tether 0\.1\.0.*tether daemon restart/);
  expect(old.received).toEqual([]);
  const current = clientOf(VERSION);
  await current.client.request(method, params);
  expect(current.received).toEqual([method]);
});

test('an older daemon is still asked for what it can do', async () => {
  const { client, received } = clientOf('0.1.0');
  await client.request('session/create', { worktree: false, recover: undefined, defaultRecover: 'auto' });
  expect(received).toEqual(['session/create']);
});

test("an unknown method is put down to the daemon's version only if that differs", async () => {
  await expect(clientOf('0.1.0').client.request('schedule/list', {})).rejects.toThrow('tether daemon restart');
  await expect(clientOf(VERSION).client.request('schedule/list', {})).rejects.toThrow('There is no method');
});

test('each listed param exists', () => {
  for (const [method, names] of Object.values(PARAMS_UNKNOWN_TO).flatMap(Object.entries))
    expect(Object.keys(methods[method].params.shape)).toEqual(expect.arrayContaining(names));
});
