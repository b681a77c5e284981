import { hash } from 'node:crypto';
import type { StoredSet } from '../store/stored-set.ts';

/** A fingerprint is enough to find an API key or token in text, but not to recover the key. */
type Fingerprint = [prefix: string, length: number, digest: string];

/** A key that was found in a text: its position, its length and its digest. */
interface Occurrence {
  at: number;
  length: number;
  digest: string;
}

const PREFIX_LENGTH = 3;

function digestOf(text: string): string {
  return hash('sha256', text, 'base64url');
}

/**
 * Finds the most recently used API keys in text, so that they can be redacted. Keys come from clients' environments and
 * are only ever in memory. Commands outlive a crash, and their output may be logged before any client has connected again,
 * so the fingerprints are stored.
 */
export class Fingerprints {
  /** The keys by digest, with the least recently used first. */
  private readonly known = new Map<string, { fingerprint: Fingerprint; key?: string }>();
  /** The lengths of the keys that have each prefix. Keys with the same prefix and length need only one hash to check. */
  private lengthsByPrefix = new Map<string, Set<number>>();
  private store?: StoredSet;

  constructor(private readonly limit: number) {}

  persistIn(store: StoredSet): void {
    this.store = store;
    for (const stored of store.values()) {
      const fingerprint: Fingerprint = JSON.parse(stored);
      this.known.set(fingerprint[2], { fingerprint });
    }
    this.dropOldestAndIndex();
  }

  add(key: string): void {
    const digest = digestOf(key);
    const fingerprint: Fingerprint = [key.slice(0, PREFIX_LENGTH), key.length, digest];
    const isNew = !this.known.has(digest);
    if (isNew) this.store?.add(JSON.stringify(fingerprint));
    this.known.delete(digest);
    this.known.set(digest, { fingerprint, key });
    if (isNew) this.dropOldestAndIndex();
  }

  /** The key with this digest, if this daemon has been given it. A redacted tool call gets it back before it runs. */
  keyOf(digest: string): string | undefined {
    return this.known.get(digest)?.key;
  }

  findIn(text: string): Occurrence[] {
    const found: Occurrence[] = [];
    for (const [start, lengths] of this.lengthsByPrefix) {
      for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + 1)) {
        for (const length of lengths) {
          const digest = at + length <= text.length && digestOf(text.slice(at, at + length));
          if (digest && this.known.has(digest)) found.push({ at, length, digest });
        }
      }
    }
    return found;
  }

  get longestKey(): number {
    return Math.max(0, ...[...this.lengthsByPrefix.values()].flatMap((lengths) => [...lengths]));
  }

  /** The keys that a text may end in the middle of. Of one that is known only by its fingerprint, any word may be the start. */
  findUnfinishedIn(text: string): Occurrence[] {
    const found: Occurrence[] = [];
    for (const { fingerprint, key } of this.known.values()) {
      const [start, length, digest] = fingerprint;
      for (let at = text.indexOf(start, text.length - length + 1); at >= 0; at = text.indexOf(start, at + 1))
        if (key ? key.startsWith(text.slice(at)) : !/\s/.test(text.slice(at))) found.push({ at, length, digest });
    }
    return found;
  }

  /** Whether `findIn` would find a key in these bytes as Latin-1. It makes no copy of them. */
  occursIn(bytes: Buffer): boolean {
    for (const [start, lengths] of this.lengthsByPrefix)
      for (let at = bytes.indexOf(start, 0, 'latin1'); at >= 0; at = bytes.indexOf(start, at + 1, 'latin1'))
        for (const length of lengths)
          if (this.known.has(digestOf(bytes.toString('latin1', at, at + length)))) return true;
    return false;
  }

  private dropOldestAndIndex(): void {
    const oldest = [...this.known.values()].slice(0, -this.limit).map(({ fingerprint }) => fingerprint);
    this.store?.delete(...oldest.map((fingerprint) => JSON.stringify(fingerprint)));
    for (const [, , digest] of oldest) this.known.delete(digest);

    this.lengthsByPrefix = new Map();
    for (const { fingerprint } of this.known.values()) {
      const [start, length] = fingerprint;
      this.lengthsByPrefix.set(start, (this.lengthsByPrefix.get(start) ?? new Set<number>()).add(length));
    }
  }
}
