import { type Settings, TetherError } from '@tether/protocol';
import {
  commandScope,
  offerEnvironment,
  queueUserInput,
  readyAgent,
  requireEnvironment,
} from '../../core/loop/client-input.ts';
import { ancestorsOf, forwardedApprovals } from '../../core/loop/lineage.ts';
import { CLEARABLE, type Input } from '../../core/session/events.ts';
import { resolveEndpoint } from '../../platform/model/endpoint.ts';
import { PAGE_BYTES } from '../../platform/store/event-log.ts';
import { listSessions } from '../workspace/listing.ts';
import { exportPage, getImages, getItem } from '../workspace/transcript.ts';
import { wait } from '../workspace/wait.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { Handlers } from './peer.ts';
import { allCommands, runCommand } from './slash-commands.ts';
import { Subscription, type SubscriptionSource } from './subscription.ts';

export function sessionHandlers(workspace: Workspace): Handlers {
  const { store } = workspace;
  const source: SubscriptionSource = {
    log: store.log,
    live: (id) => workspace.ifLoaded(id)?.session.live,
    report: workspace.report,
  };

  const inputHandler =
    (delivery: Input['delivery']): Handlers['session/prompt'] =>
    async ({ sessionId, text, typed, attachments, requestId }, { env }) => {
      const agent = await readyAgent(workspace, sessionId);
      if (delivery === 'prompt') requireEnvironment(agent, env);
      else if (!agent.environment) agent.useEnvironment(env);
      return { inputId: await queueUserInput(agent, { delivery, text, typed, requestId }, attachments) };
    };

  return {
    'session/create': async (params) => ({ sessionId: (await workspace.create(params)).session.id }),
    'session/list': (params) => listSessions(workspace, params),
    'session/snapshot': (params) => store.index.snapshot(params),
    'session/export': (params) => exportPage(store, params),
    'item/get': (params) => getItem(store, params),
    'item/images': (params) => getImages(store, params),
    'session/wait': (params, { signal }) => wait(workspace.agent(params.sessionId), params, signal),
    'session/prompt': inputHandler('prompt'),
    'session/steer': inputHandler('steer'),
    'session/inject': inputHandler('inject'),

    async 'command/list'({ sessionId }, { env = {} }) {
      const session = sessionId === undefined ? undefined : workspace.agent(sessionId).session;
      const commands = await allCommands({ daemon: workspace, env, session });
      return { commands: commands.map(({ name, hint, description }) => ({ name, hint, description })) };
    },

    async 'session/command'({ sessionId, line }, context) {
      const agent = await readyAgent(workspace, sessionId);
      // A command that only inspects a busy session must not replace its environment.
      if (!agent.environment || agent.betweenTurns) offerEnvironment(agent, context.env);
      return runCommand(line, commandScope(agent, context));
    },

    async 'session/configure'({ sessionId, ...given }, { env }) {
      const agent = workspace.agent(sessionId);
      if (given.model !== undefined) offerEnvironment(agent, env);
      const settings: Settings = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
      if (given.addDirs === null) settings.addDirs = [];
      if (given.recover === null) settings.recover = workspace.config.recover ?? 'manual';
      // The conversation may have to be made to fit the default model, as for any other switch.
      if (given.model === null) settings.model = resolveEndpoint({}, workspace.config, agent.env).label;
      await workspace.configure(sessionId, settings);
      const cleared = CLEARABLE.filter((name) => given[name] === null);
      if (cleared.length > 0)
        workspace
          .agent(sessionId)
          .session.append({ type: 'session/configured', settings: {}, cleared }, { durable: true });
      return {};
    },

    async 'session/delete'({ sessionId, force = false }) {
      // This throws if there is no such session.
      store.index.head(sessionId);
      const hooks = workspace.features.hooks('beforeDelete');
      const afterwards = await Promise.all(hooks.map((beforeDelete) => beforeDelete(sessionId, force, workspace)));
      await workspace.delete(sessionId);
      const kept = await Promise.all(afterwards.map((finish) => finish?.()));
      return { kept: kept.find(Boolean) };
    },

    'session/dequeue'({ sessionId, inputId }) {
      const { session } = workspace.agent(sessionId);
      if (!session.state.inbox.queue.has(inputId)) {
        throw new TetherError('INPUT_NOT_FOUND', `${inputId} is not queued. The model may have been given it already.`);
      }
      session.append({ type: 'input/withdrawn', inputId }, { durable: true });
      return {};
    },

    async 'session/cancel'({ sessionId }) {
      // A cancel awaits `readyAgent` as input does, so that a client's requests take effect in the order sent.
      return { cancelled: await (await readyAgent(workspace, sessionId)).cancel() };
    },

    async 'session/resume'({ sessionId }, { env }) {
      const agent = await readyAgent(workspace, sessionId);
      offerEnvironment(agent, env);
      if (agent.resume()) return {};
      const phase = agent.session.view.state.goal?.phase;
      const advice =
        phase === 'blocked' || phase === 'paused'
          ? `Its goal is ${phase}. Start that again with \`tether run --continue "/goal resume"\`.`
          : 'Prompt it with `tether run --continue`.';
      throw new TetherError('NOTHING_TO_RESUME', `The session has no unfinished turn. ${advice}`);
    },

    async 'session/approve'({ sessionId, approvalId, answers, ...answer }, { env }) {
      const shownIn = await readyAgent(workspace, sessionId);
      const forwarded = forwardedApprovals(shownIn.session.view).find(({ id }) => id === approvalId);
      const agent = workspace.agent(forwarded?.from ?? sessionId);
      if (!agent.session.state.findPendingApproval(approvalId)) {
        const item = store.index.item(sessionId, approvalId)?.item;
        if (item?.kind === 'approval')
          throw new TetherError('APPROVAL_ALREADY_ANSWERED', `Approval ${approvalId} was already ${item.status}.`);
        const message = `Session ${sessionId} has no approval ${approvalId}. \`tether ps\` shows what waits.`;
        throw new TetherError('APPROVAL_NOT_FOUND', message);
      }
      offerEnvironment(agent, env);
      const userAnswers = answers?.map(({ id, selected = [], text }) => ({ id, selected, text }));
      agent.answer(approvalId, { ...answer, answers: userAnswers });
      // After a crash, answering a child's approval also resumes the root session.
      const root = ancestorsOf(agent).at(-1);
      if (root && !root.environment) {
        root.useEnvironment(agent.environment);
        root.resume();
      }
      return {};
    },

    'debug/log'({ sessionId, afterSeq = 0, limit = 100 }) {
      const last = store.index.head(sessionId).seq;
      const rows = store.log.page(sessionId, afterSeq, limit, PAGE_BYTES);
      const events = rows.map(({ data, ...row }) => {
        try {
          return { ...row, data: JSON.parse(data) };
        } catch {
          return { ...row, data };
        }
      });
      return { events, more: (rows.at(-1)?.seq ?? last) < last };
    },

    'session/subscribe'({ sessionId, afterSeq, deltas = false }, { peer }) {
      const { seq } = store.index.head(sessionId);
      if (afterSeq > seq)
        throw new TetherError('INVALID_PARAMS', `afterSeq is past the latest event, ${seq}. Take a new snapshot.`);
      peer.unsubscribe(sessionId);
      peer.subscriptions.set(sessionId, new Subscription(peer.transport, source, sessionId, afterSeq, deltas));
      // Something may be waiting for the session to be watched.
      workspace.ifLoaded(sessionId)?.session.recheckWaiters();
      return { seq };
    },

    'session/unsubscribe'({ sessionId }, { peer }) {
      peer.unsubscribe(sessionId);
      return {};
    },
  };
}
