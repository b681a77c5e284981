// One session: its transcript, what waits for the user, and the input box.

import { describePhase, type SessionFeed, type State } from '@tether/protocol/common';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { newId, useAction, useStored } from '../hooks.ts';
import { type Link as DaemonLink, useClient } from '../link/use-client.ts';
import { refreshWorkspaces } from '../link/use-workspaces.ts';
import { Link, navigate, sessionPath } from '../router.tsx';
import { Icon } from '../ui/icon.tsx';
import { LinkBanner, Loading, Page, Problem } from '../ui/page.tsx';
import { ApprovalForm, takeUnusedPlan } from './approval.tsx';
import { CommandResult, type Shown } from './command-result.tsx';
import { Composer, type Draft } from './composer.tsx';
import { Details, figuresOf } from './details.tsx';
import { type Outgoing, useOutbox } from './outbox.ts';
import { Transcript } from './transcript.tsx';
import { useFeed } from './use-feed.ts';

const NO_DRAFT: Draft = { text: '', images: [] };
const NOT_STORED = "This browser's storage is full. Keep the page open until this message has been sent.";
const PLAN_NOT_USED = 'The plan was settled without your changes. They are in the input box.';
/** A longer answer to a command gets a sheet of its own. */
const MAX_INLINE_ANSWER = 90;

function progressOf({ todos = [], goal, workflow }: State): string {
  const done = todos.filter(({ status }) => status === 'completed').length;
  const phase = workflow?.status === 'running' ? workflow.phases.at(-1) : undefined;
  const parts = [
    phase && describePhase(phase),
    goal && goal.phase !== 'complete' && `goal ${goal.phase}`,
    done < todos.length && `todos ${done}/${todos.length}`,
  ];
  return parts.filter(Boolean).join(' · ');
}

function Activity({ feed, note }: { feed: SessionFeed; note?: string }): VNode {
  const { state } = feed.view;
  const { status, outcome, activity, retry } = state;
  const action = useAction();
  const canResume = status === 'interrupted' || (status === 'idle' && outcome === 'error');
  const doing = {
    running: activity ?? 'Working',
    waiting: 'Waiting for you',
    interrupted: 'Interrupted',
    idle: activity ?? '',
  }[status];
  return (
    <div class="activity">
      {status !== 'idle' && <span class={`dot ${status}`} />}
      <span class="title">
        {action.problem ?? note ?? (retry ? `Attempt ${retry.attempt} failed. ${retry.reason}` : doing)}
      </span>
      {/* A screen reader hears of a change of status, and not of every step. */}
      <span class="unseen" role="status">
        {note ?? (status === 'idle' ? `Turn ${outcome ?? 'not started'}` : status)}
      </span>
      {canResume && (
        <button type="button" onClick={() => action.run(() => feed.request('session/resume', {}))}>
          Resume
        </button>
      )}
      <span>{progressOf(state)}</span>
    </div>
  );
}

function OpenSession({ feed, link, workspace }: { feed: SessionFeed; link: DaemonLink; workspace: string }): VNode {
  const { sessionId, view } = feed;
  const { title = 'New session', model, mode, relation, parentId } = view.state;
  const [draft, setDraft, isDraftStored] = useStored(`draft ${sessionId}`, NO_DRAFT);
  const [sheet, setSheet] = useState<Shown | 'details'>();
  const [message, setMessage] = useState<{ note?: string; problem?: string }>({});
  useEffect(refreshWorkspaces, [title, view.state.status]);
  const putBack = ({ text, images }: Draft): void =>
    setDraft((now) => ({ text: [text, now.text].filter(Boolean).join('\n'), images: [...images, ...now.images] }));

  const outbox = useOutbox(feed, {
    onRefused(input, problem) {
      putBack(input);
      setMessage({ problem });
    },
    onResult(line, result) {
      const { text = '', prompt, choices, copy } = result;
      if (prompt) putBack({ text: prompt, images: [] });
      if (result.sessionId) navigate(sessionPath(workspace, result.sessionId));
      // The output of a `!` command is on its job's card.
      else if (line.startsWith('!')) return;
      else if (choices || copy || text.length > MAX_INLINE_ANSWER || text.includes('\n')) setSheet({ line, result });
      else setMessage({ note: text || undefined });
    },
  });
  const send = (input: Draft, delivery: Outgoing['delivery']): void => {
    setMessage({});
    setSheet(undefined);
    outbox.send({ ...input, delivery, requestId: newId() });
  };
  const run = (line: string): void => send({ text: line, images: [] }, 'prompt');
  const close = (): void => setSheet(undefined);
  const approvals = view.ordered().filter((item) => item.kind === 'approval');
  const approval = approvals.find(({ status }) => status === 'pending');
  const settledPlans = approvals.filter(({ type, status }) => type === 'plan' && status !== 'pending');
  const [isAnswering, setAnswering] = useState(false);
  useEffect(() => {
    if (isAnswering) return;
    for (const text of settledPlans.flatMap((plan) => takeUnusedPlan(plan) ?? [])) {
      putBack({ text, images: [] });
      setMessage({ problem: PLAN_NOT_USED });
    }
  }, [settledPlans.length, settledPlans.at(-1)?.id, isAnswering]);

  const actions = (
    <>
      <Link to={`${sessionPath(workspace, sessionId)}/review`} class="button quiet" label="Changes">
        <Icon name="changes" />
        <span class="wide-only">Changes</span>
      </Link>
      <button type="button" class="quiet" aria-label="Details" onClick={() => setSheet('details')}>
        <Icon name="details" />
        <span class="wide-only">Details</span>
      </button>
    </>
  );
  const subtitle = [mode === 'plan' && 'Plan mode', figuresOf(view.state), model].filter(Boolean).join(' · ');
  return (
    <Page
      title={title}
      subtitle={subtitle}
      back={relation === 'child' && parentId ? sessionPath(workspace, parentId) : '/'}
      actions={actions}
    >
      <LinkBanner link={link} />
      <Transcript feed={feed} workspace={workspace} lastSent={outbox.waiting.at(-1)?.requestId}>
        {outbox.waiting.map(({ requestId, text }) => (
          <div key={requestId} class="prompt queued">
            <p class="exact">{text}</p>
            <small>Sending…</small>
          </div>
        ))}
        {approval && <ApprovalForm key={approval.id} item={approval} feed={feed} onAnswering={setAnswering} />}
      </Transcript>
      <div class="column foot">
        <Problem text={message.problem ?? (isDraftStored && outbox.isStored ? undefined : NOT_STORED)} />
        <Activity feed={feed} note={message.note} />
        <Composer
          feed={feed}
          draft={draft}
          onChange={(change) => {
            setDraft(change);
            setMessage({});
          }}
          onSend={(delivery) => {
            // The draft goes first, because the storage may not have room for its images twice.
            setDraft(NO_DRAFT);
            send(draft, delivery);
          }}
        />
      </div>
      {sheet === 'details' && <Details feed={feed} workspace={workspace} run={run} onClose={close} />}
      {sheet && sheet !== 'details' && <CommandResult {...sheet} run={run} onClose={close} />}
    </Page>
  );
}

export function SessionView({ workspace, sessionId }: { workspace: string; sessionId: string }): VNode {
  const link = useClient(workspace);
  const { feed, problem } = useFeed(link.client, sessionId);
  if (feed?.client === link.client) return <OpenSession feed={feed} link={link} workspace={workspace} />;
  return (
    <Page title="Session">
      <LinkBanner link={link} />
      {problem ? <Problem text={link.problem ? undefined : problem} /> : <Loading />}
    </Page>
  );
}
