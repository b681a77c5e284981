import type { Database } from '../store/database.ts';
import { StoredSet } from '../store/stored-set.ts';
import { Fingerprints } from './fingerprints.ts';

export const REDACTED = '[key withheld]';

/** Local servers take placeholders such as `ollama` for a key. Those are ordinary words, and must stay in text. */
const SHORTEST_KEY = 12;

/** `JSON.stringify` writes a surrogate as an escape only when it stands alone. */
const LONE_SURROGATE = /\\ud[89a-f]/;

/** The fields that hold file names. They are never redacted, because Tether acts on them later, as in a rewind. */
const PATH_FIELDS = new Set(['path', 'cwd', 'worktree', 'addDirs', 'changed', 'spared', 'stuck']);

/** The position of a placeholder in a redacted text, and the digest of the key that it stands for. */
export interface Redaction {
  at: number;
  digest: string;
}

/** Takes known keys out of text, before it is stored, shown or sent to a model. */
export class Redactor {
  private readonly lasting = new Fingerprints(256);
  /** Keys from a command may change every few minutes. They are kept apart so that they cannot evict the other keys. */
  private readonly rotating = new Fingerprints(32);

  persistIn(db: Database): void {
    this.lasting.persistIn(new StoredSet(db, 'key fingerprints'));
    this.rotating.persistIn(new StoredSet(db, 'rotating key fingerprints'));
  }

  add(key: string, { rotating = false } = {}): void {
    if (key.length < SHORTEST_KEY) return;
    const insideJson = JSON.stringify(key).slice(1, -1);
    for (const form of new Set([key, insideJson])) (rotating ? this.rotating : this.lasting).add(form);
  }

  redact(text: string): string {
    return this.redactReversibly(text).text;
  }

  holdsKey(bytes: Buffer): boolean {
    return this.lasting.occursIn(bytes) || this.rotating.occursIn(bytes);
  }

  get longestKey(): number {
    return Math.max(this.lasting.longestKey, this.rotating.longestKey);
  }

  /** The last position, up to `wanted`, at which a text can be cut without dividing a key. Half a key would not be recognised. */
  safeCut(text: string, wanted: number, isGrowing: boolean): number {
    const found = [this.lasting, this.rotating].flatMap((keys) => [
      ...keys.findIn(text),
      ...(isGrowing ? keys.findUnfinishedIn(text) : []),
    ]);
    let cut = wanted;
    for (const { at, length } of found.sort((a, b) => b.at - a.at)) if (at < cut && cut < at + length) cut = at;
    return cut;
  }

  /** Redacts a text, and lists what was removed in a form that is safe to store. `restore` reverses it. */
  redactReversibly(original: string): { text: string; redactions: Redaction[] } {
    const found = [...this.lasting.findIn(original), ...this.rotating.findIn(original)];
    // Of two keys that start together, the longer one covers the other.
    found.sort((a, b) => a.at - b.at || b.length - a.length);
    const redactions: Redaction[] = [];
    let text = '';
    let copied = 0;
    for (const { at, length, digest } of found) {
      if (at < copied) continue;
      text += original.slice(copied, at);
      redactions.push({ at: text.length, digest });
      text += REDACTED;
      copied = at + length;
    }
    return { text: text + original.slice(copied), redactions };
  }

  /** The original of a redacted text, or nothing if this daemon has not been given one of its keys. */
  restore(text: string, redactions: Redaction[] = []): string | undefined {
    let original = '';
    let copied = 0;
    for (const { at, digest } of redactions) {
      const key = this.lasting.keyOf(digest) ?? this.rotating.keyOf(digest);
      if (key === undefined) return undefined;
      original += text.slice(copied, at) + key;
      copied = at + REDACTED.length;
    }
    return original + text.slice(copied);
  }

  /** Removes keys and lone surrogates from the strings in a value. Returns the result and its JSON. */
  clean<T>(value: T): { value: T; json: string } {
    let json = JSON.stringify(value);
    if (LONE_SURROGATE.test(json) || this.redact(json) !== json)
      json = JSON.stringify(this.cleanStrings(JSON.parse(json)));
    // The value is read back from its JSON, so that state built from it is the same before and after a restart.
    return { value: JSON.parse(json), json };
  }

  private cleanStrings(value: unknown, field = ''): unknown {
    if (typeof value === 'string') return (PATH_FIELDS.has(field) ? value : this.redact(value)).toWellFormed();
    if (Array.isArray(value)) return value.map((each) => this.cleanStrings(each, field));
    if (typeof value !== 'object' || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, this.cleanStrings(each, name)]));
  }
}
