// The sheet with a session's settings, figures, goal, workflow, todos, children and jobs.

import {
  describeCost,
  describePhase,
  type ItemOf,
  isPhaseOver,
  type SessionFeed,
  type State,
} from '@tether/protocol/common';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useAction, useLoaded } from '../hooks.ts';
import { Link, sessionPath } from '../router.tsx';
import { Code } from '../text/code.tsx';
import { Problem, Sheet } from '../ui/page.tsx';
import { Dot } from './cards.tsx';

const JOB_TAIL_BYTES = 16_384;
const TODO_STATUSES = { pending: 'pending', in_progress: 'running', completed: 'completed' };

/** Such as `context 12% · $0.042`. */
export function figuresOf({ contextTokens, contextWindow, usage }: State): string {
  const context = contextTokens && contextWindow && `context ${Math.round((100 * contextTokens) / contextWindow)}%`;
  return [describeCost(usage.cost), context].filter(Boolean).join(' · ');
}

function Part({ title, children }: { title: string; children: ComponentChildren[] }): VNode | null {
  if (children.length === 0) return null;
  return (
    <section>
      <h3 class="caption">{title}</h3>
      <ul>
        {children.map((child, index) => (
          <li key={index}>{child}</li>
        ))}
      </ul>
    </section>
  );
}

function Job({ job, feed }: { job: ItemOf<'job'>; feed: SessionFeed }): VNode {
  const { id: jobId, title, status, ports = [] } = job;
  const [output, setOutput] = useState<string>();
  const action = useAction();
  const readOutput = async (): Promise<void> => {
    const { text } = await feed.request('job/output', { jobId, tail: JOB_TAIL_BYTES });
    setOutput(text.trimEnd() || 'No output yet.');
  };
  return (
    <div class="fold">
      <p class="summary">
        <Dot {...job} />
        <span class="title">
          {title}
          {ports.map(({ hostPort }) => ` · port ${hostPort}`)}
        </span>
        <button type="button" class="quiet" onClick={() => action.run(readOutput)}>
          {output ? 'Refresh' : 'Output'}
        </button>
        {status === 'running' && (
          <button type="button" class="quiet" onClick={() => action.run(() => feed.request('job/kill', { jobId }))}>
            Stop
          </button>
        )}
      </p>
      {output && <Code text={output} />}
      <Problem text={action.problem} />
    </div>
  );
}

interface Props {
  feed: SessionFeed;
  workspace: string;
  run(line: string): void;
  onClose(): void;
}

export function Details({ feed, workspace, run, onClose }: Props): VNode {
  const { state } = feed.view;
  const { goal, workflow, todos = [], mode, model, effort, usage } = state;
  const items = feed.view.ordered();
  const action = useAction();
  const earlierJobs = useLoaded(() => feed.request('job/list', { limit: 1000 }), []).value?.jobs ?? [];
  const jobs = new Map([...earlierJobs, ...items.filter((item) => item.kind === 'job')].map((job) => [job.id, job]));
  const entry = (status: string, text: string): VNode => (
    <p class="summary">
      <Dot status={status} />
      {text}
    </p>
  );
  const togglePlan = (): void =>
    action.run(() => feed.request('session/configure', { mode: mode === 'plan' ? 'build' : 'plan' }));

  return (
    <Sheet title="Details" onClose={onClose}>
      <div class="buttons">
        <button type="button" onClick={() => run('/model')}>
          Model: {model ?? 'default'}
        </button>
        <button type="button" onClick={() => run('/effort')}>
          Effort: {effort ?? 'default'}
        </button>
      </div>
      <label class="check">
        <input type="checkbox" checked={mode === 'plan'} onChange={togglePlan} />
        <span>
          Plan mode<small>Nothing changes until you approve a plan.</small>
        </span>
      </label>
      <Problem text={action.problem} />
      <dl>
        <dt>Folder</dt>
        <dd>{state.cwd}</dd>
        <dt>Sandbox</dt>
        <dd>{state.sandbox}</dd>
        <dt>Auto-approve</dt>
        <dd>{state.autoApprove}</dd>
        <dt>Tokens</dt>
        <dd>{`${usage.inputTokens.toLocaleString()} in, ${usage.outputTokens.toLocaleString()} out`}</dd>
        <dt>Cost</dt>
        <dd>{describeCost(usage.cost) || 'Not known'}</dd>
      </dl>
      <Part title="Goal">
        {goal
          ? [
              entry(
                { active: 'running', complete: 'completed', paused: 'pending', blocked: 'blocked' }[goal.phase],
                goal.objective,
              ),
              <small key="facts">
                {[
                  `${goal.phase}, round ${goal.roundsStarted} of ${goal.maxRounds}`,
                  goal.verify && `checked by ${goal.verify}`,
                  goal.reason,
                  goal.warning,
                ]
                  .filter(Boolean)
                  .join(' · ')}
              </small>,
            ]
          : []}
      </Part>
      <Part title={`Workflow ${workflow?.name}`}>
        {workflow?.phases.map((phase) =>
          entry(phase.failed > 0 ? 'failed' : isPhaseOver(phase) ? 'completed' : 'running', describePhase(phase)),
        ) ?? []}
      </Part>
      <Part title="Todos">{todos.map(({ status, content }) => entry(TODO_STATUSES[status], content))}</Part>
      <Part title="Subagents">
        {items
          .filter((item) => item.kind === 'child')
          .map(({ id, sessionId, title, status }) => (
            <Link key={id} to={sessionPath(workspace, sessionId)} class="summary">
              <Dot status={status} />
              {title}
            </Link>
          ))}
      </Part>
      <Part title="Jobs">
        {[...jobs.values()].map((job) => (
          <Job key={job.id} job={job} feed={feed} />
        ))}
      </Part>
    </Sheet>
  );
}
