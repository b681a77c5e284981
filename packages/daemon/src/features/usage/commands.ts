import { type CacheLedger, describeCost } from '@tether/protocol';
import type { SlashCommand } from '../../core/slash-command.ts';
import { columns, plural, withCommas } from '../../platform/text.ts';
import { ledgerOf } from './ledger.ts';
import { windowOf } from './window.ts';

const BAR_WIDTH = 30;
const MAX_CHARTED_REQUESTS = 60;
const LISTED_MISSES = 20;

const percent = (share: number): string => `${(Math.floor(share * 1000) / 10).toFixed(1)}%`;

function formatCost({ unpriced }: CacheLedger, amounts: Record<string, number>): string {
  const known = Object.entries(amounts).map(([currency, amount]) => `${amount.toFixed(4)} ${currency}`);
  if (known.length === 0) return 'unknown (no price is set for this model)';
  return known.join(' + ') + (unpriced > 0 ? `, and unknown for ${plural(unpriced, 'request')}` : '');
}

export const cacheCommand: SlashCommand = {
  name: 'cache',
  description: 'Show the cache hit rate, the cost, and the reason for each miss',
  async run(_, { agent: { session } }) {
    const ledger = await ledgerOf(session.store, session.id);
    const { requests, hitRate, inputTokens, cachedTokens, outputTokens } = ledger;
    if (requests.length === 0) return { text: 'The session has made no request yet.' };
    const chart = requests
      .slice(-MAX_CHARTED_REQUESTS)
      .map(({ input, cached }) => (input && cached !== undefined ? '▁▂▃▄▅▆▇█'[Math.round((7 * cached) / input)] : '·'));
    const misses = requests.flatMap(({ request, turn, miss }) =>
      miss ? `  request ${request}, turn ${turn}: ${miss.reason}` : [],
    );
    const input = `${withCommas(inputTokens)} in (${withCommas(cachedTokens)} cached)`;
    const table = columns([
      ['Hit rate', hitRate === undefined ? 'unknown (the service does not say)' : percent(hitRate)],
      ['Tokens', `${input}, ${withCommas(outputTokens)} out, in ${plural(requests.length, 'request')}`],
      ['Cost', formatCost(ledger, ledger.cost)],
      ['Saved', formatCost(ledger, ledger.saved)],
      [`Last ${chart.length}`, chart.join('')],
    ]);
    const omitted = misses.length - LISTED_MISSES;
    const earlier = omitted > 0 ? [`  ${omitted} earlier ones are in \`tether cache --json\`.`] : [];
    return { text: [table, 'Misses:', ...earlier, ...misses.slice(-LISTED_MISSES)].join('\n') };
  },
};

export const contextCommand: SlashCommand = {
  name: 'context',
  description: "Show what fills the model's window",
  run(_, { agent }) {
    const { tokens, window, threshold, parts } = windowOf(agent);
    const most = Math.max(...parts.map((part) => part.tokens));
    const rows = parts.map((part) => [
      part.name,
      withCommas(part.tokens).padStart(9),
      '█'.repeat(Math.ceil((BAR_WIDTH * part.tokens) / most)),
    ]);
    const compacts = threshold === undefined ? '' : ` Compaction starts at ${withCommas(threshold)}.`;
    const used = `${withCommas(tokens)} of ${withCommas(window)} tokens (${percent(tokens / window)}).`;
    return { text: `${used}${compacts}\n${columns(rows)}`.trim() };
  },
};

export const costCommand: SlashCommand = {
  name: 'cost',
  aliases: ['usage'],
  description: "Show the session's tokens and cost, with its children's",
  yieldsToUser: true,
  run(_, { agent }) {
    const { requests, inputTokens, cachedTokens, outputTokens, cost } = agent.session.view.state.usage;
    return {
      text: columns([
        ['Cost', describeCost(cost) || (requests > 0 ? 'unknown (no price is set for this model)' : 'nothing yet')],
        ['Requests', withCommas(requests)],
        ['Input', `${withCommas(inputTokens)} tokens, ${withCommas(cachedTokens)} of them cached`],
        ['Output', `${withCommas(outputTokens)} tokens`],
      ]),
    };
  },
};
