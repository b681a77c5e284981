import { exec } from 'node:child_process';
import { homeOf } from '@tether/protocol';
import { secretsAmong } from '../config/variables.ts';
import type { Secrets } from '../session/secrets.ts';
import type { Endpoint } from './endpoint.ts';
import { ModelFailure } from './failure.ts';

/** Short enough for tokens that expire, and long enough that a password manager is not asked at each step. */
const KEPT_MS = 5 * 60_000;
const PATIENCE_MS = 60_000;

const printed = new Map<string, { key: Promise<string>; until: number }>();

function run(command: string, { env }: Endpoint, signal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { env, cwd: homeOf(env), timeout: PATIENCE_MS, signal };
    exec(command, options, (error, stdout) => {
      const key = stdout.trim().split('\n')[0]?.trim() ?? '';
      if (!error && /^[ -~]+$/.test(key)) return resolve(key);
      // What it printed may be a key, so none of it is quoted.
      const what = error ? `failed (${error.code ?? error.signal})` : 'printed no key';
      reject(
        signal.aborted ? signal.reason : new ModelFailure('refused', `api_key_command ${what}. Try it in a shell.`),
      );
    }).stdin?.end();
  });
}

/** Returns whether a key had been printed, so that a new one is worth trying. */
export function forgetKey({ keyCommand = '' }: Endpoint): boolean {
  return printed.delete(keyCommand);
}

/** The endpoint with its key, and all that it will send known as secret. */
export async function authorised(endpoint: Endpoint, secrets: Secrets, signal: AbortSignal): Promise<Endpoint> {
  const { keyCommand, headers } = endpoint;
  for (const secret of secretsAmong(headers)) secrets.add(secret);
  if (!keyCommand) return endpoint;
  const known = printed.get(keyCommand);
  const kept = known && known.until > Date.now() ? await known.key.catch(() => undefined) : undefined;
  if (kept) return { ...endpoint, key: kept };
  const printing = run(keyCommand, endpoint, signal);
  printed.set(keyCommand, { key: printing, until: Date.now() + KEPT_MS });
  const key = await printing;
  secrets.add(key);
  return { ...endpoint, key };
}
