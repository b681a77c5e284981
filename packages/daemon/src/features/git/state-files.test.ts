import { expect, test } from 'vitest';
import { safeContent } from './state-files.ts';

test.each([
  ['rebase-merge/git-rebase-todo', 'pick 1 a\n  exec rm\nx\trm\n# exec\nbreak\n', 'pick 1 a\n# exec\nbreak\n'],
  ['rebase-merge/git-rebase-todo', '\rexec rm\nfuture 1\n', ''],
  ['rebase-merge/git-rebase-todo', 'update-ref refs/heads/a\nupdate-ref shallow\n', 'update-ref refs/heads/a\n'],
  ['rebase-merge/head-name', 'shallow\n', ''],
  ['rebase-merge/strategy', 'evil\n', ''],
  ['rebase-merge/refs-to-delete', 'refs/rewritten/onto\nrefs/heads/main\n', 'refs/rewritten/onto\n'],
  ['rebase-apply/apply-opt', " '-p1' '--directory=.git'\n", ''],
  ['rebase-apply/apply-opt', " '-C1' '--whitespace=fix'\n", " '-C1' '--whitespace=fix'\n"],
  ['sequencer/opts', '[options]\n\tstrategy = evil\n\tsignoff = true\n', '[options]\n\tsignoff = true\n'],
  ['BISECT_NAMES', " 'src'; evil\n", ''],
  // A file's bytes are given one for one, so these are the UTF-8 of a branch with a Chinese name.
  ['BISECT_START', '\xe4\xb8\xbb\n', '\xe4\xb8\xbb\n'],
  ['BISECT_START', '--orphan\n', ''],
  ['ORIG_HEAD', 'ref: refs/heads/main\n', ''],
  ['rebase-merge/unheard-of', 'x', undefined],
])('%s keeps only its safe lines: %j', (name, content, safe) => {
  expect(safeContent(name, content, '')).toBe(safe);
});

test("the exec lines of the user's own rebase stay", () => {
  const todo = safeContent('rebase-merge/git-rebase-todo', 'exec make\nexec evil\n', 'pick 1 a\nexec make\n');
  expect(todo).toBe('exec make\n');
});
