import { createHash } from 'node:crypto';
import type { StoredSet } from '../store/stored-set.ts';

export const REDACTED = '[key withheld]';

/** Local servers take placeholders such as `ollama` for a key. Those are ordinary words, and must stay in text. */
const SHORTEST_KEY = 12;

/** `JSON.stringify` writes a surrogate as an escape only when it stands alone. */
const LONE_SURROGATE = /\\ud[89a-f]/;

/** Enough to find a key in text, and not enough to learn it. */
type Fingerprint = [start: string, length: number, digest: string];

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url');
}

/**
 * The one place where text is made fit to store and to send. Keys are known by stored fingerprints, because after a crash
 * a command's output is logged before any client has brought the keys again.
 */
export class Secrets {
  private readonly prints = new Map<string, Fingerprint>();
  private store?: StoredSet;

  keepIn(store: StoredSet): void {
    this.store = store;
    for (const print of store.values()) this.prints.set(print, JSON.parse(print));
  }

  add(key: string): void {
    if (key.length < SHORTEST_KEY) return;
    for (const form of [key, JSON.stringify(key).slice(1, -1)]) {
      const print: Fingerprint = [form.slice(0, 3), form.length, digestOf(form)];
      if (!this.prints.has(JSON.stringify(print))) this.store?.add(JSON.stringify(print));
      this.prints.set(JSON.stringify(print), print);
    }
  }

  redact(text: string): string {
    let clean = text;
    for (const [start, length, digest] of this.prints.values()) {
      for (let at = clean.indexOf(start); at >= 0; at = clean.indexOf(start, at + 1)) {
        const candidate = clean.slice(at, at + length);
        if (digestOf(candidate) === digest) clean = clean.replaceAll(candidate, REDACTED);
      }
    }
    return clean;
  }

  /** A value with no key and no lone surrogate in any string, and its JSON. */
  clean<T>(value: T): { value: T; json: string } {
    let json = JSON.stringify(value);
    if (LONE_SURROGATE.test(json) || this.redact(json) !== json) {
      json = JSON.stringify(value, (_, part) => (typeof part === 'string' ? this.redact(part).toWellFormed() : part));
    }
    // Always the stored form, so that a fold is the same before and after a restart.
    return { value: JSON.parse(json), json };
  }
}
