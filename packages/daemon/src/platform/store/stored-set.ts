import type { Database } from './database.ts';

/** A small set of strings that outlives the daemon, in the order in which they were added. */
export class StoredSet {
  /** A change may be part of a larger transaction that fails, so only what was read outside one is kept here. */
  private committed?: ReadonlySet<string>;

  constructor(
    private readonly db: Database,
    private readonly name: string,
  ) {}

  values(): string[] {
    return [...this.members()];
  }

  add(value: string): void {
    if (this.members().has(value)) return;
    this.committed = undefined;
    this.db.write(() => this.db.sql('INSERT INTO sets VALUES (?, ?)').run(this.name, value));
  }

  delete(...values: string[]): void {
    const members = this.members();
    const present = values.filter((value) => members.has(value));
    if (present.length === 0) return;
    this.committed = undefined;
    const remove = this.db.sql('DELETE FROM sets WHERE name = ? AND value IN (SELECT value FROM json_each(?))');
    this.db.write(() => remove.run(this.name, JSON.stringify(present)), { durable: true });
  }

  private members(): ReadonlySet<string> {
    if (this.committed) return this.committed;
    const query = this.db.sql<string>('SELECT value FROM sets WHERE name = ? ORDER BY rowid');
    const members = new Set(query.pluck().all(this.name));
    if (!this.db.inTransaction) this.committed = members;
    return members;
  }
}
