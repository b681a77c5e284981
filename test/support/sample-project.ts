import { bash, edit, read, together } from './scripted-model.ts';

/** A small project with one failing test. */
export const SAMPLE_FILES = {
  'package.json': '{ "name": "cart", "type": "module", "scripts": { "test": "node --test" } }\n',
  'src/cart.js': `export function total(lines) {
  return lines.reduce((sum, line) => sum + line.cents, 0);
}
`,
  'test/cart.test.js': `import assert from 'node:assert/strict';
import test from 'node:test';
import { total } from '../src/cart.js';

test('the total counts quantities', () => {
  assert.equal(total([{ cents: 250, quantity: 2 }, { cents: 100, quantity: 1 }]), 600);
});
`,
};

export const SAMPLE_TASK = 'The tests fail. Fix the cause.';
export const SAMPLE_ANSWER = "Fixed: total() in src/cart.js:2 ignored each line's quantity. The tests pass.";

/** What a model would do about it. Its answer follows from the result of the last test run. */
export const SAMPLE_SCRIPT = [
  { text: 'I will run the tests first.', ...bash('npm test') },
  together(read('src/cart.js'), read('test/cart.test.js')),
  { text: 'The sum leaves out the quantity.', ...edit('src/cart.js', 'line.cents,', 'line.cents * line.quantity,') },
  bash('npm test'),
  ({ results }) => (results.at(-1).includes('[exit code 0]') ? SAMPLE_ANSWER : 'The tests still fail.'),
];
