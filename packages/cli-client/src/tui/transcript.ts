import type { Item, ItemOf, SessionFeed, View } from '@tether/protocol';
import { CardCache } from './cards.ts';
import { plain, type Row, restyle } from './text.ts';

/** While the user is at the bottom, older items are dropped. Scrolling up fetches them again. */
const KEPT_ITEMS = 1000;

/** A scroll position: a row of an item, so that it stays put when items arrive above or below. */
interface Anchor {
  id: string;
  row: number;
}

/** A session's items, and the part of them that is on screen. */
export class Transcript {
  readonly view: View;
  readonly sessionId: string;
  /** The top row, unless the transcript follows the bottom. */
  anchor?: Anchor;
  /** The item under the cursor, while the user browses. */
  selectedId?: string;
  readonly expanded = new Map<string, Partial<Item>>();
  /** The words of the search whose hit is on screen. */
  private sought?: RegExp;
  /** Whether the last window came near the oldest item that is loaded. */
  nearStart = false;
  private readonly cards = new CardCache();
  private ids?: string[];
  private size = { width: 80, height: 24 };

  constructor(readonly feed: SessionFeed) {
    this.view = feed.view;
    this.sessionId = feed.sessionId;
  }

  /** Call this after each event of the feed. */
  onEvent(): void {
    this.ids = undefined;
    if (!this.anchor && !this.selectedId && this.view.items.size >= 2 * KEPT_ITEMS) this.feed.trim(KEPT_ITEMS);
  }

  async loadOlder(): Promise<void> {
    this.nearStart = false;
    await this.feed.loadOlder();
    this.ids = undefined;
    this.nearStart = false;
  }

  deselect(): void {
    this.selectedId = undefined;
    this.sought = undefined;
    this.anchor = undefined;
  }

  /** Loads back to a search's hit, and gives the item that holds it. A reply stands just before its event. */
  async itemAt(order: number, query: string): Promise<Item | undefined> {
    while ((this.feed.before ?? 0) > Math.max(0, order - 1)) await this.feed.loadOlder(1000);
    this.ids = undefined;
    const words = query.match(/[\p{L}\p{N}]+/gu) ?? [];
    this.sought = new RegExp(words.join('|'), 'giu');
    const ordered = this.view.ordered();
    const at = ordered.findLastIndex((item) => item.order <= order);
    const holdsWord = (item: Item): boolean =>
      `${item.text} ${'title' in item ? item.title : ''}`.search(this.sought ?? '') >= 0;
    const nearby = [ordered[at], ordered[at - 1], ...ordered.slice(at + 1, at + 10)];
    return nearby.find((item) => item && holdsWord(item)) ?? ordered[at];
  }

  /** Selects an item, and brings its first row with a sought word into view. */
  reveal(id: string): void {
    this.selectedId = id;
    const row = this.rowsAt(this.order().indexOf(id)).findIndex((each) => plain(each).search(this.sought ?? '') >= 0);
    this.anchor = { id, row: Math.max(0, row) };
    this.scroll(-Math.floor(this.size.height / 3));
  }

  all<K extends Item['kind']>(kind: K): ItemOf<K>[] {
    return [...this.view.items.values()]
      .filter((item): item is ItemOf<K> => item.kind === kind)
      .sort((a, b) => a.order - b.order);
  }

  /** Lays out only the items that are on screen. */
  window(width: number, height: number): Row[] {
    this.size = { width, height };
    const ids = this.order();
    const { id, row } = this.top();
    const first = Math.max(0, ids.indexOf(id));
    const rows: Row[] = [];
    for (let at = first; at < ids.length && rows.length < height; at++) {
      const from = at === first ? row : 0;
      rows.push(...this.rowsAt(at).slice(from, from + height - rows.length));
    }
    this.nearStart = first < 10;
    const { sought } = this;
    if (!sought) return rows;
    return rows.map((each) => {
      const matches = [...plain(each).matchAll(sought)];
      return restyle(
        each,
        matches.map(({ 0: word, index }) => [index, index + word.length]),
        'selected',
      );
    });
  }

  scroll(rows: number): void {
    const to = this.moved(this.top(), rows);
    const bottom = this.bottom();
    const ids = this.order();
    const pastBottom = ids.indexOf(to.id) - ids.indexOf(bottom.id) || to.row - bottom.row;
    this.anchor = pastBottom >= 0 ? undefined : to;
  }

  /** Moves the cursor to the next item that shows anything, and brings it into view. */
  select(step: 1 | -1): void {
    const ids = this.order();
    const from = this.selectedId && ids.includes(this.selectedId) ? ids.indexOf(this.selectedId) : ids.length;
    let at = from + step;
    while (ids[at] && (this.rowsAt(at).length === 0 || this.view.items.get(ids[at] ?? '')?.kind === 'turn')) at += step;
    const id = ids[at];
    if (!id) return;
    this.selectedId = id;
    this.anchor = { id, row: 0 };
    this.scroll(-Math.floor(this.size.height / 3));
  }

  /** Lists the ids in display order. A turn's item is shown where the turn ends, even if its start is not loaded. */
  private order(): string[] {
    if (this.ids) return this.ids;
    const items = this.view.ordered().filter(({ kind, order }) => kind === 'turn' || order >= (this.feed.before ?? 0));
    const turns = items.filter(({ kind }) => kind === 'turn');
    const ends = new Map(turns.map(({ id }, index) => [id, turns[index - 1]?.id]));
    const ids = items.map(({ id }) => (ends.has(id) ? ends.get(id) : id));
    this.ids = [...ids, turns.at(-1)?.id].filter((id) => id !== undefined);
    return this.ids;
  }

  private rowsAt(index: number): Row[] {
    const card = (at: number): Row[] => {
      const item = this.view.items.get(this.order()[at] ?? '');
      return item ? this.cards.rows(item, this.size.width, this.expanded.get(item.id)) : [];
    };
    let previous = index - 1;
    while (previous > 0 && card(previous).length === 0) previous--;
    const rows = card(index);
    // Two cards that each ask for space share one blank row.
    const spaced = rows[0]?.length === 0 && card(previous).at(-1)?.length === 0 ? rows.slice(1) : rows;
    if (this.order()[index] !== this.selectedId) return spaced;
    const first = spaced.findIndex((row) => row.length > 0);
    return spaced.map((row, at) => (at === first ? row.map(([text]) => [text, 'selected']) : row));
  }

  private top(): Anchor {
    if (this.anchor && !this.view.items.has(this.anchor.id)) this.anchor = undefined;
    return this.anchor ?? this.bottom();
  }

  private bottom(): Anchor {
    const ids = this.order();
    return this.moved({ id: ids.at(-1) ?? '', row: this.rowsAt(ids.length - 1).length }, -this.size.height);
  }

  private moved(from: Anchor, by: number): Anchor {
    const ids = this.order();
    let [at, row] = [ids.indexOf(from.id), from.row + by];
    while (row < 0 && at > 0) row += this.rowsAt(--at).length;
    while (at < ids.length - 1 && row >= this.rowsAt(at).length) row -= this.rowsAt(at++).length;
    return { id: ids[at] ?? '', row: Math.max(0, row) };
  }
}
