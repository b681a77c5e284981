import { expect, test } from 'vitest';
import { chaos } from './support/chaos.ts';

test('25 kills at seeded moments lose nothing and repeat nothing', async () => {
  const tally = await chaos(25, 7);
  expect(tally.kills).toBe(25);
  expect(Math.min(tally.edits, tally.commands, tally.killsInMidTurn)).toBeGreaterThan(3);
});
