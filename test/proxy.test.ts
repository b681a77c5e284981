// The proxy through which sandboxed commands reach other hosts. The "internet" is the user's own proxy, on loopback.
import { expect, test } from 'vitest';
import { startDaemonWithHosts, upstreamProxy, userService } from './support/network.ts';
import { bash, call } from './support/scripted-model.ts';
import { sandboxedWorld } from './support/testing.ts';

const PUBLIC = '203.0.113.7';
const HOSTS = {
  'a.example.com': PUBLIC,
  'b.example.com': PUBLIC,
  'other.test': PUBLIC,
  'inside.example.com': '127.0.0.1',
};

const get = (url, options = '') => bash(`curl -sS ${options} ${url}`);
const questionsOf = (session) => session.items('approval').map(({ title }) => title);

async function proxiedWorld(context, config = {}) {
  const w = await sandboxedWorld(context, { config });
  const upstream = await upstreamProxy(w);
  Object.assign(w.env, { http_proxy: upstream.url, https_proxy: upstream.url, no_proxy: 'inside.example.com' });
  startDaemonWithHosts(w, HOSTS);
  return { w, upstream };
}

test('a command waits while its host is asked about, once, and "always" is remembered', async (context) => {
  const { w, upstream } = await proxiedWorld(context);
  const session = await w.session();
  const command = 'curl -sS http://a.example.com/1 & curl -sS -p http://a.example.com/2; wait';
  const turn = session.results(bash(command), get('http://a.example.com/3'));
  expect(await session.approval()).toMatchObject({
    title: 'Connect to a.example.com',
    text: command,
    rules: ['host(a.example.com)'],
  });
  expect([upstream.seen, session.view.state.status]).toEqual([[], 'waiting']);
  await session.answer('allow');
  const [both, later] = await turn;
  expect(both).toContain('proxied http://a.example.com/1');
  expect(both).toContain('served GET a.example.com/2');
  expect([later, questionsOf(session).length]).toEqual(['proxied http://a.example.com/3\n[exit code 0]', 1]);

  const next = session.results(get('http://a.example.com/4'));
  await session.answer('allow', { remember: 'workspace' });
  await next;
  expect(await w.results(get('http://a.example.com/5'))).toEqual(['proxied http://a.example.com/5\n[exit code 0]']);
});

test('a denial fails the command at once, and gives the model the reply', async (context) => {
  const { w, upstream } = await proxiedWorld(context);
  const session = await w.session();
  const turn = session.results(
    bash('npm view left-pad --registry https://a.example.com | tail -1'),
    get('https://a.example.com'),
  );
  await session.answer('deny', { feedback: 'Use what is installed.' });
  const note = '[No connection to a.example.com: it was denied. The reply was: Use what is installed.]';
  expect(await turn).toEqual([expect.stringContaining(note), expect.stringContaining(note)]);
  expect([upstream.seen, questionsOf(session).length]).toEqual([[], 1]);
});

test('rules allow, ask and deny by host, however the host is spelt', async (context) => {
  const permissions = {
    allow: ['host(*.example.com)', 'host(other.test:8080)', 'network(wget *)'],
    ask: ['host(a.example.com:81)'],
    deny: ['host(b.example.com)', 'network(curl --insecure *)'],
  };
  const { w, upstream } = await proxiedWorld(context, { permissions });
  w.program('wget', 'exec curl -sS "$@"');
  const session = await w.session();
  session.denyEverything();
  const results = await session.results(
    get('http://a.example.com/', '-H "Host: b.example.com" -p'),
    get('http://other.test:8080/'),
    bash('wget http://other.test/by-command'),
    get('http://B.Example.com./'),
    bash('wget http://b.example.com/'),
    get('http://a.example.com/', '--insecure'),
    get('http://a.example.com:81/'),
    get('http://other.test/'),
  );
  expect(upstream.seen).toEqual([
    'CONNECT a.example.com:80',
    'GET http://other.test:8080/',
    'GET http://other.test/by-command',
  ]);
  expect(results.slice(3, 6).map((text) => /rule (.*?) forbids/.exec(text)?.[1])).toEqual([
    'host(b.example.com)',
    'host(b.example.com)',
    'network(curl --insecure *)',
  ]);
  expect(questionsOf(session)).toEqual(['Connect to a.example.com:81', 'Connect to other.test']);
});

test('a private address needs its own rule, judged after resolving', async (context) => {
  const { w, upstream } = await proxiedWorld(context, { permissions: { allow: ['host(*)', 'network'] } });
  const { port, seen } = await userService(w);
  const session = await w.session();
  session.denyEverything();
  const spellings = [
    '127.0.0.1',
    '0x7f.1',
    '2130706433',
    'localhost.',
    '[::ffff:127.0.0.1]',
    '0.0.0.0',
    'inside.example.com',
  ];
  const tunnel = (host) => `printf 'CONNECT ${host}:${port} HTTP/1.1\\r\\n\\r\\n' >&3; head -1 <&3`;
  const lines = spellings.map((host) => `(exec 3<>/dev/tcp/\${proxy/://}; ${tunnel(host)})`);
  const [statuses] = await session.results(bash(`proxy=\${http_proxy#*//}; ${lines.join('; ')}`));
  expect(statuses.match(/^HTTP\/1.1 403/gm)).toHaveLength(spellings.length);
  expect([seen, upstream.seen]).toEqual([[], []]);

  const asked = await w.session();
  const upload = `head -c 3000000 /dev/zero | curl -sS -T - -H 'Host: elsewhere' http://inside.example.com:${port}/up`;
  const turn = asked.results(bash(upload));
  expect(await asked.answer('allow')).toMatchObject({
    title: `Connect to 127.0.0.1:${port}, the address of inside.example.com`,
    rules: [`host(127.0.0.1:${port})`],
  });
  expect(await turn).toEqual([`served PUT inside.example.com:${port}/up 3000000 bytes\n[exit code 0]`]);
});

test("a registry on the user's loopback asks once, and a rule opens any other local port", async (context) => {
  const w = await sandboxedWorld(context);
  const [registry, database] = [await userService(w), await userService(w)];
  w.write('.npmrc', `registry=http://localhost:${registry.port}/\n`);
  w.configure({ permissions: { allow: [`host(localhost:${database.port})`] } });
  const session = await w.session();
  const turn = session.results(
    get(`localhost:${registry.port}/a`),
    get(`127.0.0.1:${registry.port}/b`),
    get(`127.0.0.1:${database.port}`),
  );
  await session.answer('allow');
  await turn;
  expect([registry.seen.length, database.seen.length]).toEqual([2, 1]);
  expect(questionsOf(session)).toEqual([`Connect to localhost:${registry.port}`]);
});

test('a question and its connection survive a crash, and the upstream proxy is still used', async (context) => {
  const w = await sandboxedWorld(context);
  const upstream = await upstreamProxy(w);
  w.env.http_proxy = upstream.url.replace('//', '//ada:p%40ss%@');
  const first = await w.session();
  const gate = w.gate();
  await first.turn(
    bash(`${gate.shell}; curl -sS http://${PUBLIC}/late; echo $http_proxy`, { run_in_background: true }),
  );
  await gate.reached();
  await w.crash();
  await gate.open();

  const second = await w.attach(first.id);
  const { id } = await second.approval();
  expect(second.view.state.status).toBe('waiting');
  await second.answer('allow');
  await second.until(() => second.view.items.get('job-1').status === 'completed');
  const { text } = await second.call('job/output', { jobId: 'job-1' });
  expect(text).toMatch(/^proxied http:\/\/203.0.113.7\/latehttp:\/\/127\.[\d.]+:\d+\n$/);
  expect(upstream.seen).toEqual([`GET http://${PUBLIC}/late Basic ${btoa('ada:p@ss%')}`]);
  expect(second.items('approval').map((each) => each.id)).toEqual([id]);
});

test('the result of a command that gave up waits for the answer, even across a crash', async (context) => {
  const { w } = await proxiedWorld(context);
  const first = await w.session();
  const gate = w.gate();
  w.model.play(
    bash(`curl -s http://${PUBLIC}/ & ${gate.shell}; kill $!; wait; exit 28`),
    get(`http://${PUBLIC}/again`),
  );
  await first.prompt();
  await first.approval();
  await gate.open();
  await w.crash();
  const session = await w.attach(first.id);
  await session.answer('allow');
  await session.wait();
  expect(w.model.last.results).toEqual([
    expect.stringMatching(/\[exit code 28\].*it is allowed. Run the command again.\]$/s),
    `proxied http://${PUBLIC}/again\n[exit code 0]`,
  ]);
});

test('a question is withdrawn when its job is killed or its turn is cancelled', async (context) => {
  const w = await sandboxedWorld(context);
  const session = await w.session();
  await session.turn(bash(`curl http://${PUBLIC}/`, { run_in_background: true }));
  await session.approval();
  await session.results(call('job_kill', { job_id: 'job-1' }));
  w.model.play(get(`http://${PUBLIC}/`));
  await session.prompt();
  await session.approval();
  await session.call('session/cancel');
  await session.wait();
  expect(session.items('approval').map(({ status }) => status)).toEqual(['cancelled', 'cancelled']);
  expect(session.view.state.status).toBe('idle');
});

test('a browser, plan mode and an unattended child raise no question', async (context) => {
  const { w, upstream } = await proxiedWorld(context, { permissions: { allow: ['host(a.example.com)'] } });
  const session = await w.session();
  expect(await session.results(get('http://other.test/', '-A Mozilla/5.0'))).toEqual([
    expect.stringContaining('a browser gets only'),
  ]);
  const planning = await w.session({ mode: 'plan' });
  expect(await planning.results(get('http://a.example.com/'))).toEqual([
    expect.stringContaining('plan mode changes nothing'),
  ]);
  const scripts = [
    [call('subagent', { name: 'helper', prompt: 'Child task.' }), call('wait_agent')],
    [get('http://other.test/')],
  ];
  const childResults = [];
  w.model.otherwise = ({ messages }) => {
    const isChild = messages.some(({ content }) => content === 'Child task.');
    if (isChild) childResults.push(...messages.filter(({ role }) => role === 'tool').map(({ content }) => content));
    return scripts[Number(isChild)].shift() ?? 'done';
  };
  await session.turn();
  expect(childResults).toEqual([expect.stringContaining('none can be asked')]);
  expect([upstream.seen, questionsOf(session), questionsOf(planning)]).toEqual([[], [], []]);
});

test('a deny rule for a host holds when the network is open', async (context) => {
  const { w, upstream } = await proxiedWorld(context, { permissions: { deny: ['host(b.example.com)'] } });
  const session = await w.session({ autoApprove: 'all' });
  const results = await session.results(
    get('http://a.example.com/'),
    get('http://b.example.com/'),
    call('web_fetch', { url: 'http://b.example.com/' }),
  );
  expect(results.map((text) => text.includes('host(b.example.com) forbids'))).toEqual([false, true, true]);
  expect(upstream.seen).toEqual(['GET http://a.example.com/']);
});
