import type { Result } from '@tether/protocol';
import { TetherError } from '@tether/protocol';
import type { Command } from 'commander';
import { stderr, stdout, type Target } from '../shared/index.ts';
import { jsonOption } from './options.ts';

type Details = NonNullable<Result<'model/list'>['details']>[number];

const HEADINGS = ['MODEL', 'WINDOW', 'OUTPUT', 'IMAGES', 'EFFORTS', 'PRICE: INPUT, CACHED, OUTPUT'];

function rowOf({ model, contextWindow, maxOutputTokens, vision, efforts, price, sources }: Details): string[] {
  const cell = (text: string | undefined, source: string | undefined): string =>
    text ? `${text} (${source})` : 'unknown';
  return [
    model,
    cell(String(contextWindow), sources.contextWindow),
    cell(String(maxOutputTokens), sources.maxOutputTokens),
    cell(vision ? 'yes' : 'no', sources.vision),
    cell(efforts && (efforts.join(',') || 'none'), sources.efforts),
    cell(price && `${price.input}, ${price.cached}, ${price.output} ${price.currency}`, sources.price),
  ];
}

export function addModelsCommand(program: Command, target: Target): void {
  program
    .command('models')
    .description('list the models on offer, with their limits and prices and where each figure came from')
    .option('--model <name>', "ask this model's service, and list this model first")
    .addOption(jsonOption())
    .action(async ({ model, json }: { model?: string; json?: boolean }) => {
      const { details } = await (await target.connect()).request('model/list', { model });
      if (!details)
        throw new TetherError(
          'METHOD_NOT_FOUND',
          'The running daemon is too old for this. Run `tether daemon restart`.',
        );
      if (json) return stdout.json(details);
      stdout.table([HEADINGS, ...details.map(rowOf)]);
      stderr.line(
        'The first model is the one in use. Limits are in tokens, and prices are for a million tokens.',
        'dim',
      );
    });
}
