import { expect, test } from 'vitest';
import { llamaServer } from './support/llama.ts';
import { world } from './support/testing.ts';

test('a real llama-server takes a turn with calls, then a second, and reports cached tokens', async (context) => {
  const w = await world({ env: { TETHER_BASE_URL: '', TETHER_MODEL: '' } });
  const { calling, talking } = await llamaServer(context, w, 65_536);
  w.configure({ providers: { calling, talking } });
  // The model's calls are noise, so it may only read.
  const session = await w.session({
    model: 'calling/tiny',
    sandbox: 'read-only',
    autoApprove: 'sandboxed',
    maxSteps: 2,
  });
  session.denyEverything();
  expect((await session.turn()).reason).toContain('limit of 2 steps');
  expect(session.items('tool').length).toBeGreaterThanOrEqual(2);
  const first = session.view.state.usage;

  await session.call('session/configure', { model: 'talking/tiny' });
  expect(['completed', 'limit']).toContain((await session.turn()).outcome);
  const { inputTokens, cachedTokens } = session.view.state.usage;
  expect((cachedTokens - first.cachedTokens) / (inputTokens - first.inputTokens)).toBeGreaterThan(0.8);
}, 240_000);
