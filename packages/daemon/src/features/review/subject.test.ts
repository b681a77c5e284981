import { expect, test } from 'vitest';
import { taskFor } from './subject.ts';

test('the limit on the changes that are shown counts bytes', () => {
  const bytes = Buffer.from(`${'汉'.repeat(100)}\n`.repeat(300));
  const task = taskFor(
    ['/w/a', '/w/b'].map((path) => ({ path, after: { bytes, mode: 0o644 } })),
    '/w',
  );
  expect(task.split('\n').at(-1)).toBe('These changed too, but did not fit. Read them yourself: b');
});
