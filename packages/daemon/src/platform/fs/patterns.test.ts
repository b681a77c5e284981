import { expect, test } from 'vitest';
import { pathListMatcher } from './patterns.ts';

test.each([
  ['app/(shop)/**/*.tsx', 'app/(shop)/cart/page.tsx', 'app/shop/page.tsx'],
  ['app/\\(shop\\)/\\[id\\]/*', 'app/(shop)/[id]/a', 'app/(shop)/i/a'],
  ['app/(shop)/[post-id]/*.[jt]s', 'app/(shop)/[post-id]/a.ts', 'app/(shop)/[post-id]/a.cs'],
  ['**/[[...slug]]/*', 'app/[[...slug]]/a', 'app/slug/a'],
  ['app/@modal/(..)photo/**', 'app/@modal/(..)photo/a', 'app/@modal/abphoto/a'],
  ['[...slug].*', 'pages/[...slug].vue', 'pages/slug.vue'],
  ['{(a),(b)}/*', '(b)/x', 'b/x'],
  ['*(1).txt', 'copy (1).txt', 'copy.txt'],
  ['*.(ts|js)', 'a/b.js', 'a/b.md'],
  ['*.@(ts|js)', 'a/b.js', 'a/b.md'],
  ['!app/(shop)/**', 'app/a', 'app/(shop)/a'],
  ['*.{ts,tsx}, *.md,!*.test.*', 'a.tsx', 'a.test.ts'],
  ['[!a]*.ts', 'b.ts', 'a.ts'],
  ['a,b.txt', 'a,b.txt', 'c.txt'],
])('%s matches %s and not %s', (pattern, match, other) => {
  expect([match, other].map(pathListMatcher(pattern))).toEqual([true, false]);
});
