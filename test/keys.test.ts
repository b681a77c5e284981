import { expect, test } from 'vitest';
import { bash, call, write } from './support/scripted-model.ts';
import { expectGrowing, world } from './support/testing.ts';
import { eventually } from './support/world.ts';

const PLACEHOLDER = 'sk-no-key-required';
const README = `Set the key to "${PLACEHOLDER}". Logs show [key withheld].\n`;

async function filesHolding(w, text) {
  await w.tether('daemon', 'stop');
  return w.stored().flatMap(({ name, bytes }) => (bytes.includes(text) ? name : []));
}

test('a call that holds a key runs as it was sent, and the key reaches neither the store nor a prompt', async () => {
  const w = await world({ env: { TETHER_API_KEY: PLACEHOLDER } });
  const results = await w.results(write('README.md', README), bash(`grep -c ${PLACEHOLDER} README.md`));
  expect(w.read('README.md')).toBe(README);
  expect(results[1]).toMatch(/^1\n\[exit code 0\]\n\[It ran as you sent it/);
  expect(w.model.last.prompt).not.toContain(PLACEHOLDER);
  expectGrowing(w.model.requests);
  w.detachAll();
  expect((await filesHolding(w, PLACEHOLDER)).filter((name) => name.startsWith('log.db'))).toEqual([]);
});

test('such a call that waits for approval still runs as sent after a crash', async () => {
  const w = await world({ env: { TETHER_API_KEY: PLACEHOLDER } });
  const session = await w.session({ autoApprove: 'none' });
  w.model.play(write('README.md', README));
  await session.prompt();
  await session.approval();
  await w.crash();
  const again = await w.attach(session.id);
  await again.answer('allow');
  expect((await again.wait()).outcome).toBe('completed');
  expect(w.read('README.md')).toBe(README);
  expect(await filesHolding(w, PLACEHOLDER)).toEqual([]);
});

test("a header's value that is also a folder's name breaks neither commands nor rewind", async () => {
  const w = await world({ env: { TETHER_BASE_URL: '', TETHER_MODEL: 'work/m' } });
  w.configure({ providers: { work: { base_url: w.model.url, headers: { 'X-Project-Key': 'billing-service' } } } });
  const session = await w.session();
  await session.turn(bash('mkdir billing-service'), write('billing-service/a', 'x'));
  expect(w.read('billing-service/a')).toBe('x');
  await session.call('checkpoint/rewind', { turn: 1, code: true });
  expect(w.has('billing-service/a')).toBe(false);
});

test("a goal's check that holds a key is refused, since it would later run without the key", async () => {
  const w = await world({ env: { TETHER_API_KEY: PLACEHOLDER } });
  const session = await w.session();
  await session.turn(call('create_goal', { objective: 'Document it.', verify: `grep ${PLACEHOLDER} README.md` }));
  expect(w.model.last.results[0]).toContain('holds a key');
  expect(session.view.state.goal).toBeUndefined();
});

test.each([{}, { tty: true }])('a key that a job prints in two parts is withheld whole: %j', async (rest) => {
  const w = await world({ env: { TETHER_API_KEY: PLACEHOLDER }, files: { key: PLACEHOLDER } });
  const [session, printed, done] = [await w.session(), w.gate(), w.gate()];
  const command = `printf 'is '; head -c 12 key; ${printed.shell}; tail -c +13 key; ${done.shell}`;
  const output = call('job_output', { job_id: 'job-1' });
  const shown = (text) =>
    eventually(async () => (await session.call('job/output', { jobId: 'job-1' })).text.includes(text), text);
  await session.results(bash(command, { run_in_background: true, ...rest }));
  await shown('is');
  await printed.reached();
  await session.results(output);
  await printed.open();
  await shown('[key withheld]');
  expect((await session.results(output)).at(-1)).toContain('[key withheld]');
  expect(w.model.last.results.join()).not.toMatch(/sk-no-key|quired/);
  await session.call('job/kill', { jobId: 'job-1' });
});

test("a long output's start and end hold no part of a key", async () => {
  const w = await world({ env: { TETHER_API_KEY: PLACEHOLDER }, files: { keys: PLACEHOLDER.repeat(5000) } });
  const [start, , end] = (await w.results(bash('cat keys')))[0].replaceAll('[key withheld]', '').split('\n');
  expect([start, end]).toEqual(['', '']);
});

test('a store that has gathered a thousand fingerprints keeps only the latest', async () => {
  const w = await world();
  await w.tether('daemon', 'start');
  await w.tether('daemon', 'stop');
  w.database((db) => {
    const insert = db.prepare("INSERT INTO sets VALUES ('key fingerprints', ?)");
    db.transaction(() =>
      Array.from({ length: 1000 }, (_, index) => insert.run(JSON.stringify(['sk-', 40, `d${index}`]))),
    )();
  });
  await w.tether('run', 'Go.');
  await w.tether('daemon', 'stop');
  expect(
    w.database((db) => db.prepare("SELECT count(*) FROM sets WHERE name = 'key fingerprints'").pluck().get()),
  ).toBe(256);
});

test('a long line that read or grep clips holds no part of a key', async () => {
  const w = await world({ env: { TETHER_API_KEY: PLACEHOLDER }, files: { keys: `${PLACEHOLDER}, `.repeat(500) } });
  for (const result of await w.results(call('read', { file_path: 'keys' }), call('grep', { pattern: ', ' })))
    expect(result).toMatch(/\[key withheld\],? ?… \[line clipped/);
});
