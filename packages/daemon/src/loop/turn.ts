import { Guards, limitReached } from './guards.ts';
import type { Scope, TurnEnd } from './interfaces.ts';
import { closeCalls, runCalls } from './pipeline.ts';
import { sample } from './sample.ts';

/**
 * Takes steps until nothing is owed. All that it decides by is in the log, so the same code starts a turn and carries one
 * on after a failure or a restart.
 */
export async function runTurn(scope: Scope, signal: AbortSignal): Promise<TurnEnd> {
  const { session } = scope;
  const guards = new Guards(session);
  for (;;) {
    await runCalls(scope, guards, signal);
    const stuck = guards.review();
    if (stuck) return stuck;

    claimInput(scope, guards);
    if (!session.state.owed) return { outcome: 'completed' };

    const limit = limitReached(scope);
    if (limit) return sumUp(scope, limit, signal);

    await admitContext(scope, signal);
    guards.observe(await sample(scope, signal));
  }
}

function claimInput({ session }: Scope, guards: Guards): void {
  const inputs = session.state.inbox.claimable(!session.state.turn?.claimed);
  if (inputs.length === 0) return;
  session.append({ type: 'input/claimed', inputIds: inputs.map((input) => input.id) });
  if (inputs.some((input) => input.source === 'human')) guards.startAfresh();
}

async function admitContext(scope: Scope, signal: AbortSignal): Promise<void> {
  const { session, host } = scope;
  for (const source of host.features.context) {
    const text = await source.read(scope, signal);
    if (text === undefined || text === session.state.surface.context.get(source.name)) continue;
    session.append({ type: 'context/added', source: source.name, text });
  }
}

/** The grace step. The tools stay in the request, for the cache's sake, but none runs. */
async function sumUp(scope: Scope, limit: string, signal: AbortSignal): Promise<TurnEnd> {
  const text = `This turn has reached its limit of ${limit}. Call no more tools. Say what is done, what is not, and what to do next.`;
  scope.session.append({ type: 'context/added', source: 'limit', text });
  await sample(scope, signal);
  closeCalls(scope.session, () => ({
    status: 'cancelled',
    code: 'LIMIT_REACHED',
    text: 'Not run: the turn had reached its limit.',
  }));
  return { outcome: 'limit', reason: `The turn reached its limit of ${limit}.` };
}
