// A session's own loopback, and the ports that are forwarded from it.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { pageAt, portsOf, serve, userService } from './support/network.ts';
import { bash, call } from './support/scripted-model.ts';
import { sandboxedWorld } from './support/testing.ts';
import { eventually } from './support/world.ts';

const fetchOwn = (port) => bash(`curl -sS localhost:${port}`);
const refused = (port) =>
  pageAt(port).then(
    () => false,
    () => true,
  );

test('a job serves the next command and the user, across a crash, until it is killed', async (context) => {
  const w = await sandboxedWorld(context);
  const first = await w.session();
  await first.turn(serve(24173, 'the page'));
  const ports = await portsOf(first);
  const [{ port, hostPort }] = ports;
  expect([port, await pageAt(hostPort)]).toEqual([24173, 'the page']);
  expect((await first.results(fetchOwn(24173))).at(-1)).toBe('the page\n[exit code 0]');
  expect(w.model.last.prompt).toContain(`job-1 listens on port 24173. The user reaches it at localhost:${hostPort}.`);
  expect(await w.json('jobs')).toMatchObject([{ id: 'job-1', ports }]);
  expect((await w.tether('jobs')).stdout).toContain(`localhost:${hostPort}`);

  await w.crash();
  const session = await w.attach(first.id);
  expect((await session.results(fetchOwn(24173))).at(-1)).toBe('the page\n[exit code 0]');
  expect(await pageAt(hostPort)).toBe('the page');

  await session.results(call('job_kill', { job_id: 'job-1' }));
  expect(await w.json('jobs')).toMatchObject([{ status: 'killed', ports: [] }]);
  await eventually(() => refused(hostPort), 'the forwarded port to close');
  expect(session.items('approval')).toEqual([]);
});

test('two sessions use one port, and each reaches only its own server', async (context) => {
  const w = await sandboxedWorld(context);
  const [one, two, bystander] = [await w.session(), await w.session(), await w.session()];
  await one.turn(serve(23000, 'one'));
  const [{ hostPort: first }] = await portsOf(one);
  await two.turn(serve(23000, 'two', '0.0.0.0'));
  const [{ hostPort: second }] = await portsOf(two);
  expect([await pageAt(first), await pageAt(second)]).toEqual(['one', 'two']);
  expect((await two.results(fetchOwn(23000))).at(-1)).toBe('two\n[exit code 0]');
  expect((await bystander.results(fetchOwn(first))).at(-1)).toContain('[exit code 7]');
});

test("a job does not take a port of the user's, and is forwarded on loopback alone", async (context) => {
  const w = await sandboxedWorld(context);
  const service = await userService(w);
  const session = await w.session();
  await session.turn(serve(service.port, 'the job', '0.0.0.0'));
  const [{ hostPort }] = await portsOf(session);
  expect([await pageAt(hostPort), await pageAt(service.port)]).toEqual(['the job', expect.stringMatching(/^served/)]);
  const table = readFileSync('/proc/net/tcp', 'utf8');
  const hexPort = hostPort.toString(16).toUpperCase().padStart(4, '0');
  expect(table.match(new RegExp(`\\w+(?=:${hexPort} 0+:0+ 0A)`, 'g'))).toEqual(['0100007F']);
});

test("an allowed port leads to the user's service once the session's own server has let go of it", async (context) => {
  const w = await sandboxedWorld(context);
  const { port } = await userService(w);
  const session = await w.session();
  await session.turn(serve(port, 'the job'));
  await portsOf(session);
  w.configure({ permissions: { allow: [`host(localhost:${port})`] } });
  const fetchPage = bash(`curl -sS 127.0.0.1:${port}`);
  const results = await session.results(fetchPage, call('job_kill', { job_id: 'job-1' }), fetchPage);
  expect([results.at(-3), results.at(-1)]).toEqual(['the job\n[exit code 0]', expect.stringMatching(/^served/)]);
});

test("the user's services are out of reach, and the model is told how to ask for one", async (context) => {
  const w = await sandboxedWorld(context);
  const service = await userService(w);
  const session = await w.session();
  const [direct, unused, byName] = await session.results(
    bash(`curl -sS http://127.0.0.1:${service.port}/; echo done`),
    bash('curl -sS http://127.0.0.1:9/'),
    bash(`node -e "net.connect(80, '203.0.113.7')"`),
  );
  expect(direct).toContain(`Port ${service.port} is in use on the user's machine`);
  expect(direct).toContain(`host(localhost:${service.port})`);
  expect(unused).toMatch(/\[exit code 7\]$/);
  expect(byName).toContain('this program did not use it. If the task needs that, run it with escalate: "network"');
  expect([service.seen, session.items('approval')]).toEqual([[], []]);
});

test('a command cannot change its network, or reach what keeps it', async (context) => {
  const w = await sandboxedWorld(context);
  const holders = w.places.socket.replace(/\.sock$/, '.namespaces');
  const [capabilities, descriptors, folder, processes] = await w.results(
    bash('grep CapEff /proc/self/status'),
    bash('ls -l /proc/[0-9]*/fd/'),
    bash(`ls -A ${holders}`),
    bash('cat /proc/*/cmdline | tr "\\0" " " | grep -c "relay[.]process"'),
  );
  // Root keeps only the three capabilities for working on other users' files.
  expect(capabilities).toMatch(process.getuid() === 0 ? /\s0+b\n/ : /\s0+\n/);
  expect(descriptors).toContain('1 -> ');
  expect(descriptors).not.toContain(holders);
  expect(folder).toContain('No such file');
  expect(processes).toMatch(/^0\n/);
});

test('`tether sandbox` runs a command as the agent would, and says what was refused', async (context) => {
  const w = await sandboxedWorld(context, {
    config: { permissions: { deny: ['bash(rm *)'] } },
    files: { 'src/a': '' },
  });
  const service = await userService(w);
  const inSrc = await w.spawn(['sandbox', '--', 'sh', '-c', 'pwd; echo "$0"; exit 4', "it's $HOME"], {
    cwd: w.path('src'),
  }).done;
  expect(inSrc).toEqual({ code: 4, stdout: `${w.path('src')}\nit's $HOME\n`, stderr: '' });
  const local = await w.tether('sandbox', '--', `curl -s localhost:${service.port}`);
  expect(local).toMatchObject({ code: 7, stderr: expect.stringContaining("is in use on the user's machine") });
  const host = await w.tether('sandbox', '--', 'curl -s http://203.0.113.7/');
  expect(host.stderr).toMatch(/Connect to 203.0.113.7.*No connection to 203.0.113.7: it was denied/s);
  expect(await w.tether('sandbox', '--', 'rm', 'src/a')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('bash(rm *)'),
  });
  expect([w.has('src/a'), await w.json('ps')]).toEqual([true, []]);

  const session = await w.session();
  await session.turn(serve(23001, 'in the session'));
  await portsOf(session);
  expect((await w.tether('sandbox', '-s', session.id, '--', 'curl', '-s', 'localhost:23001')).stdout).toBe(
    'in the session',
  );
});
