import type { Change, EventOf, Logged } from './events.ts';

export interface RecordedChange extends Change {
  turn: number;
  /** The rewind that has taken it back. */
  undoneBy?: number;
}

export type Rewind = Logged<EventOf<'rewind/started'>>;

/** The fold of what each turn did to files, and of the rewinds since. */
export class Checkpoints {
  readonly changes: RecordedChange[] = [];
  /** By turn, what may have changed without being recorded. A turn in which a command could write has an entry. */
  readonly gaps = new Map<number, Set<string>>();
  /** The call whose changes were recorded last. */
  recordedCall?: string;
  /** A rewind that has begun and not ended. */
  underWay?: Rewind;
  /** The latest rewind, unless it has been undone. */
  undoable?: Rewind;

  apply(event: Logged): void {
    switch (event.type) {
      case 'files/changed': {
        const { turn, changes, gaps } = event;
        for (const change of changes) this.changes.push({ ...change, turn });
        if (gaps) this.gaps.set(turn, new Set([...(this.gaps.get(turn) ?? []), ...gaps]));
        this.recordedCall = event.call ?? this.recordedCall;
        break;
      }
      case 'rewind/started':
        this.underWay = event;
        break;
      case 'rewind/ended':
        if (this.underWay && !event.failure) this.finish(this.underWay);
        this.underWay = undefined;
        break;
    }
  }

  private finish(rewind: Rewind): void {
    for (const index of rewind.settles) {
      const change = this.changes[index];
      if (change) change.undoneBy = rewind.undoes === undefined ? rewind.seq : undefined;
    }
    this.undoable = rewind.undoes === undefined ? rewind : this.undoable && this.leftOf(this.undoable);
  }

  /** What an undo had to leave, for a conflict. It can be tried again. */
  private leftOf(rewind: Rewind): Rewind | undefined {
    const settles = rewind.settles.filter((index) => this.changes[index]?.undoneBy === rewind.seq);
    const paths = new Set(settles.map((index) => this.changes[index]?.path));
    const changes = rewind.changes.filter(({ path }) => paths.has(path));
    return changes.length > 0 ? { ...rewind, conversation: undefined, settles, changes } : undefined;
  }
}
