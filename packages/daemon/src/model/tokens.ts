import type { Price } from '../config/schema.ts';
import type { Tokens } from '../session/events.ts';

/** Errs high: three ASCII characters a token, and more than one token for each Chinese character. */
export function estimateTokens(text: string): number {
  const extraBytes = Buffer.byteLength(text) - text.length;
  return Math.ceil(text.length / 3 + extraBytes / 2);
}

export function priced(tokens: Tokens, price: Price | undefined): Tokens {
  if (!price) return tokens;
  const cached = tokens.cached ?? 0;
  const amount = (cached * price.cached + (tokens.input - cached) * price.input + tokens.output * price.output) / 1e6;
  return { ...tokens, cost: { amount, currency: price.currency } };
}
