import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, published, ready, serveEverything } from './support/mcp.ts';
import { call, read } from './support/scripted-model.ts';
import { expectGrowing, world } from './support/testing.ts';
import { KEY, ROOT } from './support/world.ts';

const ODD = node(join(ROOT, 'test/support/odd-server.mjs'));
const odd = (name) => call(`mcp__odd__${name}`);
const offered = (w) =>
  w.model.last.body.tools.map((tool) => tool.function).filter(({ name }) => name.startsWith('mcp__'));
const notices = (session) =>
  session
    .items('notice')
    .map(({ text }) => text)
    .join('\n');

/** MCP tools run outside the sandbox, so by default each call would ask. */
const approving = (w) => w.session({ autoApprove: 'all' });

test('the published servers work over stdio, and their tools pass the gate', async () => {
  const files = { ...node(published('filesystem'), '.'), read_only: ['read_*'] };
  const w = await ready(
    await world({ files: { 'a.txt': '中文' }, config: { mcp: { all: node(published('everything')), files } } }),
  );
  const session = await w.session({ autoApprove: 'sandboxed' });
  const turn = session.turn(
    call('mcp__files__read_text_file', { path: w.path('a.txt') }),
    call('mcp__all__get-sum', { a: 2, b: 3 }),
    call('mcp__files__write_file', { path: w.path('refused'), content: 'x' }),
    call('mcp__files__write_file', { path: w.path('b.txt'), content: 'x' }),
    call('mcp__all__get-sum', { a: 'two' }),
  );
  expect(await session.answer('allow', { remember: 'session' })).toMatchObject({ rules: ['mcp__all__get-sum'] });
  await session.answer('deny');
  await session.answer('allow');
  await turn;
  expect(w.model.last.results).toEqual([
    '中文',
    expect.stringContaining('5'),
    expect.any(String),
    expect.stringContaining('b.txt'),
    expect.stringMatching(/invalid/i),
  ]);
  expect([w.has('refused'), w.has('b.txt')]).toEqual([false, true]);
  expect(await session.slash('/mcp')).toMatch(/all +ready +\d+ tools\nfiles +ready/);
  await session.call('checkpoint/rewind', { turn: 1 });
  expect(w.has('b.txt')).toBe(false);
});

test('the published server works over HTTP, also after it was restarted', async () => {
  const w = await world();
  const { port } = new URL(await w.closedUrl());
  const serve = () => serveEverything(w, 'streamableHttp', port);
  const stop = await serve();
  w.configure({ mcp: { web: { url: `http://127.0.0.1:${port}/mcp` } } });
  await ready(w);
  const echo = (message) => call('mcp__web__echo', { message });
  const results = await (await approving(w)).results(
    echo('one'),
    () => stop().then(() => echo('lost')),
    () => serve().then(() => echo('two')),
  );
  expect(results).toEqual(['Echo: one', expect.stringContaining('failed'), 'Echo: two']);
});

test.each([
  ['hang', /timed out/, true],
  ['freeze', /timed out/, false],
  ['die', /it exited/, false],
  ['flood', /over 10 MiB/, false],
  ['babble', /not MCP/, false],
])('a server that does %s costs one call', async (name, why, survives) => {
  const w = await ready(
    await world({ config: { mcp: { odd: { ...ODD, timeout_seconds: /timed/.test(why) ? 2 : 60 } } } }),
  );
  const [before, failure, after] = await (await approving(w)).results(odd('pid'), odd(name), odd('pid'));
  expect(failure).toMatch(why);
  expect(after).toMatch(/^\d+$/);
  expect(after === before).toBe(survives);
});

test('sessions share a server, and each keeps its list of tools until /reload', async () => {
  const w = await ready(await world({ config: { mcp: { odd: ODD } } }));
  const session = await approving(w);
  await session.turn(odd('pid'), odd('env'));
  const [pid, env] = w.model.last.results;
  expect(env).not.toMatch(new RegExp(`TETHER_API_KEY|${KEY}`));
  w.configure({ mcp: { odd: ODD, second: ODD } });
  await ready(w);
  await session.turn();
  expectGrowing(w.model.requests);
  await session.slash('/reload');
  await session.turn();
  expect(JSON.stringify(w.model.last.body.tools)).toContain('mcp__second__');
  expect(await (await approving(w)).results(odd('pid'))).toEqual([pid]);
});

test("two sessions whose servers have one name hear nothing of each other's tools", async () => {
  const w = await world();
  const bringing = (server) =>
    w.session({}, { env: { ...w.env, TETHER_MCP_SERVERS: JSON.stringify({ mcpServers: { odd: server } }) } });
  const first = await bringing(ODD);
  await first.turn();
  await (await bringing(node(join(ROOT, 'test/support/many-tools-server.mjs')))).turn();
  await first.turn();
  expect(w.model.last.prompt).toContain('mcp__odd__pid');
  expect(w.model.last.prompt).not.toContain('mcp__odd__operation_');
});

test('a server that never starts does not keep the turn from running', async () => {
  const w = await world({
    config: { mcp: { mute: node(...ODD.args, 'mute'), absent: { command: 'no-such-program' } } },
  });
  const session = await w.session();
  expect((await session.turn()).outcome).toBe('completed');
  expect(notices(session)).toMatch(/mute is slow to start.*absent: .*ENOENT/s);
  expect(await session.slash('/mcp')).toMatch(/mute +starting.*absent +failed/s);
});

test('illegal names and schemas are put right', async () => {
  const w = await ready(await world({ config: { mcp: { odd: ODD } } }));
  const session = await approving(w);
  await session.turn(() => call(offered(w).find(({ name }) => name.includes('odd_name')).name));
  expect(w.model.last.results).toEqual(['called odd.name/查询']);
  expect(offered(w)).toHaveLength(9);
  for (const { name, parameters } of offered(w))
    expect([name, parameters.type]).toEqual([expect.stringMatching(/^[\w-]{1,64}$/), 'object']);
  expect(notices(session)).toContain('a tool with no name is left out');
});

test.each(['mcpServers', 'servers'])(
  'a .mcp.json with %s counts once trusted, and a broken entry costs only itself',
  async (key) => {
    const good = JSON.stringify({ ...ODD, env: { A: `\${UNSET:-fallback}`, B: `\${GIVEN}` } });
    const text = `\ufeff{ // ours\r\n "${key}": { "odd": ${good},\r\n "broken": { "args": 5 }, }\r\n}`;
    const w = await world({ files: { '.mcp.json': text }, env: { GIVEN: 'given' } });
    expect(await (await w.session()).slash('/mcp')).toContain('tether trust');
    expect((await w.tether('trust')).stdout).toContain('odd-server.mjs');
    const session = await approving(await ready(w));
    await session.turn(odd('env'));
    expect(JSON.parse(w.model.last.results[0])).toMatchObject({ A: 'fallback', B: 'given' });
    expect(notices(session)).toContain('the server broken is left out');
  },
);

test('servers with like names stay apart, a number is sent exactly or not at all, and only credentials are withheld', async () => {
  const env = { GIT_AUTHOR_NAME: 'The Whole Team' };
  const mcp = { db__prod: { ...ODD, args: [...ODD.args, '${DB_TOKEN}'], env }, db: { ...ODD, read_only: ['*'] } };
  const w = await ready(
    await world({
      config: { mcp },
      env: { DB_TOKEN: 'tok-0123456789abcdef' },
      files: { f: 'The Whole Team tok-0123456789abcdef' },
    }),
  );
  const session = await w.session({ autoApprove: 'sandboxed' });
  session.denyEverything();
  await session.turn(
    () => call(offered(w).find(({ name }) => /prod.*pid/.test(name)).name),
    call('mcp__db__pid', '{"id":1234567890123456789}'),
    read('f'),
  );
  expect(w.model.last.results).toEqual([
    expect.stringContaining('denied'),
    expect.stringContaining('too large'),
    '1\tThe Whole Team [key withheld]',
  ]);
});

test('an HTTP server that refuses says why', async () => {
  const w = await world();
  const server = createServer((_, response) => response.writeHead(401).end('expired'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  w.closers.push(() => server.close().closeAllConnections());
  w.configure({ mcp: { web: { url: `http://127.0.0.1:${server.address().port}/` } } });
  expect(await (await (await ready(w)).session()).slash('/mcp')).toMatch(/failed.*401.*expired/);
});
