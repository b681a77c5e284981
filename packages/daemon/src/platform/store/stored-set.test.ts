import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from './database.ts';
import { MIGRATIONS } from './migrations.ts';
import { StoredSet } from './stored-set.ts';

test('changes go back with a transaction that fails, and can be made again', () => {
  const dir = mkdtempSync(join(tmpdir(), 'tether-set-'));
  const db = new Database(join(dir, 'log.db'), { latest: MIGRATIONS.length, eventTypes: new Set() });
  onTestFinished(() => {
    db.close();
    rmSync(dir, { recursive: true });
  });
  const set = new StoredSet(db, 'test');
  set.add('old');
  const failing = () => {
    set.add('new');
    set.delete('old');
    throw new Error(`failed with ${set.values()}`);
  };
  expect(() => db.write(failing)).toThrow('failed with new');
  expect(set.values()).toEqual(['old']);
  set.add('new');
  expect(new StoredSet(db, 'test').values()).toEqual(['old', 'new']);
});
