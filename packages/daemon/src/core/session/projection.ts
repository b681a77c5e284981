// Turns each stored event into a patch of the view that clients have.

import { type Item, type ItemOf, KiB, type Patch, type Usage, type View } from '@tether/protocol';
import { expected } from '../../platform/expected.ts';
import type { Tokens } from '../../platform/model/messages.ts';
import { head, oneLine, tail } from '../../platform/text.ts';
import { describeRewind } from './change-history.ts';
import { bringsImagesBack, type EventOf, type FeatureEvent, ids, type Logged } from './events.ts';
import type { SessionState } from './state.ts';

/** Each event reserves this many positions in the view, which is more than the inputs or calls that it can add. */
export const ORDERS_PER_EVENT = 2048;
const INPUT_PREVIEW = 16 * KiB;
const RESULT_PREVIEW = 2 * KiB;
const DIFF_PREVIEW = 16 * KiB;
/** Room for the longest command, which an approval must show whole. */
const APPROVAL_PREVIEW = 256 * KiB;

const NO_USAGE: Usage = { requests: 0, inputTokens: 0, cachedTokens: 0, outputTokens: 0, cost: {} };
const APPROVAL_STATUS = { allow: 'allowed', deny: 'denied', cancel: 'cancelled' } as const;

/** Where an item that an event makes stands in the view. `index` tells apart several items of one event. */
export function positionOf({ seq }: { seq: number }, state: SessionState, index = 0): Pick<Item, 'order' | 'turn'> {
  return { order: seq * ORDERS_PER_EVENT + index, turn: state.turns.length };
}

/** What an event changes in the clients' view. `state` and `view` are those from before the event. */
export function project(event: Logged, state: SessionState, view: View): Patch {
  const patch = projectCore(event, state, view);
  for (const [slice, after] of state.slicesAfter(event)) {
    const slicePatch = slice.definition.project?.(event, { before: state.slices.get(slice), after, core: state, view });
    if (slicePatch?.items) patch.items = [...(patch.items ?? []), ...slicePatch.items];
    if (slicePatch?.removed) patch.removed = [...(patch.removed ?? []), ...slicePatch.removed];
    if (slicePatch?.state) patch.state = { ...patch.state, ...slicePatch.state };
  }
  return patch;
}

function projectCore(event: Logged, state: SessionState, view: View): Patch {
  const turn = state.turns.length;
  const position = (index = 0): Pick<Item, 'order' | 'turn'> => positionOf(event, state, index);
  const openItem = <K extends Item['kind']>(_kind: K, id: string): ItemOf<K> =>
    expected(view.items.get(id), id) as ItemOf<K>;
  const pendingReplyIds = (): string[] | undefined =>
    state.pendingReplyId === undefined ? undefined : [state.pendingReplyId];
  const noticeItem = (level: ItemOf<'notice'>['level'], text: string, index = 0): ItemOf<'notice'> => {
    return { id: ids.notice(event.seq), ...position(index), kind: 'notice', status: 'completed', level, text };
  };
  const notice = (level: ItemOf<'notice'>['level'], text: string): Patch => ({ items: [noticeItem(level, text)] });
  const turnItem = (turn: number, seq: number, startedAt: number): ItemOf<'turn'> => {
    return { id: ids.turn(turn), order: seq * ORDERS_PER_EVENT, turn, kind: 'turn', status: 'running', startedAt };
  };
  const activeState = { status: state.pendingApproval ? 'waiting' : 'running', outcome: null } as const;

  switch (event.type) {
    case 'session/created':
      return { state: { status: 'idle', createdAt: event.time, ...event.settings, turn: 0, usage: NO_USAGE } };
    case 'session/configured':
      return { state: { ...event.settings, ...Object.fromEntries(event.cleared?.map((name) => [name, null]) ?? []) } };
    case 'session/forked': {
      const items = event.items.map((item, index) => ({
        ...item,
        id: `earlier-${index}`,
        ...position(index),
        truncated: undefined,
        images: undefined,
      }));
      const text = `Forked from ${state.settings.parentId} at its turn ${event.turn}.`;
      return { items: [...items, noticeItem('info', text, items.length)], state: { model: event.selection.label } };
    }
    case 'rewind/started':
      // The item stays open, so that after a crash the next daemon loads this session and finishes the rewind.
      return { items: [{ ...noticeItem('info', 'Rewinding.'), status: 'running' }] };
    case 'rewind/ended': {
      const rewind = expected(state.changeHistory.activeRewind, 'a rewind');
      const level = event.failure || event.spared?.length ? 'warning' : 'info';
      const text = describeRewind(rewind, event, state.settings.cwd);
      const items: Item[] = [{ ...openItem('notice', ids.notice(rewind.seq)), status: 'completed', level, text }];
      const changedConversation = rewind.conversation !== undefined && !event.failure;
      return { items, state: changedConversation ? { status: 'idle', outcome: null, activity: null } : undefined };
    }
    case 'model/selected':
      return { state: { model: event.label, contextWindow: event.window } };
    case 'summary/started':
      return { state: { activity: 'Summarising the conversation' } };
    case 'summary/ended':
      return { state: { activity: null, usage: addRequest(view.state.usage, event.tokens) } };
    case 'context/compacted': {
      if (bringsImagesBack(event))
        return notice(
          'info',
          'The model did not reply without the images either, so they are back in the conversation.',
        );
      if (event.reason === 'image refused') return notice('warning', `Images were left out. ${event.failure}`);
      if (event.saved) {
        const text =
          "The input is too large for the model's window. The model has its start and end, and can read the rest in:";
        return notice('warning', [text, ...event.saved].join('\n'));
      }
      const what =
        event.summary === undefined ? 'Long results were shortened' : 'Older messages were replaced by a summary';
      const how = event.failure ? ` It was made without the model. ${event.failure}` : '';
      return notice(event.failure ? 'warning' : 'info', `${what}, at ${event.before} tokens (${event.reason}).${how}`);
    }
    case 'window/learnt': {
      if (event.window === event.assumed) return {};
      const text = `The window of ${event.label} is now taken to be ${event.window} tokens, not ${event.assumed}.`;
      return notice('warning', `${text} Set context_window or TETHER_CONTEXT_WINDOW.`);
    }

    case 'input/queued': {
      const { delivery, source } = event;
      const attachments = event.attachments?.map(({ name }) => name);
      const preview = markIfTruncated({ text: event.text }, { text: head(event.text, INPUT_PREVIEW) });
      const images = event.attachments?.filter(({ image }) => image).length;
      const fields = { delivery, source, attachments, ...preview, ...(images ? { images } : {}) };
      const items: Item[] = [{ id: ids.input(event.seq), ...position(), kind: 'user', status: 'queued', ...fields }];
      if (delivery === 'inject' || state.settings.relation === 'child') return { items };
      // If the notice may wake the session, the turn's start clears this at once.
      if (source !== 'human') {
        const activity = 'A notice waits. `tether resume` delivers it.';
        return { items, state: view.state.status === 'idle' ? { activity } : undefined };
      }
      return { items, state: { promptedAt: event.time, title: view.state.title ?? oneLine(event.text, 100) } };
    }
    case 'input/withdrawn':
      return { removed: [event.inputId], ...(event.reason && notice('warning', event.reason)) };
    case 'input/claimed': {
      const inputs = event.inputIds.map(
        (id, index): Item => ({ ...openItem('user', id), ...position(2 * index), status: 'completed' }),
      );
      const calls = state.callsFromInputs(event).map(({ itemId: id, name, title, effect }): Item => {
        const index = Number(id.split('-').at(-1));
        return { id, ...position(2 * index + 1), kind: 'tool', status: 'pending', name, title, effect };
      });
      return { items: [...inputs, ...calls] };
    }

    case 'turn/started':
      return {
        items: [turnItem(turn + 1, event.seq, event.time)],
        state: { ...activeState, turn: turn + 1, activity: null },
      };
    case 'turn/resumed': {
      const { seq, startedAt } = expected(state.turn, 'a turn');
      return { items: [turnItem(turn, seq, startedAt)], state: { ...activeState, activity: null } };
    }
    case 'turn/ended': {
      const { outcome, reason, files, time: endedAt } = event;
      const [question] = state.questionsOfCommands;
      const status = outcome === 'interrupted' ? outcome : question ? 'waiting' : 'idle';
      return {
        items: [{ ...openItem('turn', ids.turn(turn)), status: outcome, endedAt, text: reason, files }],
        removed: pendingReplyIds(),
        state: { status, outcome, activity: reason ?? question?.title ?? null, retry: null },
      };
    }

    case 'step/started':
      return {
        items: [{ id: ids.reply(event.seq), ...position(), kind: 'assistant', status: 'running' }],
        removed: pendingReplyIds(),
        state: { activity: 'Waiting for the model', ...(view.state.retry && { retry: null }) },
      };
    case 'step/failed': {
      const { attempt, retryAt, reason } = event;
      const retry = retryAt === undefined ? null : { attempt, at: retryAt, reason };
      return { state: { retry, usage: addRequest(view.state.usage, event.tokens) } };
    }
    case 'step/postponed': {
      const { attempt, until: at, reason } = event;
      return { ...notice('warning', reason), state: { activity: reason, retry: { attempt, at, reason } } };
    }
    case 'step/replied': {
      const { text, reasoning } = event;
      const reply = openItem('assistant', expected(state.pendingReplyId, 'a reply'));
      const status = event.cut === 'cancel' ? 'cancelled' : 'completed';
      const shown: Item[] = text || reasoning ? [{ ...reply, status, text, reasoning }] : [];
      const calls = event.calls.map(({ name, title, effect, locations }, index): Item => {
        const id = ids.call(event.seq, index);
        return { id, ...position(index), kind: 'tool', status: 'pending', name, title, effect, locations };
      });
      return {
        items: [...shown, ...calls],
        removed: shown.length > 0 ? undefined : [reply.id],
        state: {
          usage: addRequest(view.state.usage, event.tokens),
          contextTokens: (event.tokens?.input ?? 0) + (event.tokens?.output ?? 0),
          ...(view.state.retry && { retry: null }),
        },
      };
    }

    case 'approval/asked': {
      const { approvalId: id, call: callId, kind: type, title, reason, rules, questions, text, diff } = event;
      const offers = { allEdits: event.allEdits, editable: event.editable };
      const preview = { text: text && head(text, APPROVAL_PREVIEW), diff: diff && head(diff, APPROVAL_PREVIEW) };
      const fields = {
        type,
        callId,
        title,
        reason,
        rules,
        questions,
        ...offers,
        ...markIfTruncated({ text, diff }, preview),
      };
      const item: Item = { id, ...position(), kind: 'approval', status: 'pending', ...fields };
      return { items: [item], state: { status: 'waiting', activity: title } };
    }
    case 'approval/answered': {
      const { approvalId, decision, feedback, answers, edited } = event;
      const approval = openItem('approval', approvalId);
      const editedPlan = approval.type === 'plan' && edited && { text: head(edited.text, APPROVAL_PREVIEW) };
      const items: Item[] = [{ ...approval, ...editedPlan, status: APPROVAL_STATUS[decision], feedback, answers }];
      const othersWait = [...view.items.values()].some(
        ({ kind, id, status }) => kind === 'approval' && status === 'pending' && id !== approvalId,
      );
      if (view.state.status !== 'waiting' || othersWait) return { items };
      const status = state.statusWithoutApprovals;
      return { items, state: status === 'running' ? { status } : { status, activity: null } };
    }

    case 'call/nested': {
      const { name, title, effect } = event;
      return {
        items: [{ id: ids.call(event.seq, 0), ...position(), kind: 'tool', status: 'pending', name, title, effect }],
      };
    }
    case 'call/rewritten':
      return { items: [{ ...openItem('tool', event.call), title: event.title, locations: event.locations }] };
    case 'call/started': {
      const call = openItem('tool', event.call);
      return { items: [{ ...call, status: 'running' }], state: { activity: call.title } };
    }
    case 'call/finished': {
      const { status, code, exitCode, text, diff } = event;
      const call = openItem('tool', event.call);
      // A command's outcome is usually at the end of its output.
      const cut = call.effect === 'execute' ? tail : head;
      const preview = { text: event.summary ?? cut(text, RESULT_PREVIEW), diff: diff && head(diff, DIFF_PREVIEW) };
      const images = event.images?.length ? { images: event.images.length } : {};
      return { items: [{ ...call, status, code, exitCode, ...images, ...markIfTruncated({ text, diff }, preview) }] };
    }

    case 'job/started': {
      const { jobId: id, since: startedAt } = event;
      const tty = event.tty && event.leftoverFrom === undefined ? { tty: true } : {};
      const fields = { title: jobTitle(event), startedAt, ...tty, ...(event.byUser && { byUser: true }) };
      return { items: [{ id, ...position(), kind: 'job', status: 'running', ...fields }] };
    }
    case 'job/ended': {
      const { jobId, status, exitCode, time: endedAt, output } = event;
      const job = { ...openItem('job', jobId), ...(output !== undefined && { text: output }) };
      return { items: [{ ...job, status, exitCode, endedAt, ports: undefined }] };
    }

    case 'usage/added':
      return { state: { usage: addRequest(view.state.usage, event.tokens) } };
    case 'planner/answered': {
      if (event.approved) return { state: { mode: 'build' } };
      const id = ids.reply(event.seq);
      return { items: [{ id, ...position(), kind: 'assistant', status: 'completed', text: event.text }] };
    }

    case 'notice':
      return notice(event.level, event.text);
    case 'log/damaged':
      return notice(
        'error',
        `Event ${event.from} of this session is damaged, so the session goes on from just before it. ` +
          'Files may have changed after that point. The later rows are still in the database.',
      );
    case 'thinking/dropped':
    case 'prefix/set':
    case 'context/added':
    case 'grant/changed':
    case 'turn/stopping':
    case 'files/changed':
      return {};
    default:
      event satisfies FeatureEvent;
      return {};
  }
}

export function jobTitle({ command, leftoverFrom, byUser }: EventOf<'job/started'>): string {
  return `${leftoverFrom === undefined ? '' : 'left running by: '}${byUser ? '!' : ''}${oneLine(command, 200)}`;
}

function markIfTruncated<T extends { text?: string; diff?: string }>(whole: T, preview: T): T & { truncated?: true } {
  return whole.text === preview.text && whole.diff === preview.diff ? preview : { ...preview, truncated: true };
}

function addRequest(usage: Usage, tokens: Tokens | undefined): Usage {
  const { cost } = tokens ?? {};
  return {
    requests: usage.requests + 1,
    inputTokens: usage.inputTokens + (tokens?.input ?? 0),
    cachedTokens: usage.cachedTokens + (tokens?.cached ?? 0),
    outputTokens: usage.outputTokens + (tokens?.output ?? 0),
    cost: cost ? { ...usage.cost, [cost.currency]: (usage.cost[cost.currency] ?? 0) + cost.amount } : usage.cost,
  };
}
