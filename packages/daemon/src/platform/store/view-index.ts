import type { Item, Params, Patch, Result, Snapshot, State } from '@tether/protocol';
import { TetherError } from '@tether/protocol';
import type { Database } from './database.ts';
import { KEY, PAGE_BYTES } from './event-log.ts';

const DEFAULT_PAGE = 100;

interface ItemRow {
  id: string;
  ord: number;
  first: number;
  last: number;
}

export interface IndexedItem extends ItemRow {
  item: Item;
}

/** Answers queries about sessions and their items from stored rows, so that a session can be shown without loading it. */
export class ViewIndex {
  constructor(private readonly db: Database) {}

  has(sessionId: string): boolean {
    return this.db.sql('SELECT 1 FROM sessions WHERE id = ?').get(sessionId) !== undefined;
  }

  /** Whether a session is using a worktree. A child does so only while it works. */
  isWorktreeInUse(worktree: string): boolean {
    const inUse = "status != 'idle' OR state ->> 'relation' IS NOT 'child'";
    const query = this.db.sql(`SELECT 1 FROM sessions WHERE state ->> 'worktree' = ? AND (${inUse})`);
    return query.get(worktree) !== undefined;
  }

  childrenOf(sessionId: string): string[] {
    return this.db
      .sql<string>("SELECT id FROM sessions WHERE state ->> 'parentId' = ? AND state ->> 'relation' = 'child'")
      .pluck()
      .all(sessionId);
  }

  head(sessionId: string): { seq: number; state: State } {
    const row = this.db
      .sql<{ seq: number; state: string }>('SELECT seq, state FROM sessions WHERE id = ?')
      .get(sessionId);
    if (!row) throw new TetherError('SESSION_NOT_FOUND', `There is no session ${sessionId}. \`tether ps\` lists them.`);
    return { seq: row.seq, state: JSON.parse(row.state) };
  }

  list(params: Params<'session/list'>): Result<'session/list'> {
    const { cursor, limit = DEFAULT_PAGE, prefix = '', active, withJobs, sort } = params;
    const [rank, key] = cursor?.split(':').map(Number) ?? [Number.MAX_SAFE_INTEGER, 0];
    if (!Number.isInteger(rank) || !Number.isInteger(key)) {
      throw new TetherError('INVALID_PARAMS', 'That cursor is not one that session/list gave. Start again without it.');
    }
    const column = sort === 'prompted' ? 'prompted' : 'key';
    const rows = this.db
      .sql<{ id: string; key: number; rank: number; state: string }>(`
        SELECT id, key, ${column} AS rank, state FROM sessions
        WHERE (${column}, key) < (?, ?) AND instr(id, ?) = 1 ${active ? "AND status != 'idle'" : ''}
        ${withJobs ? "AND key IN (SELECT session FROM items INDEXED BY items_open WHERE open AND id GLOB 'job-*')" : ''}
        ORDER BY ${column} DESC, key DESC LIMIT ?
      `)
      .all(rank, key, prefix, limit + 1);
    const last = rows.length > limit ? rows[limit - 1] : undefined;
    return {
      sessions: rows.slice(0, limit).map(({ id, state }) => ({ sessionId: id, ...JSON.parse(state) })),
      cursor: last && `${last.rank}:${last.key}`,
    };
  }

  /** The sessions that hold a running turn or job, a pending approval or queued input. */
  withOpenItems(): string[] {
    return this.db
      .sql<string>('SELECT id FROM sessions WHERE key IN (SELECT session FROM items INDEXED BY items_open WHERE open)')
      .pluck()
      .all();
  }

  /** The sessions whose state is true at a JSON path. It reads every session's row. */
  withFlag(path: string): string[] {
    return this.db.sql<string>('SELECT id FROM sessions WHERE state ->> ?').pluck().all(path);
  }

  /**
   * The sessions, other than children, that have had a turn and are unfinished or have an event from `since` on. An idle
   * one is unfinished if its state is true at the JSON path `expectsWork`.
   */
  recentOrUnfinishedRoots(since: number, expectsWork: string): string[] {
    return this.db
      .sql<string>(`
        SELECT id FROM sessions WHERE state ->> 'relation' IS NOT 'child' AND state ->> 'turn' > 0 AND (
          status != 'idle' OR state ->> ?
          OR key IN (SELECT session FROM items INDEXED BY items_open WHERE open AND id GLOB 'child-*')
          OR (SELECT time FROM events WHERE session = key ORDER BY seq DESC LIMIT 1) >= ?
        ) ORDER BY key
      `)
      .pluck()
      .all(expectsWork, since);
  }

  openItems(sessionId: string): Item[] {
    const rows = this.db.sql<ItemRow>(`SELECT * FROM items INDEXED BY items_open WHERE session = ${KEY} AND open`);
    return this.loadItems(sessionId, rows.all(sessionId), Number.POSITIVE_INFINITY).map(({ item }) => item);
  }

  snapshot({ sessionId, before, limit = DEFAULT_PAGE }: Params<'session/snapshot'>): Snapshot {
    const head = this.head(sessionId);
    const rows = this.db
      .sql<ItemRow>(`SELECT * FROM items WHERE session = ${KEY} AND ord < ? ORDER BY ord DESC LIMIT ?`)
      .all(sessionId, before ?? Number.MAX_SAFE_INTEGER, limit + 1);
    const page = this.loadItems(sessionId, rows.slice(0, limit), PAGE_BYTES);
    const oldest = page.at(-1)?.ord;
    const more = oldest !== undefined && oldest !== rows.at(-1)?.ord;
    const withOpen = [...page.map(({ item }) => item), ...this.openItems(sessionId)];
    const byId = new Map(withOpen.map((item) => [item.id, item]));
    const items = [...byId.values()].sort((a, b) => a.order - b.order);
    const turnId = `turn-${page.at(-1)?.item.turn}`;
    const turn = more && !byId.has(turnId) ? this.item(sessionId, turnId)?.item : undefined;
    const enclosingTurn = turn?.kind === 'turn' ? turn : undefined;
    return { ...head, items, more, before: more ? oldest : undefined, enclosingTurn };
  }

  /** The items whose `order` is greater than this one and whose id starts with `prefix`, oldest first. */
  itemsAfter(sessionId: string, order: number, limit = DEFAULT_PAGE, prefix = ''): IndexedItem[] {
    const rows = this.db
      .sql<ItemRow>(`SELECT * FROM items WHERE session = ${KEY} AND ord > ? AND instr(id, ?) = 1 ORDER BY ord LIMIT ?`)
      .all(sessionId, order, prefix, limit);
    return this.loadItems(sessionId, rows, PAGE_BYTES);
  }

  item(sessionId: string, id: string): IndexedItem | undefined {
    const rows = this.db.sql<ItemRow>(`SELECT * FROM items WHERE session = ${KEY} AND id = ?`).all(sessionId, id);
    return this.loadItems(sessionId, rows, PAGE_BYTES)[0];
  }

  /** The ids of the finished items from `order` on, apart from jobs and child sessions. */
  closedIdsFrom(sessionId: string, order: number): string[] {
    return this.db
      .sql<string>(
        `SELECT id FROM items WHERE session = ${KEY} AND ord >= ? AND NOT open AND id NOT GLOB 'job-*' AND id NOT GLOB 'child-*'`,
      )
      .pluck()
      .all(sessionId, order);
  }

  /** The items that the rewind with the sequence number `by` removed from the view. */
  shelved(sessionId: string, by: number): Item[] {
    const rows = this.db.sql<ItemRow>(`SELECT * FROM shelved WHERE session = ${KEY} AND by = ?`).all(sessionId, by);
    return this.loadItems(sessionId, rows, Number.POSITIVE_INFINITY).map(({ item }) => item);
  }

  idsChangedSince(sessionId: string, seq: number): string[] {
    return this.db.sql<string>(`SELECT id FROM items WHERE session = ${KEY} AND last >= ?`).pluck().all(sessionId, seq);
  }

  /** Loads the item of each row from the patch that last changed it. An item whose patch is damaged is left out. */
  private loadItems(sessionId: string, rows: ItemRow[], maxBytes: number): IndexedItem[] {
    const read = this.db
      .sql<string>(`SELECT patch FROM events WHERE session = ${KEY} AND seq = ? AND json_valid(patch)`)
      .pluck();
    const patches = new Map<number, Patch>();
    const found: IndexedItem[] = [];
    let bytes = 0;
    for (const row of rows) {
      if (!patches.has(row.last)) {
        if (bytes >= maxBytes) break;
        const text = read.get(sessionId, row.last) ?? '{}';
        bytes += text.length;
        patches.set(row.last, JSON.parse(text));
      }
      const item = patches.get(row.last)?.items?.find(({ id }) => id === row.id);
      if (item) found.push({ ...row, item });
    }
    return found;
  }
}
