// A protocol conversation: how it is recorded, and how a later version is held to it.
import { HELLO, RawClient } from '../support/raw-client.ts';
import { edit, read } from '../support/scripted-model.ts';

const FILES = { 'a.txt': 'one\n' };
const SCRIPT = [{ text: 'Looking.', reasoning: 'A file.', ...read('a.txt') }, edit('a.txt', 'one', '一'), 'Changed.'];
/** The values of these must stay. For any other field, only its presence and its type must. */
const FIXED =
  /^(kind|status|outcome|type|effect|delivery|source|turn|code|path|diff|protocolVersion|mode|autoApprove|sandbox)$/;

function open(w) {
  const { stdout, stdin } = w.spawn(['rpc', '--stdio']);
  return new RawClient(stdout, stdin);
}

export async function recordConversation(w) {
  const exchanges = [];
  const client = open(w);
  const ask = async (method, params = {}) => {
    const { result, error } = await client.request(method, params);
    exchanges.push({ method, params, result, error });
    return result;
  };
  for (const [name, text] of Object.entries(FILES)) w.write(name, text);
  w.model.play(...SCRIPT);
  await ask('session/list');
  await ask('initialize', HELLO);
  const { sessionId } = await ask('session/create', { title: 'Recorded', autoApprove: 'none', sandbox: 'off' });
  const session = (method, params) => ask(method, { sessionId, ...params });
  await session('session/subscribe', { afterSeq: 0 });
  await session('session/dequeue', await session('session/inject', { text: 'Never mind.' }));
  const { inputId } = await session('session/prompt', { text: 'Change it.', requestId: 'r1' });
  await session('session/wait', { until: 'attention' });
  const { items } = await session('session/snapshot');
  const approvalId = items.find(({ kind }) => kind === 'approval').id;
  for (const decision of ['allow', 'deny']) await session('session/approve', { approvalId, decision });
  await session('session/wait', { inputId });
  await session('session/snapshot');
  await session('item/get', { itemId: items.findLast(({ kind }) => kind === 'tool').id });
  for (const method of ['checkpoint/list', 'checkpoint/diff', 'session/cancel', 'session/resume'])
    await session(method);
  await session('session/export', { format: 'markdown' });
  await session('session/command', { line: '/title Renamed' });
  await session('session/configure', { mode: 'wild' });
  await ask('session/delete', { sessionId: (await session('session/fork')).sessionId });
  await session('checkpoint/rewind', { turn: 1 });
  await ask('session/list');
  await ask('session/snapshot', { sessionId: 'none' });
  await ask('daemon/status');
  const { params: event } = await client.receive(({ params }) =>
    params?.items?.some(({ kind }) => kind === 'approval'),
  );
  return { root: w.dir, files: FILES, script: SCRIPT, exchanges, event };
}

/** Sends the recorded requests, and returns how the answers fall short of the recorded ones. */
export async function replayConversation(w, recording) {
  const { files, script, exchanges, event } = JSON.parse(JSON.stringify(recording).replaceAll(recording.root, w.dir));
  const ids = new Map();
  function shortfalls(old, now, at, key) {
    if (/^id$|Id$/.test(key)) ids.set(old, now);
    if (typeof old !== typeof now || (FIXED.test(key) && old !== now))
      return [`${at} was ${JSON.stringify(old)}, and is ${JSON.stringify(now)}`];
    if (typeof old !== 'object' || old === null) return [];
    return Object.entries(old).flatMap(([name, value]) => shortfalls(value, now?.[name], `${at}.${name}`, name));
  }
  for (const [name, text] of Object.entries(files)) w.write(name, text);
  w.model.play(...script);
  const client = open(w);
  const found = [];
  for (const { method, params, ...answer } of exchanges) {
    const sent = Object.fromEntries(Object.entries(params).map(([name, value]) => [name, ids.get(value) ?? value]));
    found.push(...shortfalls(answer, await client.request(method, sent), method));
  }
  const { params } = await client.receive(({ params }) => params?.items?.some(({ kind }) => kind === 'approval'));
  // An event's type is for diagnosis, and may change with the storage.
  return [...found, ...shortfalls({ ...event, type: params.type }, params, 'session/event')];
}
