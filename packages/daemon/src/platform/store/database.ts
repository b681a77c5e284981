import { randomBytes } from 'node:crypto';
import { rmSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { errnoOf, KiB, MiB, TetherError } from '@tether/protocol';
import type { StoreFormat } from './compatibility.ts';
import { isDamage, storeDamaged, withDamageExplained } from './damage.ts';
import { openDatabase, openForReading } from './migrations.ts';
import { Query } from './query.ts';
import type { Sqlite } from './sqlite.ts';
import type { StoreStamp } from './store-files.ts';
import { createPrivateFile, installStore, setStoreAside, stampOfStore, withPrivateFiles } from './store-files.ts';

const RESERVE_BYTES = MiB;
const SPARE_BYTES = 256 * KiB;

export function isDiskFull(error: unknown): boolean {
  return /^(ENOSPC|EDQUOT|SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE))$/.test(errnoOf(error) ?? '');
}

interface DatabaseOptions {
  /** For a reader other than the daemon. The store is neither migrated nor restored, and may be in use. */
  readOnly?: boolean;
  /** Whether this process still has the workspace's lock. Without it, it must not put a missing store back. */
  isOwner?: () => boolean;
  /** Called with a message for the user when the store's file had to be restored. */
  onRestored?: (message: string) => void;
}

interface Connection {
  db: Sqlite.Database;
  statements: Map<string, Sqlite.Statement>;
  transact: (work: () => void) => void;
}

/**
 * The workspace's SQLite file. A reserve file beside it is deleted when the disk fills, so that the current result and
 * the end of the turn can still be stored. Each write first makes sure that the open file is still the one at `path`.
 */
export class Database {
  /** Further conditions for taking on new work, which `ensureRoom` checks. Each throws the reason if it is not met. */
  readonly preconditions: (() => void)[] = [];
  private connection: Connection;
  private stamp: StoreStamp;
  /** Once this is set, every write throws it. */
  private writeError?: TetherError;
  private readonly reservePath: string;
  private reserved: boolean;

  constructor(
    readonly path: string,
    readonly format: StoreFormat,
    private readonly options: DatabaseOptions = {},
  ) {
    this.reservePath = `${path}.reserve`;
    const connect = (): Connection => this.connect();
    this.connection = options.readOnly ? withDamageExplained(path, connect) : this.withReserve(connect);
    this.stamp = stampOfStore(path);
    this.reserved = statSync(this.reservePath, { throwIfNoEntry: false })?.size === RESERVE_BYTES;
  }

  get refusesWrites(): boolean {
    return this.writeError !== undefined;
  }

  /** Whether what is read now may yet be rolled back. */
  get inTransaction(): boolean {
    return this.connection.db.inTransaction;
  }

  /** A statement, which is prepared once and kept for next time. */
  sql<Row = never>(source: string): Query<Row> {
    return new Query(() => this.prepared(source), this.path);
  }

  /**
   * One transaction. It survives a killed process; a `durable` one survives a power cut too. A write inside another is
   * part of that one, and is as durable as it is.
   */
  write(work: () => void, { durable = false } = {}): void {
    if (this.connection.db.inTransaction) {
      this.connection.transact(work);
      return;
    }
    this.ensureInPlace();
    const { db, transact } = this.connection;
    if (durable) db.exec('PRAGMA synchronous = FULL');
    try {
      this.withReserve(() => transact(work));
    } finally {
      if (durable) db.exec('PRAGMA synchronous = NORMAL');
      this.noteOwnWrite();
    }
  }

  /** Puts the store back if it was deleted or replaced. Throws if what is written now would not be found again. */
  ensureInPlace(): void {
    if (this.writeError) throw this.writeError;
    if (this.connection.db.inTransaction) return;
    const now = stampOfStore(this.path);
    if (now.files !== this.stamp.files) this.restore();
    else if (now.modified !== this.stamp.modified) this.examineOutsideWrite();
  }

  /** Call before taking on anything new. Throws unless the store and its reserve are in place, with room to spare. */
  ensureRoom(): void {
    this.ensureInPlace();
    for (const check of this.preconditions) check();
    const { blocks, bfree, bavail, bsize } = statfsSync(dirname(this.path));
    const free = (process.getuid?.() === 0 ? bfree : bavail) * bsize;
    // Some network file systems report no size at all.
    if (blocks > 0 && free < SPARE_BYTES + (this.reserved ? 0 : RESERVE_BYTES)) throw this.diskFull();
    if (this.reserved) return;
    try {
      // The bytes are random, so that a compressing file system reserves the space too.
      writeFileSync(this.reservePath, randomBytes(RESERVE_BYTES), { mode: 0o600 });
      this.reserved = true;
    } catch (error) {
      rmSync(this.reservePath, { force: true });
      throw isDiskFull(error) ? this.diskFull() : error;
    }
  }

  /** Gives free pages back to the file system. */
  shrink(): void {
    this.ensureInPlace();
    try {
      withDamageExplained(this.path, () => {
        this.connection.db.pragma('incremental_vacuum');
        this.connection.db.pragma('wal_checkpoint(TRUNCATE)');
      });
    } finally {
      this.noteOwnWrite();
    }
  }

  close(): void {
    const { db } = this.connection;
    if (!db.open) return;
    // The open file may be the last copy of a store that was deleted a moment ago.
    if (this.isOwner() && stampOfStore(this.path).files !== this.stamp.files) this.restore();
    this.writeError = new TetherError('DAEMON_UNAVAILABLE', 'The daemon is closing its store. Try again in a moment.');
    this.connection.db.close();
  }

  private isOwner(): boolean {
    return this.options.isOwner?.() ?? !this.options.readOnly;
  }

  private connect(): Connection {
    const open = this.options.readOnly ? openForReading : openDatabase;
    const db = withPrivateFiles(() => open(this.path, this.format));
    return { db, statements: new Map(), transact: db.transaction((work: () => void) => work()) };
  }

  private prepared(source: string): Sqlite.Statement {
    const { db, statements } = this.connection;
    if (!db.open && this.writeError) throw this.writeError;
    let statement = statements.get(source);
    if (!statement) {
      statement = db.prepare(source);
      statements.set(source, statement);
    }
    return statement;
  }

  /** A commit may have copied the write-ahead log into the main file. */
  private noteOwnWrite(): void {
    this.stamp.modified = statSync(this.path, { throwIfNoEntry: false })?.mtimeMs;
  }

  /** A deleted file stays readable for as long as it is open, so all of it can be written out again. */
  private restore(): void {
    const { path } = this;
    if (!this.isOwner()) {
      throw new TetherError(
        'DAEMON_UNAVAILABLE',
        `${dirname(path)} was deleted or replaced while the daemon ran, so nothing more can be stored. ` +
          'The daemon stops within seconds. Try again then.',
      );
    }
    const draft = `${path}.restoring`;
    this.withReserve(() => {
      createPrivateFile(draft);
      this.connection.db.prepare('VACUUM INTO ?').run(draft);
    });
    const kept = setStoreAside(path);
    this.connection.db.close();
    installStore(draft, path);
    this.connection = this.connect();
    this.stamp = stampOfStore(path);
    this.options.onRestored?.(
      `${path} was deleted or replaced while the daemon ran. The daemon has written it again, and nothing was lost.` +
        (kept ? ` The file that stood there is now ${kept}. To change stores, run \`tether daemon stop\` first.` : ''),
    );
  }

  /** A `touch` or another program's checkpoint is harmless. A copy over the file leaves pages that do not fit together. */
  private examineOutsideWrite(): void {
    const { db } = this.connection;
    const lastEvent = this.sql<number>('SELECT max(rowid) FROM events').pluck();
    try {
      const remembered = lastEvent.get();
      // This empties the page cache, so that what follows reads the file as it is now.
      db.pragma('shrink_memory');
      if (lastEvent.get() === remembered && db.pragma('integrity_check(1)', { simple: true }) === 'ok') {
        this.noteOwnWrite();
        return;
      }
    } catch (error) {
      if (!isDamage(error)) throw error;
    }
    this.writeError = storeDamaged(this.path, 'something wrote over it while the daemon had it open');
    throw this.writeError;
  }

  /** Runs `work`. If the disk is full, it deletes the reserve file and tries once more. */
  private withReserve<T>(work: () => T): T {
    for (let spent = false; ; spent = true) {
      try {
        return withDamageExplained(this.path, work);
      } catch (error) {
        if (!isDiskFull(error)) throw error;
        if (spent) throw this.diskFull();
        rmSync(this.reservePath, { force: true });
        this.reserved = false;
      }
    }
  }

  private diskFull(): TetherError {
    return new TetherError('DISK_FULL', `The disk is full. Free some space for ${dirname(this.path)}.`);
  }
}
