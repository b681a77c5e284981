import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { REDACTED, Redactor } from '../credentials/redactor.ts';
import { readExcerpt, readText } from './output.ts';

const KEY = 'sk-QWERTYUIOPASDFGHJKL';
const keys = new Redactor();
keys.add(KEY);

function fileOf(content) {
  const folder = mkdtempSync(join(tmpdir(), 'tether-output-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'output'), content);
  return join(folder, 'output');
}

test('an excerpt holds no part of a key, wherever its cuts fall', () => {
  const path = fileOf(`${KEY}中`.repeat(20));
  for (let maxBytes = 100; maxBytes < 170; maxBytes++) {
    const { text } = readExcerpt(path, 0, maxBytes, () => 'a file', { keys });
    expect(text.replace(/\n.*\n/, '').replaceAll(REDACTED, '')).toMatch(/^中+$/);
  }
});

test('a key that is written in two parts is withheld, and nothing else is lost', () => {
  for (let written = 3; written <= KEY.length; written++) {
    const path = fileOf(`中 ${KEY.slice(0, written)}`);
    const first = readText(path, 0, 100, { keys, isGrowing: true });
    appendFileSync(path, `${KEY.slice(written)} sk-Q`);
    expect(first.text + readText(path, first.end, 100, { keys }).text).toBe(`中 ${REDACTED} sk-Q`);
  }
});

test('after a restart, the start of a key is held back by its fingerprint', () => {
  const rows = [];
  const statement = { pluck: () => ({ all: () => rows }), run: (_, value) => rows.push(value) };
  const [before, after] = [new Redactor(), new Redactor()];
  before.persistIn({ sql: () => statement, write: (work) => work() });
  before.add(KEY);
  after.persistIn({ sql: () => statement });
  expect(readText(fileOf('ask-me sk-QWER'), 0, 100, { keys: after, isGrowing: true }).text).toBe('ask-me ');
});
