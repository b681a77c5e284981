import {
  type Client,
  type Item,
  type ItemOf,
  KiB,
  type MethodName,
  type Params,
  type Result,
  type SessionEvent,
  SessionFeed,
  type SessionSummary,
} from '@tether/protocol';
import { isCommand } from '../shared/index.ts';
import { FindController } from './find-controller.ts';
import { OverviewController } from './overview-controller.ts';
import type { Panel, RewindScope, UiState } from './state.ts';
import { localHelp, wordAtCursor } from './suggestions.ts';
import { Transcript } from './transcript.ts';

const JOB_TAIL = 32 * KiB;
const SESSIONS_IN_HISTORY = 50;

export async function openTranscript(client: Client, sessionId: string): Promise<Transcript> {
  return new Transcript(await SessionFeed.open(client, sessionId, 60));
}

interface Listener {
  onEvent(event: SessionEvent): void;
  /** Another session is now on screen. */
  onOpened(): void;
  copy(text: string, what: string): void;
}

/** Makes the requests for the user's actions, and fetches what the screen needs. */
export class Controller {
  /** A session that the UI created and that has had no input. It is deleted when the user leaves it. */
  private unusedSession?: string;
  /** The sessions whose prompts are in the history. */
  private readonly inHistory = new Set<string>();
  private readonly fetching = new Set<string>();
  readonly overview: OverviewController;
  readonly find: FindController;

  constructor(
    private readonly client: Client,
    private readonly state: UiState,
    private readonly settings: Params<'session/create'>,
    isNew: boolean,
    private readonly listener: Listener,
  ) {
    this.find = new FindController(state);
    if (isNew) this.unusedSession = state.transcript.sessionId;
    this.overview = new OverviewController(client, state, settings, (title, text) => this.showMessage(title, text));
  }

  call<M extends MethodName>(method: M, params: Omit<Params<M>, 'sessionId'>): Promise<Result<M>> {
    return this.state.transcript.feed.request(method, params);
  }

  async subscribe(): Promise<void> {
    const { transcript } = this.state;
    const onEvent = (event: SessionEvent): void => {
      transcript.onEvent();
      if (transcript === this.state.transcript) this.listener.onEvent(event);
    };
    await transcript.feed.subscribe({ onEvent, deltas: true });
  }

  /** Fetches what the first frame does not need: other sessions, slash commands and the prompt history. */
  async fetchBackground(): Promise<void> {
    const { client, state } = this;
    await client.request('workspace/subscribe', {});
    const { sessions } = await client.request('session/list', { sort: 'prompted', limit: 200 });
    for (const session of sessions)
      if (!state.sessions.has(session.sessionId)) state.sessions.set(session.sessionId, session);
    state.commands = (await client.request('command/list', {})).commands;
    await this.fetchHistory(sessions.slice(0, 3));
  }

  private async fetchHistory(sessions: SessionSummary[]): Promise<void> {
    const { client, state } = this;
    for (const { sessionId, relation } of sessions) {
      if (relation === 'child' || this.inHistory.has(sessionId)) continue;
      this.inHistory.add(sessionId);
      const { items } = await client.request('session/snapshot', { sessionId, limit: 1000 });
      const prompts = items.flatMap(
        (item) => (item.kind === 'user' && item.source === 'human' && !item.truncated && item.text) || [],
      );
      state.history = [...new Set([...prompts, ...state.history].reverse())].reverse();
    }
  }

  /** Starts the fetches that the screen now needs. Only one of each kind runs at a time. */
  fetchNeeded(): Promise<void>[] {
    const { state } = this;
    const { transcript, approval } = state;
    const started: Promise<void>[] = [];
    const start = (kind: string, fetch: () => Promise<void>): void => {
      if (this.fetching.has(kind)) return;
      this.fetching.add(kind);
      started.push(fetch().finally(() => this.fetching.delete(kind)));
    };
    const word = wordAtCursor(state);
    const query = word?.startsWith('@') ? word.slice(1) : undefined;
    if (query === undefined) state.files = { paths: [] };
    else if (query !== state.files.query)
      start('files', async () => {
        state.files = { query, paths: [] };
        state.files = { query, paths: (await this.call('file/complete', { query })).paths };
      });
    if (transcript.nearStart && transcript.feed.before !== undefined) start('older', () => transcript.loadOlder());
    if (approval?.item.truncated)
      start('approval', async () => {
        const { id: itemId, from: sessionId = transcript.sessionId } = approval.item;
        approval.item = { ...approval.item, truncated: false };
        approval.item = { ...approval.item, ...(await this.client.request('item/get', { sessionId, itemId })) };
      });
    const fetchHits = this.find.nextFetch();
    if (fetchHits) start('find', fetchHits);
    const fetchLanding = this.overview.nextFetch();
    if (fetchLanding) start('landing', fetchLanding);
    return started;
  }

  /** Switches to a session, or to a new one if there is no id. */
  async open(id: string | undefined): Promise<void> {
    const { client, state } = this;
    this.show(undefined);
    if (id === state.transcript.sessionId) return;
    const sessionId = id ?? (await client.request('session/create', this.settings)).sessionId;
    const next = await openTranscript(client, sessionId);
    const previous = state.transcript;
    state.transcript = next;
    await this.subscribe();
    await this.leave(previous);
    this.listener.onOpened();
    if (!id) this.unusedSession = sessionId;
  }

  async leave({ sessionId, view, feed }: Transcript): Promise<void> {
    const empty = sessionId === this.unusedSession && view.items.size === 0;
    this.unusedSession = undefined;
    await Promise.all([feed.unsubscribe(), empty && feed.request('session/delete', {})]);
  }

  /** Sends a prompt or runs a command. If the daemon refuses it, the text goes back into the draft. */
  async send(text: string, delivery: 'prompt' | 'steer'): Promise<void> {
    const { state, unusedSession } = this;
    this.unusedSession = undefined;
    try {
      const input = state.draft.inputOf(text);
      if (!isCommand(text)) return void (await this.call(`session/${delivery}`, input));
      if (input.attachments) throw new Error('An image cannot go with a command.');
      if (state.panel?.kind === 'choices') this.show(undefined);
      if (/^\/(review|btw)\b/i.test(text)) state.flash = { text: 'Asking…' };
      const result = await this.call('session/command', { line: input.text });
      state.flash = undefined;
      if (!result.inputId && !text.startsWith('!')) this.unusedSession = unusedSession;
      await this.showResult(text.trim(), result);
    } catch (error) {
      this.unusedSession = unusedSession;
      this.putInDraft(text);
      throw error;
    } finally {
      if (text.startsWith('/reload')) state.commands = (await this.client.request('command/list', {})).commands;
    }
  }

  private async showResult(line: string, result: Result<'session/command'>): Promise<void> {
    const { sessionId, prompt, choices, copy, text } = result;
    if (sessionId) await this.open(sessionId);
    if (sessionId && /^\/clear$/i.test(line)) this.unusedSession = sessionId;
    if (prompt) this.putInDraft(prompt);
    if (copy) this.listener.copy(copy, 'the last answer');
    else if (choices) {
      this.show({ kind: 'choices', title: line, choices });
      this.state.panelForm.selected = Math.max(
        0,
        choices.findIndex(({ current }) => current),
      );
    } else if (text && /^\/help$/i.test(line))
      this.showMessage(line, `${text}\n${localHelp(/^\S+ +/.exec(text)?.[0].length ?? 0)}`);
    // The output of a `!` command is on its job's card.
    else if (text && !line.startsWith('!')) this.showMessage(line, text);
  }

  /** An edit's card stands for its diff. */
  async copyCard(item: Item): Promise<void> {
    const whole = { ...item, ...(item.truncated && (await this.call('item/get', { itemId: item.id }))) };
    const diff = 'diff' in whole ? whole.diff : undefined;
    this.listener.copy(diff ?? whole.text ?? '', diff ? 'the diff' : 'the card');
  }

  async withdraw(item: Item): Promise<void> {
    const { text = '' } = item.truncated ? await this.call('item/get', { itemId: item.id }) : item;
    await this.call('session/dequeue', { inputId: item.id });
    this.putInDraft(text);
  }

  async expand({ id, truncated }: Item): Promise<void> {
    const { transcript } = this.state;
    transcript.expanded.set(id, truncated ? await this.call('item/get', { itemId: id }) : {});
  }

  async showPanel(kind: 'sessions' | 'tasks' | 'turns' | 'history'): Promise<void> {
    if (kind === 'turns') this.show({ kind, list: await this.call('checkpoint/list', {}) });
    else if (kind === 'tasks') this.show({ kind, jobs: (await this.call('job/list', { limit: 1000 })).jobs });
    else this.show({ kind });
    if (kind === 'history') await this.fetchHistory([...this.state.sessions.values()].slice(0, SESSIONS_IN_HISTORY));
  }

  /** Follows the end of a job's output for as long as its panel is open. */
  async *watchJob(job: ItemOf<'job'>): AsyncGenerator<void> {
    let panel: Panel & { kind: 'job' } = { kind: 'job', job, text: '' };
    this.show(panel);
    let offset = 0;
    let more = true;
    while (this.state.panel === panel && (more || panel.job.status === 'running')) {
      if (!more) await new Promise((resolve) => setTimeout(resolve, 300).unref());
      const page = await this.call('job/output', { jobId: job.id, offset, tail: offset === 0 ? JOB_TAIL : undefined });
      if (this.state.panel !== panel) return;
      ({ offset, more } = page);
      panel = { kind: 'job', job: page.job, text: (panel.text + page.text).slice(-JOB_TAIL) };
      this.state.panel = panel;
      yield;
    }
  }

  async rewind(scope: RewindScope): Promise<void> {
    const outcome = await this.call('checkpoint/rewind', scope);
    if (scope.dryRun) {
      const { diff } = scope.undo ? { diff: '' } : await this.call('checkpoint/diff', { turn: scope.turn });
      return this.show({ kind: 'rewind', scope, outcome, diff });
    }
    this.show(undefined);
    if (outcome.prompt) this.putInDraft(outcome.prompt);
    if (outcome.conflicts.length > 0)
      this.showMessage('Left alone', outcome.conflicts.map(({ path, reason }) => `${path}: ${reason}`).join('\n'));
  }

  /** Shows a short message above the composer, and a longer one in a panel. */
  showMessage(title: string, text: string, isError = false): void {
    if (text.length > 70 || text.includes('\n')) this.show({ kind: 'text', title, text });
    else this.state.flash = { text, isError };
  }

  private putInDraft(text: string): void {
    const { draft } = this.state;
    draft.set(draft.text ? `${text}\n${draft.text}` : text);
    this.state.dismissedDraft = draft.text;
  }

  private show(panel: Panel | undefined): void {
    this.state.show(panel, Date.now());
  }
}
