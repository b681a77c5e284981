// After an upgrade, the old daemon goes on serving until no turn runs. This file says what it cannot be asked.

import { VERSION } from './constants.ts';
import { TetherError } from './errors.ts';
import type { MethodName } from './schemas/index.ts';

/**
 * A daemon ignores the params that it does not know. These are, for each release, the later ones without which it would do
 * something other than was asked, such as edit the user's checkout in place of a worktree.
 */
export const PARAMS_UNKNOWN_TO: Record<string, Partial<Record<MethodName, string[]>>> = {
  '0.1.0': {
    'session/create': ['worktree', 'base', 'recover'],
    'session/configure': ['recover'],
    'session/approve': ['edited'],
    'session/search': ['inSession'],
  },
};

const lacks = (version: string, what: string): string =>
  `The daemon is Tether ${version}, which does not have ${what}. This client is ${VERSION}. ` +
  'Run `tether daemon restart` with the newer Tether, and try again. Turns carry on.';

/** Throws if a daemon of this version would ignore a param that matters. */
export function checkParamsKnown(version: string, method: MethodName, params: object | undefined): void {
  const given = (params ?? {}) as Record<string, unknown>;
  const unknown = PARAMS_UNKNOWN_TO[version]?.[method]?.find((name) => given[name]);
  if (unknown) throw new TetherError('INVALID_PARAMS', lacks(version, `"${unknown}" in ${method}`));
}

/** Adds the likely cause and the remedy when a daemon of another version does not know a method. */
export function explainUnknownMethod(version: string, method: MethodName, error: unknown): unknown {
  if (version === VERSION || TetherError.codeOf(error) !== 'METHOD_NOT_FOUND') return error;
  return new TetherError('METHOD_NOT_FOUND', lacks(version, method));
}
