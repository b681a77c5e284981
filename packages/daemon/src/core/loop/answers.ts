// Checks a person's answer to an approval, and stores it with what it grants.

import { TetherError } from '@tether/protocol';
import { unifiedDiff } from '../../platform/fs/diff.ts';
import { type Delivery, deliver } from '../session/deliver.ts';
import type { Answer, CallResult, Question } from '../session/events.ts';
import type { Session } from '../session/session.ts';
import { ALL_EDITS, type CallScope } from '../tool.ts';

function problemWith(
  { remember, edited, decision }: Answer,
  question: Question | undefined,
  { store }: Session,
): string | undefined {
  if (remember === 'edits' && !question?.allEdits) return 'This approval does not offer to allow all edits.';
  if (!edited) return undefined;
  if (decision !== 'allow' || !question?.editable) return 'This approval cannot be answered with an edited text.';
  if (question.kind === 'plan' && !edited.text.trim()) return 'The edited plan is empty.';
  // The log would keep a placeholder for the key, and that would be written.
  const holdsKey = [edited.original, edited.text].some((text) => store.credentials.redact(text) !== text);
  return holdsKey
    ? 'The text holds a key, so it cannot be sent. Accept it as proposed, and edit it afterwards.'
    : undefined;
}

/** A text that is as it was is no edit. A plan's changes are counted from what the model wrote, whatever a client says. */
function realEdit({ edited }: Answer, question: Question | undefined): Answer['edited'] {
  if (!edited || edited.text === edited.original) return undefined;
  return question?.kind === 'plan' ? { ...edited, original: question.text ?? '' } : edited;
}

export function storeAnswer(session: Session, approvalId: string, given: Answer): void {
  const approval = session.state.findPendingApproval(approvalId);
  const answer = { ...given, edited: realEdit(given, approval) };
  const problem = problemWith(answer, approval, session);
  if (problem) throw new TetherError('INVALID_PARAMS', problem);
  const { decision, remember } = answer;
  const offered = remember === 'edits' ? [ALL_EDITS] : (approval?.rules ?? []);
  const rules = decision === 'allow' && remember ? offered : [];
  const answered: Delivery = { session, event: { type: 'approval/answered', approvalId, ...answer } };
  if (remember === 'workspace') {
    const alsoWrite = (): void => {
      for (const rule of rules) session.store.grants.add(rule);
    };
    deliver([answered], { durable: true, alsoWrite });
  } else {
    const grants = rules.map((rule): Delivery => ({ session, event: { type: 'grant/changed', rule, granted: true } }));
    deliver([...grants, answered], { durable: true });
  }
}

/** What a person changed in a proposal, for the model. */
export function describeEdit(name: string, { original, text }: NonNullable<Answer['edited']>): string {
  return unifiedDiff(name, Buffer.from(original), Buffer.from(text)).trimEnd();
}

export function userEditOf({ call }: CallScope): Answer['edited'] {
  return call.approvals[0]?.answer?.edited;
}

/** Tells the model what a person made of the file that it proposed. If the call failed, their work must not be lost. */
export function userEditNote(scope: CallScope, { status }: CallResult): string[] {
  const edited = userEditOf(scope);
  if (!edited || scope.call.effect !== 'write') return [];
  const heading =
    status === 'completed'
      ? 'The user changed your proposal before it was written:'
      : 'The user had changed your proposal. Include their change when you try again:';
  return [heading, describeEdit('proposal', edited)];
}
