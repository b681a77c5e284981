import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { streamChat } from '../model/chat.ts';
import { type Endpoint, resolveEndpoint } from '../model/endpoint.ts';
import { ModelFailure } from '../model/failure.ts';
import { ReplyAssembler } from '../model/reply-assembler.ts';
import type { Request } from '../model/request.ts';
import { retryDelay } from '../model/retry.ts';
import { estimateTokens, priced } from '../model/tokens.ts';
import { ids, type Reply } from '../session/events.ts';
import type { Scope } from './interfaces.ts';
import { labelled, specOf } from './toolbox.ts';

/** The models, by address, that have refused `max_tokens` since this daemon started. */
const renamedLimit = new Set<string>();

/** One step's request: logs it, sends it until an attempt succeeds, and logs the reply. */
export async function sample(scope: Scope, signal: AbortSignal): Promise<Reply> {
  const { session, host } = scope;
  signal.throwIfAborted();
  session.home.log.db.ensureRoom();
  const endpoint = selectModel(scope);
  const request = scope.requests.build(session.state.surface);
  const itemId = ids.reply(
    session.append({ type: 'step/started', bytes: request.body.length, hash: request.hash }).seq,
  );

  for (let attempt = 1; ; attempt++) {
    const assembler = new ReplyAssembler((field, text) => session.live.append(itemId, field, text));
    try {
      await streamChat(endpoint, request.body, assembler, {
        signal,
        silenceMs: host.config.retry.silence_seconds * 1000,
      });
      return logReply(scope, endpoint, request, assembler.finish(session.state.callIds));
    } catch (error) {
      const said = assembler.partial();
      if (signal.reason?.outcome === 'cancelled' && (said.text || said.reasoning))
        logReply(scope, endpoint, request, { ...said, cut: 'cancel' });
      if (!(error instanceof ModelFailure)) throw error;

      const delay = retryDelay(error, attempt, session.home.audience.watches(session.id), host.config.retry);
      const retryAt = delay === undefined ? undefined : Math.round(Date.now() + delay);
      const tokens = said.tokens && priced(said.tokens, endpoint.price);
      session.append({ type: 'step/failed', attempt, reason: error.message, retryAt, tokens });
      session.live.restart(itemId);
      if (error.kind === 'renamed-limit') {
        renamedLimit.add(addressOf(endpoint));
        return sample(scope, signal);
      }
      if (delay === undefined) throw error;
      await sleep(delay, undefined, { signal });
    }
  }
}

function addressOf({ baseUrl, selection }: Endpoint): string {
  return `${baseUrl} ${selection.label}`;
}

/** Logs whatever decides the request's bytes and is not in the log yet. */
function selectModel({ session, host, env }: Scope): Endpoint {
  const { surface, settings } = session.state;
  const endpoint = resolveEndpoint(settings, host.config, env);
  const { selection } = endpoint;
  const learnt = surface.selection?.label === selection.label && 'max_completion_tokens' in surface.selection.params;
  if (learnt || renamedLimit.has(addressOf(endpoint)) || 'max_completion_tokens' in selection.params) {
    const { max_tokens, ...rest } = selection.params;
    selection.params = { max_completion_tokens: max_tokens, ...rest };
  }
  if (!surface.prefix)
    session.append({ type: 'prefix/set', system: host.features.systemPrompt, tools: host.features.tools.map(specOf) });
  if (!isDeepStrictEqual(surface.selection, JSON.parse(JSON.stringify(selection))))
    session.append({ type: 'model/selected', ...selection });
  return endpoint;
}

function logReply(scope: Scope, endpoint: Endpoint, request: Request, reply: Reply): Reply {
  const tokens = reply.tokens ?? {
    input: Math.ceil(request.body.length / 3),
    output: estimateTokens([reply.text, reply.reasoning, ...reply.calls.map((call) => call.arguments)].join('')),
    estimated: true,
  };
  const calls = reply.calls.map((call) => labelled(scope, call));
  return scope.session.append({ type: 'step/replied', ...reply, calls, tokens: priced(tokens, endpoint.price) });
}
