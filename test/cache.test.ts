import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bash, call, chunk, DONE, edit, isSummary, read } from './support/scripted-model.ts';
import { held, world } from './support/testing.ts';

/** Lets a test move the daemon's clock. */
function movableClock(w) {
  const [script, offset] = [join(w.dir, 'clock.cjs'), join(w.dir, 'offset')];
  writeFileSync(
    script,
    `const now = Date.now; Date.now = () => now() + Number(require('fs').readFileSync('${offset}'));`,
  );
  w.env.TETHER_NODE_OPTIONS = `--require ${script}`;
  let minutes = 0;
  const move = (by) => {
    minutes += by;
    writeFileSync(offset, String(minutes * 60_000));
  };
  move(0);
  return move;
}

test('the time is told at most every ten minutes', async () => {
  const w = await world();
  const move = movableClock(w);
  const session = await w.session();
  const told = [];
  for (const minutes of [0, 9, 2, 1]) {
    move(minutes);
    await session.turn();
    told.push(w.model.last.prompt.split('source=\\"time').length - 1);
  }
  expect(told).toEqual([1, 1, 2, 2]);
});

test('whatever happens, a request extends the last unless the log says why, and is rebuilt byte for byte', async () => {
  const w = await world({ files: { f: 'text\n'.repeat(400) } });
  const moveClock = movableClock(w);
  let unique = 0;
  const inMidRequest = async (session, outcome, interrupt) => {
    w.model.play(read('f'), held('never'), 'resumed');
    const count = w.model.requests.length;
    await session.prompt();
    await w.model.request(count + 2);
    await interrupt();
    expect((await session.wait()).outcome).toBe(outcome);
  };
  const moves = {
    turn: (session) => session.turn({ reasoning: '嗯', ...read('f') }, bash('echo x >> f')),
    remember: (session) => session.turn(call('memory', { action: 'save', text: `Go with fact ${unique++}` })),
    plan: (session) => session.slash('/plan'),
    build: (session) => session.slash('/plan off'),
    sandbox: (session) => session.slash(`/permissions sandbox ${unique++ % 2 ? 'off' : 'workspace-write'}`),
    effort: (session) => session.slash(`/effort ${unique++ % 2 ? 'low' : 'high'}`),
    model: (session) => session.slash(`/model ${unique++ % 2 ? 'deepseek-other' : 'generic'}`),
    compact: (session) => session.slash('/compact'),
    reload: (session) => w.configure({ tools: { session_search: unique++ % 2 === 0 } }) ?? session.slash('/reload'),
    instructions: () => w.write('AGENTS.md', `Rule ${unique++}.`),
    skill: () => w.write(`.tether/skills/s${unique++}/SKILL.md`, 'Do it.'),
    clock: () => moveClock(45),
    cancel: (session) => inMidRequest(session, 'cancelled', () => session.call('session/cancel')),
    restart: (session) => inMidRequest(session, 'completed', () => w.tether('daemon', 'restart')),
    crash: (session) => inMidRequest(session, 'interrupted', () => w.crash({ detach: false })),
  };
  const explained = new Set();
  const property = fc.asyncProperty(
    fc.array(fc.constantFrom(...Object.keys(moves)), { minLength: 12, maxLength: 16 }),
    async (names) => {
      const session = await w.session();
      w.model.requests = [];
      for (const name of names) {
        await moves[name](session);
        await session.turn();
      }
      const { events } = await session.call('debug/log', { limit: 1000 });
      const ledger = await session.call('session/cache');
      expect(ledger.requests).toHaveLength(w.model.requests.length);
      for (const [index, { raw, prompt }] of w.model.requests.entries()) {
        const { body, seq } = await session.call('debug/request', { request: index + 1 });
        expect(Buffer.from(body).equals(raw)).toBe(true);
        if (index === 0 || prompt.startsWith(w.model.requests[index - 1].prompt)) continue;
        const since = events.slice(ledger.requests[index - 1].seq, seq);
        const before = events.findLast((event) => event.type === 'model/selected' && event.seq < since[0].seq);
        const reason = since.find(
          ({ type, data }) =>
            ['context/compacted', 'prefix/set'].includes(type) ||
            (type === 'model/selected' && data.label !== before.data.label),
        );
        expect(reason, `request ${index + 1} has a reason`).toBeDefined();
        explained.add(reason.type);
      }
      expect(ledger.requests.filter(({ miss }) => miss?.avoidable)).toEqual([]);
      w.detachAll();
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 8, endOnFailure: true });
  expect(explained.size).toBe(3);
});

test('a session of 500 steps hits a whole-request cache 99% of the time, with no avoidable miss', async () => {
  const files = { 'AGENTS.md': 'Use tabs.', 'count.js': 'export const count = 0;\n'.concat('// filler\n'.repeat(40)) };
  const w = await world({ files, env: { TETHER_CONTEXT_WINDOW: '1000000' } });
  w.model.keepRequests = false;
  const served = { input: 0, cached: 0 };
  w.model.on('answered', ({ tokens, cached }) =>
    Object.assign(served, { input: served.input + tokens, cached: served.cached + cached }),
  );
  const session = await w.session();
  for (let n = 0; n < 100; n++) {
    if (n % 25 === 24) await w.tether('daemon', 'restart');
    const change = { reasoning: 'One more.', ...edit('count.js', `= ${n};`, `= ${n + 1};`) };
    await session.turn(
      call('grep', { pattern: 'count' }),
      read('count.js'),
      change,
      bash('head -1 count.js'),
      `It is ${n + 1}.`,
    );
  }
  const ledger = await w.json('cache');
  expect([ledger.requests.length, w.read('count.js').slice(0, 25)]).toEqual([500, 'export const count = 100;']);
  expect(served.cached / served.input).toBeGreaterThanOrEqual(0.99);
  expect(ledger.hitRate).toBe(served.cached / served.input);
  expect(ledger.requests.flatMap(({ miss }) => miss ?? [])).toEqual([{ reason: 'first request', avoidable: false }]);
});

test('tether cache prices what it can, and explains each miss', async () => {
  const w = await world({ config: { prices: { priced: { currency: 'EUR', cached: 1, input: 10, output: 100 } } } });
  const used = (prompt_tokens, cached_tokens) => ({
    sse: [
      chunk({ content: 'ok' }, 'stop'),
      { choices: [], usage: { prompt_tokens, completion_tokens: 1000, prompt_tokens_details: { cached_tokens } } },
      DONE,
    ],
  });
  const session = await w.session({ model: 'other' });
  await session.turn(used(4000, 0));
  expect((await w.tether('cache')).stdout).toMatch(/Cost +unknown/);
  await session.slash('/model priced');
  for (const step of [used(5000, 0), used(6000, 5000), used(7000, 0)]) await session.turn(step);
  expect((await w.tether('cache')).stdout).toBe(`Hit rate  22.7%
Tokens    22,000 in (5,000 cached), 4,000 out, in 4 requests
Cost      0.4350 EUR, and unknown for 1 request
Saved     0.0450 EUR, and unknown for 1 request
Last 4    ▁▁▇▁
Misses:
  request 1, turn 1: first request
  request 2, turn 2: model switch
  request 4, turn 4: the prefix was intact, but the service had not kept it
`);
  expect(w.model.requests.some(isSummary)).toBe(false);
});

test("the ledger does not take what a side question used for the session's latest request", async () => {
  const w = await world();
  const session = await w.session();
  await session.turn();
  const ledger = await session.call('session/cache');
  await session.slash('/btw Why?');
  expect(await session.call('session/cache')).toEqual(ledger);
});
