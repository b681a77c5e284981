import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { TextDocument } from 'vscode-languageserver-textdocument';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { world } from './support/testing.ts';

/** An editor that does only what LSP asks: it opens clean files too, and reports a change after it has answered. */
async function opened(w, name, text) {
  const client = await w.client();
  const uri = pathToFileURL(w.path(name)).href;
  const document = TextDocument.create(uri, '', 1, text);
  const type = (contentChanges) => {
    TextDocument.update(document, contentChanges, document.version + 1);
    client.notify('textDocument/didChange', { textDocument: { uri, version: document.version }, contentChanges });
    return client.request('daemon/status', {});
  };
  client.onRequest = (method, { edit }) => {
    if (method === 'editor/diagnostics') return { items: editor.diagnostics };
    const [{ textDocument, edits }] = edit.documentChanges;
    if (textDocument.version !== document.version) return { applied: false };
    setTimeout(type, 1, [{ text: TextDocument.applyEdits(document, edits) }]);
    return { applied: true };
  };
  client.notify('textDocument/didOpen', { textDocument: { uri, version: 1, languageId: '', text } });
  await client.request('daemon/status', {});
  const editor = { client, uri, document, type, diagnostics: [] };
  return editor;
}

test('a buffer counts only while it is modified', async () => {
  const w = await world({ files: { f: '\ufeffone\r\n' } });
  const editor = await opened(w, 'f', 'one\n');
  const seen = async (...steps) => (await w.results(...steps, read('f'))).at(-1);
  expect(await seen(bash('sed -i s/one/two/ f'))).toBe('1\ttwo');
  const at = { line: 0, character: 3 };
  await editor.type([{ range: { start: at, end: at }, text: ' 😀' }]);
  expect(await seen()).toMatch(/^1\tone 😀\n.*unsaved/);
  await editor.type([{ text: 'one\n' }]);
  expect(await seen()).toBe('1\ttwo');
});

test('edits in one reply each start from the last, and a file need not exist yet', async () => {
  const w = await world();
  const editor = await opened(w, 'new.txt', '中😀 a\nb');
  const edits = together(edit('new.txt', 'a', 'A'), edit('new.txt', 'b', 'B😀'), edit('new.txt', '中😀 A\n', ''));
  await w.results(read('new.txt'), edits);
  expect([editor.document.getText(), w.has('new.txt')]).toEqual(['B😀', false]);
});

test("what the user types after the model's read refuses the edit, and two editors must agree", async () => {
  const w = await world({ files: { f: 'disk\n' } });
  const editor = await opened(w, 'f', 'mine\n');
  const typing = () => editor.type([{ text: 'mine too\n' }]).then(() => write('f', 'gone\n'));
  expect((await w.results(read('f'), typing))[1]).toContain('has changed since you read it');
  await opened(w, 'f', 'theirs\n');
  for (const result of await w.results(read('f'), write('f', 'x'))) expect(result).toContain('Two editors');
  expect([editor.document.getText(), w.read('f')]).toEqual(['mine too\n', 'disk\n']);
});

test('diagnostics need an editor, and keep to what may be read', async () => {
  const w = await world({ config: { permissions: { deny: ['read(.env)'] } } });
  expect((await w.results(call('diagnostics')))[0]).toContain('No editor answers');
  const editor = await opened(w, 'f', '');
  const start = { line: 1, character: 0 };
  editor.diagnostics = ['f', '.env', '../outside'].map((name) => ({
    uri: pathToFileURL(w.path(name)).href,
    diagnostics: [2, 4].map((severity) => ({ range: { start, end: start }, severity, message: 'Hm\nm' })),
  }));
  expect(await w.results(call('diagnostics'))).toEqual(['f:2:1 warning: Hm m']);
});
