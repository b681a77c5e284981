import { expect, test } from 'vitest';
import * as z from 'zod';
import { unknownParams } from './unknown-params.ts';

const Part = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text') }),
  z.object({ type: z.literal('file'), startLine: z.int().optional() }),
]);
const Params = z.object({
  dryRun: z.boolean().optional(),
  parts: z.array(Part).nullish(),
  env: z.record(z.string(), z.string()).optional(),
});

test.each([
  [{ dryRun: true, parts: null, env: { dry_run: '1' } }, []],
  [{ 'DRY-RUN': true }, [{ path: 'DRY-RUN', meant: 'dryRun' }]],
  [{ dry_run: true, dryRun: true, constructor: 1 }, [{ path: 'dry_run' }, { path: 'constructor' }]],
  [
    { parts: [{ type: 'text' }, { type: 'file', start_line: 1 }] },
    [{ path: 'parts.1.start_line', meant: 'startLine' }],
  ],
])('the unknown keys of %j', (params, expected) => {
  expect([...unknownParams(Params, params)]).toEqual(expected);
});
