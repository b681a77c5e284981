// The client lists these methods by hand because it must not load zod. These tests keep the lists true to the schemas.
import { expect, test } from 'vitest';
import { NEVER_RESENT, ProtocolClient, WITH_REQUEST_ID } from './client.ts';
import { methods } from './schemas/index.ts';

const namesWhere = (matches) =>
  Object.keys(methods)
    .filter((name) => matches(methods[name], name))
    .sort();

test('the client gives a requestId to exactly the methods that take one', () => {
  expect(WITH_REQUEST_ID.toSorted()).toEqual(namesWhere(({ params }) => 'requestId' in params.shape));
});

test('a method that only reads is always resent', () => {
  expect(NEVER_RESENT.filter((name) => methods[name].access === 'read')).toEqual([]);
});

test('a connection that is lost during a command is reported as that, and the command may have run', async () => {
  const sendRequest = async (method) => (method === 'initialize' ? {} : Promise.reject(new Error('closed')));
  const connection = { sendRequest, onNotification() {}, onRequest() {}, listen() {} };
  const client = new ProtocolClient({
    async *attempts() {
      yield { connection, ended: new Promise(() => {}), close() {} };
    },
  });
  await expect(client.request('session/command', { sessionId: 's', line: '/compact' })).rejects.toThrow(
    'The connection to the daemon was lost during the command, which may have run.',
  );
});
