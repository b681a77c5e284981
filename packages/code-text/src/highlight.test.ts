import { expect, test } from 'vitest';
import { highlight } from './highlight.ts';

test('code is coloured, unless it has a word so long that colouring would stall', () => {
  expect(highlight('int x;', 'java')[0]).toEqual({ text: 'int', kind: 'type' });
  const code = `int x = ${'ab12'.repeat(4000)};`;
  expect(highlight(code, 'java')).toEqual([{ text: code }]);
});
