import { expect, test } from 'vitest';
import { globMatcher } from './path-globs.ts';

test.each([
  ['app/(auth)/**/*.tsx', 'app/(auth)/login/page.tsx', 'app/auth/page.tsx'],
  ['app/[user-id]/', 'app/[user-id]/page.tsx', 'app/user/page.tsx'],
  ['src/[!a]*.ts', 'src/b.ts', 'src/a.ts'],
])('the paths entry %s covers %s and not %s', (pattern, match, other) => {
  expect([`/w/${match}`, `/w/${other}`].map(globMatcher([pattern], '/w'))).toEqual([true, false]);
});
