export const REDACTED = '[key withheld]';

/** Local servers take placeholders such as `ollama` for a key. Those are ordinary words, and must stay in text. */
const SHORTEST_KEY = 12;

/** `JSON.stringify` writes a surrogate as an escape only when it stands alone. */
const LONE_SURROGATE = /\\ud[89a-f]/;

/** The keys that this daemon has been given, and the one place where text is made fit to store and to send. */
export class Secrets {
  private readonly keys = new Set<string>();

  add(key: string): void {
    if (key.length >= SHORTEST_KEY) this.keys.add(key);
  }

  redact(text: string): string {
    let clean = text;
    for (const key of this.keys) clean = clean.replaceAll(key, REDACTED);
    return clean;
  }

  /** A value with no key and no lone surrogate in any string, and its JSON. */
  clean<T>(value: T): { value: T; json: string } {
    let json = JSON.stringify(value);
    if (LONE_SURROGATE.test(json) || [...this.keys].some((key) => json.includes(JSON.stringify(key).slice(1, -1)))) {
      json = JSON.stringify(value, (_, part) => (typeof part === 'string' ? this.redact(part).toWellFormed() : part));
    }
    // Always the stored form, so that a fold is the same before and after a restart.
    return { value: JSON.parse(json), json };
  }
}
