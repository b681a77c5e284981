import { expect, test } from 'vitest';
import { parseTerms } from './arguments.ts';

test.each([
  [
    'Fix it --verify "jest --max-workers 2" --max-rounds=3',
    { objective: 'Fix it', verify: 'jest --max-workers 2', maxRounds: 3 },
  ],
  ['Add a --max-count option and --verbose', { objective: 'Add a --max-count option and --verbose' }],
  ['"stop"', { objective: 'stop' }],
  ['Refactor', { objective: 'Refactor' }],
])('%s is a goal', (args, terms) => {
  expect(parseTerms(args)).toEqual(terms);
});

test.each([
  ['"Fix it" --check "npm test"', 'no flag --check'],
  ['Fix it --verfy npm test', 'Did you mean --verify?'],
  ['Fix it --max-round 3', 'Did you mean --max-rounds?'],
  ['stop', 'no action "stop"'],
  ['puase', 'no action "puase"'],
])('%s is refused', (args, message) => {
  expect(() => parseTerms(args)).toThrow(message);
});
