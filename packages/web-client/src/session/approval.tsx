// A decision that waits for the user. Its buttons come after all that is being agreed to, and work only once all has loaded.

import { type ItemOf, type SessionFeed, TetherError } from '@tether/protocol/common';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { readStored, useAction, useLoaded, useStored } from '../hooks.ts';
import { Code, Diff, spellOut } from '../text/code.tsx';
import { Markdown } from '../text/markdown.tsx';
import { Problem } from '../ui/page.tsx';
import { type Decision, type FormProps, Questions } from './questions.tsx';

type Approval = ItemOf<'approval'>;

/** A tap that was meant for what stood here a moment ago must not answer. */
const QUIET_MS = 600;
const HEADINGS = { tool: 'Approve', plan: 'Review the plan', question: 'Question' };

const asOwnVersion = (plan: string): string => `Here is my version of the plan:\n${plan}`;

/** Takes the user's version of a plan out of the browser's storage, as a message. An answer that used it has removed it. */
export function takeUnusedPlan({ id, text: original }: Approval): string | undefined {
  const text = readStored<string | null>(`plan ${id}`, null);
  localStorage.removeItem(`plan ${id}`);
  return text && text !== original ? asOwnVersion(text) : undefined;
}

function Feedback({ value, onChange, label }: { value: string; onChange(text: string): void; label: string }): VNode {
  return (
    <input
      value={value}
      aria-label={label}
      placeholder={label}
      onInput={({ currentTarget }) => onChange(currentTarget.value)}
    />
  );
}

function ToolCall({ item, isDisabled, decide }: FormProps): VNode {
  const { id, title, text, reason, rules, diff, allEdits } = item;
  const [feedback, setFeedback] = useStored(`feedback ${id}`, '');
  const button = (label: string, decision: Decision, style?: string): VNode => (
    <button
      type="button"
      class={style}
      disabled={isDisabled}
      onClick={() => decide({ ...decision, feedback: feedback.trim() || undefined })}
    >
      {label}
    </button>
  );
  return (
    <>
      {!(text && title.startsWith('$ ')) && (
        <p class="exact">
          <strong>{spellOut(title)}</strong>
        </p>
      )}
      {text && <Code text={spellOut(text)} language={title.startsWith('$ ') ? 'bash' : ''} />}
      {diff && <Diff diff={diff} />}
      {reason && <small>{reason}</small>}
      {rules && (
        <details>
          <summary>Allow this from now on</summary>
          <div class="stack">
            <Code text={spellOut(rules.join('\n'))} />
            <div class="buttons">
              {button('In this session', { decision: 'allow', remember: 'session' })}
              {button('In this workspace', { decision: 'allow', remember: 'workspace' })}
              {allEdits && button('All edits in this session', { decision: 'allow', remember: 'edits' })}
            </div>
          </div>
        </details>
      )}
      <Feedback value={feedback} onChange={setFeedback} label="Or say what to do instead" />
      <div class="buttons wide">
        {button(feedback.trim() ? 'Deny, and send this' : 'Deny', { decision: 'deny' })}
        {!feedback.trim() && button('Allow', { decision: 'allow' }, 'primary')}
      </div>
    </>
  );
}

function Plan({ item: { id, text: original = '', editable }, isDisabled, decide }: FormProps): VNode {
  const [feedback, setFeedback] = useStored(`feedback ${id}`, '');
  const [text, setText] = useStored<string | null>(`plan ${id}`, null);
  const edited = text === null || text === original ? undefined : { original, text };
  const ownVersion = edited && asOwnVersion(edited.text);
  const sendBack = (): void =>
    decide({ decision: 'deny', feedback: [feedback, ownVersion].filter(Boolean).join('\n') || undefined });
  return (
    <>
      {text === null ? (
        <Markdown text={original} />
      ) : (
        <textarea
          rows={12}
          aria-label="The plan"
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
      )}
      <Feedback value={feedback} onChange={setFeedback} label="Say what to change" />
      <div class="buttons wide">
        {editable && text === null && (
          <button type="button" disabled={isDisabled} onClick={() => setText(original)}>
            Edit
          </button>
        )}
        <button type="button" disabled={isDisabled} onClick={sendBack}>
          Keep planning
        </button>
        <button
          type="button"
          class="primary"
          disabled={isDisabled}
          onClick={() => decide({ decision: 'allow', edited, feedback: feedback || undefined })}
        >
          Carry it out
        </button>
      </div>
    </>
  );
}

interface Props {
  item: Approval;
  feed: SessionFeed;
  /** Says whether an answer is on its way. The form may be gone before the daemon has replied. */
  onAnswering(isAnswering: boolean): void;
}

export function ApprovalForm({ item, feed, onAnswering }: Props): VNode {
  const { id, from, type, truncated } = item;
  const action = useAction();
  const [isNew, setNew] = useState(true);
  useEffect(() => {
    const timer = setTimeout(() => setNew(false), QUIET_MS);
    return () => clearTimeout(timer);
  }, []);
  const whole = useLoaded(
    () => (truncated ? feed.client.request('item/get', { sessionId: from ?? feed.sessionId, itemId: id }) : undefined),
    [],
  );

  const decide = (decision: Decision): void =>
    action.run(async () => {
      onAnswering(true);
      try {
        await feed.request('session/approve', { approvalId: id, ...decision });
        localStorage.removeItem(`plan ${id}`);
      } catch (error) {
        // An answer is sent again after a lost connection, and another client may have been quicker.
        if (TetherError.codeOf(error) !== 'APPROVAL_ALREADY_ANSWERED') throw error;
      } finally {
        onAnswering(false);
      }
      for (const kind of ['feedback', 'answers']) localStorage.removeItem(`${kind} ${id}`);
    });
  const Form = { tool: ToolCall, plan: Plan, question: Questions }[type];
  const heading = `${HEADINGS[type]}${from ? ', for a subagent' : ''}`;
  return (
    <section class="approval card stack" aria-label={heading}>
      <h2 class="caption">{heading}</h2>
      <Form
        item={{ ...item, ...whole.value }}
        isDisabled={isNew || action.isBusy || (truncated === true && !whole.value)}
        decide={decide}
      />
      <Problem text={action.problem ?? whole.problem} />
      {whole.problem && (
        <button type="button" onClick={whole.reload}>
          Load it again
        </button>
      )}
    </section>
  );
}
