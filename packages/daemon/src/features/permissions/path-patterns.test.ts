import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseRule } from '../../platform/config/rule.ts';
import { pathRules, pathsMatching } from './path-patterns.ts';

test.each([
  ['*/(auth)/*.ts', 'app/(auth)/page.ts'],
  ['*/key (1).txt', 'app/key (1).txt'],
  ['app/[id]/page.ts', 'app/[id]/page.ts'],
  ['app/[user-id]/*.ts', 'app/[user-id]/page.ts'],
  ['*/(shop)/[[...slug]]/*.ts', 'app/(shop)/[[...slug]]/page.ts'],
  ['app/\\[id\\]/*.ts', 'app/[id]/page.ts'],
  ['*/(auth)/*.[ch]', 'app/(auth)/a.c'],
  ['*/*.(pem|key)', 'app/a.key'],
  ['app/[!o]*.ts', 'app/page.ts'],
])('a rule for %s stops the file tools and commands at %s', async (pattern, name) => {
  const workspace = realpathSync(mkdtempSync(join(tmpdir(), 'tether-rules-')));
  onTestFinished(() => rmSync(workspace, { recursive: true }));
  const [path, other] = [join(workspace, name), join(workspace, 'app/other.ts')];
  mkdirSync(dirname(path), { recursive: true });
  for (const file of [path, other]) writeFileSync(file, '');
  const { signal } = new AbortController();
  const scope = { daemon: { places: { workspace } }, session: { state: { settings: {} } }, env: {}, signal };
  const rule = parseRule(`read(${pattern})`);
  expect([path, other].map(pathRules([rule], scope, true))).toEqual([rule, undefined]);
  expect(await pathsMatching([rule], scope)).toEqual([path]);
});
