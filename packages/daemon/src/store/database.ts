import { randomBytes } from 'node:crypto';
import { rmSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { errnoOf, KiB, MiB, TetherError } from '@tether/protocol';
import type Sqlite from 'better-sqlite3';
import { openDatabase } from './migrations.ts';

const RESERVE_BYTES = MiB;
const SPARE_BYTES = 256 * KiB;

export function isDiskFull(error: unknown): boolean {
  return /^(ENOSPC|EDQUOT|SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE))$/.test(errnoOf(error) ?? '');
}

/**
 * The workspace's SQLite file. A reserve file beside it is given up when the disk fills, so that the result in hand
 * and the end of the turn can still be stored.
 */
export class Database {
  private readonly db: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly transact: (work: () => void) => void;
  private readonly reserve: string;
  private reserved: boolean;

  constructor(private readonly path: string) {
    this.reserve = `${path}.reserve`;
    this.db = this.spendingReserve(() => openDatabase(path));
    this.transact = this.db.transaction((work: () => void) => work());
    this.reserved = statSync(this.reserve, { throwIfNoEntry: false })?.size === RESERVE_BYTES;
  }

  /** A prepared statement, kept for next time. */
  sql<Row = never>(source: string): Sqlite.Statement<unknown[], Row> {
    let statement = this.statements.get(source);
    if (!statement) {
      statement = this.db.prepare(source);
      this.statements.set(source, statement);
    }
    return statement as Sqlite.Statement<unknown[], Row>;
  }

  /** One transaction. It survives a killed process; a `durable` one survives a power cut too. */
  write(work: () => void, { durable = false } = {}): void {
    if (durable) this.db.exec('PRAGMA synchronous = FULL');
    try {
      this.spendingReserve(() => this.transact(work));
    } finally {
      if (durable) this.db.exec('PRAGMA synchronous = NORMAL');
    }
  }

  /** Call before taking on anything new. Throws unless the reserve is in place, with room to spare. */
  ensureRoom(): void {
    const { blocks, bfree, bavail, bsize } = statfsSync(dirname(this.path));
    const free = (process.getuid?.() === 0 ? bfree : bavail) * bsize;
    // Some network file systems report no size at all.
    if (blocks > 0 && free < SPARE_BYTES + (this.reserved ? 0 : RESERVE_BYTES)) throw this.diskFull();
    if (this.reserved) return;
    try {
      // Random, so that a compressing file system sets the room aside too.
      writeFileSync(this.reserve, randomBytes(RESERVE_BYTES), { mode: 0o600 });
      this.reserved = true;
    } catch (error) {
      rmSync(this.reserve, { force: true });
      throw isDiskFull(error) ? this.diskFull() : error;
    }
  }

  /** Gives free pages back to the file system. */
  shrink(): void {
    this.db.pragma('incremental_vacuum');
    this.db.pragma('wal_checkpoint(TRUNCATE)');
  }

  close(): void {
    this.db.close();
  }

  private spendingReserve<T>(work: () => T): T {
    for (let spent = false; ; spent = true) {
      try {
        return work();
      } catch (error) {
        if (!isDiskFull(error)) throw error;
        if (spent) throw this.diskFull();
        rmSync(this.reserve, { force: true });
        this.reserved = false;
      }
    }
  }

  private diskFull(): TetherError {
    return new TetherError('DISK_FULL', `The disk that holds ${dirname(this.path)} is full. Free some space.`);
  }
}
