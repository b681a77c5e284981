import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import {
  commitAll,
  FINDING,
  isChild,
  ORDERS_ANSWER,
  ORDERS_FILES,
  ORDERS_TASK,
  ordersStep,
  repliesIn,
} from './support/orders.ts';
import { expectGrowing, sandboxedWorld } from './support/testing.ts';

async function orders(context) {
  const w = await sandboxedWorld(context, { files: ORDERS_FILES });
  commitAll(w);
  w.model.otherwise = ordersStep;
  return w;
}

/** Each step of the user's is a new client, so none is attached for long. */
async function play(w) {
  const id = (await w.tether('run', '--detach', `/plan ${ORDERS_TASK}`)).stdout.trim();
  for (const reply of [['answer', '1'], ['approve']]) {
    await w.tether('wait', '--attention');
    expect((await w.tether(...reply)).code).toBe(0);
  }
  expect((await w.tether('wait')).code).toBe(0);
  return w.attach(id);
}

test('the orders scenario: plan, goal, reviewer and background tests, in one turn of 14 requests', async (context) => {
  const w = await orders(context);
  const session = await play(w);
  const parent = w.model.requests.filter((request) => !isChild(request));
  const child = w.model.requests.filter(isChild);
  expect([parent.length, child.length, session.view.state.turn]).toEqual([14, 3, 1]);
  expectGrowing(parent);
  expectGrowing(child);

  expect(parent[0].prompt).toMatch(/Money is kept in cents.*exports: The house rules/s);
  expect(parent[0].prompt).not.toMatch(/Quote every cell|listOrders/);
  expect(parent[1].results).toEqual([
    expect.stringContaining('Quote every cell'),
    expect.stringContaining('src/routes.js'),
  ]);
  expect(parent[2].results).toHaveLength(7);
  expect(parent[3].results.at(-1)).toContain('Refuse');
  expect(parent[4].results.at(-1)).toContain('approved');
  expect(child[0].prompt).toMatch(/Review toCsv.*Money is kept in cents.*exports: The house rules/s);
  expect(child[2].prompt).not.toMatch(/see it through|10,000 rows/);
  expect(child[2].results[1]).toContain('cents / 100]');

  expect(parent[8].results.at(-1)).toMatch(/completed with exit code 1.*12\.5/s);
  expect(parent[8].prompt).toContain(FINDING);
  expect(parent[11].results.at(-1)).toMatch(/completed with exit code 0.*pass 4/s);
  expect(parent[12].results.slice(-2)).toEqual([
    expect.stringContaining('[exit code 0]'),
    expect.stringContaining('revision 1'),
  ]);
  expect(parent[13].prompt.split(FINDING)).toHaveLength(2);
  expect(parent[13].results).not.toContain(child[2].results[1]);
  expect(session.items('user').map(({ source }) => source)).toEqual(['human', 'child']);

  expect(session.view.state).toMatchObject({
    goal: { revision: 2, phase: 'complete', roundsStarted: 0, maxRounds: 3 },
    todos: [{ status: 'completed' }, { status: 'completed' }],
    usage: { requests: 17 },
  });
  expect(session.items('assistant').at(-1).text).toBe(ORDERS_ANSWER);
  expect(w.git('diff', '--name-only')).toBe('src/format.js\nsrc/routes.js\ntest/routes.test.js\n');
  expect(execFileSync('npm', ['test'], { cwd: w.workspace, env: w.env, encoding: 'utf8' })).toContain('pass 4');
});

test('it ends with the same files when the daemon is restarted between every two requests', async (context) => {
  const [calm, w] = [await orders(context), await orders(context)];
  await play(calm);
  const met = new Set();
  let restarts = Promise.resolve();
  w.model.otherwise = async (request) => {
    const key = `${isChild(request)} ${repliesIn(request)}`;
    await restarts;
    if (!met.has(key)) restarts = restarts.then(() => w.tether('daemon', 'restart'));
    met.add(key);
    return ordersStep(request);
  };
  const session = await play(w);
  await restarts;
  expect((await w.tether('daemon', 'logs')).stdout.match(/handing over/g).length).toBeGreaterThanOrEqual(17);
  expect(w.git('diff')).toBe(calm.git('diff'));
  expect(session.items('job').map(({ exitCode }) => exitCode)).toEqual([1, 0]);
  expect(session.view.state.goal).toMatchObject({ revision: 2, phase: 'complete' });
  expectGrowing(w.model.requests.filter((request) => !isChild(request)));
});
