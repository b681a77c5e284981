import type { ProtocolClient } from './client.ts';
import type { Delta, Item, MethodName, Params, Result, SessionEvent, Snapshot } from './schemas/index.ts';
import { isOpen, View } from './view.ts';

/** A listener runs after the view has changed, and is awaited before the next change. If it throws, the client closes. */
export interface SubscribeOptions {
  onEvent?(event: SessionEvent): unknown;
  onDelta?(delta: Delta): unknown;
  /** Asks the daemon for streamed text too. */
  deltas?: boolean;
  /** Drops finished items from the view, so that a long session does not fill memory. */
  openItemsOnly?: boolean;
}

/** Keeps a view of one session up to date. After a lost connection, the client resubscribes from the last event. */
export class SessionFeed {
  readonly view: View;
  /** Items with a lower `order` are not loaded, apart from open ones and the enclosing turn. It is undefined when all are. */
  before?: number;
  private queue: Promise<unknown> = Promise.resolve();
  private readonly waiters = new Map<() => void, () => boolean>();
  private removeListeners: (() => void)[] = [];

  /** Without a snapshot, the feed starts at the session's first event. */
  constructor(
    readonly client: ProtocolClient,
    readonly sessionId: string,
    snapshot?: Partial<Snapshot>,
  ) {
    this.view = new View(snapshot);
    this.before = snapshot?.before;
    this.addMissing(snapshot?.enclosingTurn);
  }

  /** Starts from a snapshot of the latest `limit` items and every open one. */
  static async open(client: ProtocolClient, sessionId: string, limit?: number): Promise<SessionFeed> {
    return new SessionFeed(client, sessionId, await client.request('session/snapshot', { sessionId, limit }));
  }

  /** Calls a method with this session's id. */
  request<M extends MethodName>(method: M, params: Omit<Params<M>, 'sessionId'>): Promise<Result<M>> {
    return this.client.request(method, { sessionId: this.sessionId, ...params } as Params<M>);
  }

  /** Starts the updates, and returns the `seq` of the latest event so far. A client has one subscription per session. */
  async subscribe({ onEvent, onDelta, deltas, openItemsOnly }: SubscribeOptions = {}): Promise<number> {
    const { client, view } = this;
    const enqueue = (sessionId: string, update: () => unknown): void => {
      if (sessionId === this.sessionId) this.inOrder(update).catch((error) => client.close(error));
    };
    this.removeListeners = [
      client.on('session/event', (event) =>
        enqueue(event.sessionId, () => {
          view.apply(event);
          if (openItemsOnly) this.trim(0);
          return onEvent?.(event);
        }),
      ),
      client.on('session/delta', (delta) =>
        enqueue(delta.sessionId, () => {
          view.applyDelta(delta);
          return onDelta?.(delta);
        }),
      ),
    ];
    const { seq } = await this.request('session/subscribe', { afterSeq: view.seq, deltas });
    return seq;
  }

  async unsubscribe(): Promise<void> {
    for (const remove of this.removeListeners) remove();
    await this.request('session/unsubscribe', {});
  }

  /** Adds the next page of older items to the view. */
  async loadOlder(limit?: number): Promise<void> {
    const { before } = this;
    if (before === undefined) return;
    const page = await this.request('session/snapshot', { before, limit });
    // After a `trim` or another load in the meantime, this page no longer adjoins the loaded items.
    if (this.before !== before) return;
    for (const item of [...page.items, page.enclosingTurn]) if (item && item.order < before) this.addMissing(item);
    this.before = page.before;
  }

  private addMissing(item: Item | undefined): void {
    if (item && !this.view.items.has(item.id)) this.view.items.set(item.id, item);
  }

  async loadAll(): Promise<void> {
    while (this.before !== undefined) await this.loadOlder(1000);
  }

  /** Drops finished items other than the latest `keep` and the turn in which those start. `loadOlder` brings them back. */
  trim(keep: number): void {
    const newestFirst = this.view.ordered().reverse();
    for (const item of newestFirst.slice(keep)) {
      this.before = Math.max(this.before ?? 0, item.order + 1);
      const isEnclosing = item.kind === 'turn' && item.turn === newestFirst[keep - 1]?.turn;
      if (!isOpen(item) && !isEnclosing) this.view.items.delete(item.id);
    }
  }

  /** Runs a task after the updates received so far, and delays later updates until it is done. */
  inOrder<T>(task: () => T | Promise<T>): Promise<T> {
    const result = this.queue.then(task);
    this.queue = result.catch(() => {}).then(() => this.checkWaiters());
    return result;
  }

  /** Resolves once a condition is true. It is checked after each update or task, so a listener must not await this. */
  until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => void this.inOrder(() => this.waiters.set(resolve, condition)));
  }

  /** Checks the conditions of `until` now. Call it when one depends on something outside the view. */
  checkWaiters(): void {
    for (const [resolve, condition] of this.waiters) {
      if (!condition()) continue;
      this.waiters.delete(resolve);
      resolve();
    }
  }

  /** Resolves when the listeners have handled event `seq` (by default the latest), or when the client closes. */
  async caughtUp(seq?: number): Promise<void> {
    const target = seq ?? (await this.request('session/snapshot', { limit: 1 })).seq;
    await Promise.race([this.until(() => this.view.seq >= target), this.client.closed]);
  }
}
