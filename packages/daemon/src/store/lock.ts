import { errnoOf } from '@tether/protocol';
import Database from 'better-sqlite3';

export interface Lock {
  release(): void;
}

/**
 * An operating-system lock, which ends with the process however that ends. It is an exclusive transaction on an empty
 * SQLite file. Nothing else may open that file: closing any descriptor of it would drop the lock.
 */
export function tryLock(path: string, waitMs: number): Lock | undefined {
  const db = new Database(path, { timeout: waitMs });
  try {
    db.pragma('journal_mode = MEMORY');
    db.exec('BEGIN EXCLUSIVE');
    return { release: () => void db.close() };
  } catch (error) {
    db.close();
    if (errnoOf(error) === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
