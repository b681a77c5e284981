// Reads the arguments of /goal. Any text is an objective, so a typing mistake would set a goal, or drop its check.
import { closest, TetherError } from '@tether/protocol';

const FLAGS = {
  verify: 'verify',
  'max-rounds': 'maxRounds',
  'max-tokens': 'maxTokens',
  'max-cost': 'maxCost',
  'max-minutes': 'maxMinutes',
};

const FLAG_NAMES = Object.keys(FLAGS);
export const ACTIONS = ['pause', 'resume', 'clear'];
/** People try these too, and none of them is an objective. */
const GUESSED_ACTIONS = ['stop', 'cancel', 'off', 'reset', 'status', 'show', 'continue'];

function refusal(problem: string): TetherError {
  return new TetherError(
    'INVALID_PARAMS',
    `${problem} No goal was set. If it is part of the objective, put that in quotes.`,
  );
}

/** `text` is what comes before the first known flag. Unless it follows a quoted objective, it may mention other flags. */
function requireNoMistypedFlag(text: string, followsQuote: boolean): void {
  for (const [, name = '', value = ''] of text.matchAll(/\s--([\w-]*)(?=[= ]?(\S*))/g)) {
    const meant = closest(name, FLAG_NAMES);
    if (followsQuote || (meant && value && (meant === 'verify' || !Number.isNaN(Number(value)))))
      throw refusal(`/goal has no flag --${name}.${meant ? ` Did you mean --${meant}?` : ''}`);
  }
}

/** The terms that the arguments give. They have not been validated. */
export function parseTerms(args: string): unknown {
  if (/^[a-z]+$/i.test(args) && closest(args, [...ACTIONS, ...GUESSED_ACTIONS]))
    throw refusal(`/goal has no action "${args}", only ${ACTIONS.join(', ')}.`);
  const [whole = '', , quoted] = /^(["'])(.*?)\1(?=\s+--|$)/s.exec(args) ?? [];
  const [start = '', ...rest] = ` ${args.slice(whole.length)}`.split(
    new RegExp(`\\s--(${FLAG_NAMES.join('|')})(?:=|\\s+|$)`),
  );
  requireNoMistypedFlag(start, quoted !== undefined);
  const terms: Record<string, unknown> = { objective: quoted ?? start.trim() };
  for (let at = 0; at < rest.length; at += 2) {
    const value = (rest[at + 1] ?? '').trim().replace(/^(["'])((?:(?!\1).)*)\1$/s, '$2');
    terms[FLAGS[rest[at] as keyof typeof FLAGS]] = rest[at] === 'verify' ? value : Number(value);
  }
  return terms;
}
