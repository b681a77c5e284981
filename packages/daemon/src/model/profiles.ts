import type { Price, Provider } from '../config/schema.ts';
import type { Selection } from '../session/events.ts';

/** How one family of services differs on the wire. */
export interface Profile {
  /** Every assistant message carries `reasoning_content`, even an empty one. */
  alwaysSendsReasoning: boolean;
  /** The request fields that ask for a reasoning effort. */
  effort(level: string): Record<string, unknown>;
}

const DEEPSEEK_EFFORT: Record<string, string> = { minimal: 'low', medium: 'high', xhigh: 'max' };

export const PROFILES: Record<Selection['dialect'], Profile> = {
  generic: {
    alwaysSendsReasoning: false,
    effort: (level) => ({ reasoning_effort: level === 'off' ? 'none' : level }),
  },
  deepseek: {
    alwaysSendsReasoning: true,
    effort: (level) =>
      level === 'off'
        ? { thinking: { type: 'disabled' } }
        : { thinking: { type: 'enabled' }, reasoning_effort: DEEPSEEK_EFFORT[level] ?? level },
  },
};

/** Providers that need nothing but a key. `config.toml` can change any field. */
export const KNOWN_PROVIDERS: Record<string, Provider & { title: string; defaultModel: string }> = {
  deepseek: {
    title: 'DeepSeek',
    base_url: 'https://api.deepseek.com',
    api_key_env: 'DEEPSEEK_API_KEY',
    profile: 'deepseek',
    defaultModel: 'deepseek-flash',
    context_window: 1_000_000,
    max_output_tokens: 65_536,
  },
};

/** Peak prices. Off-peak is half. */
export const KNOWN_PRICES: Record<string, Price> = {
  'deepseek/deepseek-flash': { currency: 'CNY', cached: 0.04, input: 2, output: 8 },
  'deepseek/deepseek-v4-pro': { currency: 'CNY', cached: 0.3, input: 9, output: 27 },
};

/** An image that a model refuses would fail every later request, so only these families are sent one unasked. */
export const SEES_IMAGES = /deepseek-flash|gpt-(4o|4\.1|5)|claude|gemini|vision|llava|-vl\b/i;
