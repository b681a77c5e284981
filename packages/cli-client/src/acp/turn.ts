import { randomUUID } from 'node:crypto';
import { type ContentBlock, RequestError, type StopReason } from '@agentclientprotocol/sdk';
import { answerTo } from '../answers.ts';
import { isBusy, isCommand } from '../sessions.ts';
import { inputOf } from './prompt.ts';
import type { Relay } from './relay.ts';
import { fenced } from './tool-calls.ts';
import { remark } from './updates.ts';

const STOP_REASONS: Record<string, StopReason> = {
  completed: 'end_turn',
  blocked: 'end_turn',
  cancelled: 'cancelled',
  limit: 'max_turn_requests',
};

/** Hands a prompt over. Resolves with what to wait for, or with nothing if it set no work going. */
async function deliver(relay: Relay, blocks: ContentBlock[]): Promise<{ inputId?: string } | undefined> {
  const { client, sessionId, approvals } = relay;
  const input = inputOf(blocks);
  const { text } = input;
  if (blocks[0]?.type === 'text' && isCommand(blocks[0].text)) {
    const result = await client.request('session/command', { sessionId, line: text });
    if (result.text) await relay.send([remark(randomUUID(), fenced(result.text))]);
    return result.inputId ? result : undefined;
  }
  const { id: approvalId, questions } = approvals.find(({ type }) => type === 'question') ?? {};
  if (approvalId && questions) {
    const lines = text.trim().split(/\s*\n\s*/);
    const answers = questions.map((question, index) =>
      answerTo(question, (lines.length === questions.length && lines[index]) || text),
    );
    if (input.attachments.length > 0) await client.request('session/inject', { sessionId, ...input });
    await client.request('session/approve', { sessionId, approvalId, decision: 'allow', answers });
    return {};
  }
  // An editor may have dropped these, and nothing goes on until they are answered.
  for (const approval of approvals) relay.ask(approval);
  return client.request(isBusy(relay.view.state) ? 'session/steer' : 'session/prompt', { sessionId, ...input });
}

/** One turn as ACP counts them. It ends when the session settles, or when a question needs the user's next message. */
export async function promptTurn(relay: Relay, blocks: ContentBlock[]): Promise<StopReason> {
  const { client, sessionId } = relay;
  const work = await relay.inOrder(async () => {
    const delivered = await deliver(relay, blocks);
    if (delivered?.inputId) relay.typed.add(delivered.inputId);
    return delivered;
  });
  await relay.caughtUp();
  if (!work) return 'end_turn';
  const over = new AbortController();
  const asked = relay.until(() => relay.approvals.some(({ type }) => type === 'question'), over.signal);
  const settled = client
    .request('session/wait', { sessionId, inputId: work.inputId })
    .then((first) => (first.outcome === 'completed' ? client.request('session/wait', { sessionId }) : first));
  const end = await Promise.race([settled, asked]).finally(() => over.abort());
  await relay.caughtUp();
  if (!end) return 'end_turn';
  const stopReason = STOP_REASONS[end.outcome];
  if (!stopReason) throw new RequestError(-32603, end.reason ?? `The turn ended as ${end.outcome}.`);
  if (end.reason && end.outcome !== 'cancelled') await relay.send([remark(randomUUID(), end.reason)]);
  return stopReason;
}
