// Makes the requests for what the user does to any session from a panel: start, answer, review and land.

import {
  type Client,
  describeLanding,
  describeLeftOut,
  describeRewind,
  describeTotals,
  type MethodName,
  type Params,
} from '@tether/protocol';
import { canLand, landingOf } from '../shared/index.ts';
import { listedSessions } from './overview.ts';
import { HunkReview, type ReviewMove } from './review.ts';
import type { LandStep, Panel, UiState } from './state.ts';

/** Each answer lists a whole worktree, so only the newest sessions are asked. */
const MAX_WORKTREES_SHOWN = 20;

export class OverviewController {
  /** The reviews that have not been sent, by session. */
  private readonly reviews = new Map<string, HunkReview>();

  constructor(
    private readonly client: Client,
    private readonly state: UiState,
    private readonly settings: Params<'session/create'>,
    private readonly showMessage: (title: string, text: string) => void,
  ) {}

  /** While the overview is open, fetches the changes of one worktree whose session has moved on since it was asked. */
  nextFetch(): (() => Promise<void>) | undefined {
    const { state, client } = this;
    if (state.panel?.kind !== 'sessions') return undefined;
    const sessions = listedSessions(state)
      .filter(canLand)
      .sort((a, b) => b.createdAt - a.createdAt)
      .slice(0, MAX_WORKTREES_SHOWN);
    for (const { sessionId, status, turn } of sessions) {
      const version = `${status} ${turn} ${state.overviewVersion}`;
      if (state.landings.get(sessionId)?.version !== version)
        return async () => {
          state.landings.set(sessionId, { ...state.landings.get(sessionId), version });
          state.landings.set(sessionId, { version, landing: await landingOf(client, sessionId) });
        };
    }
    return undefined;
  }

  async startTask(text: string): Promise<void> {
    const { client, state } = this;
    state.panelForm.input.set('');
    state.flash = { text: 'Making its worktree…' };
    try {
      const { sessionId } = await client.request('session/create', { ...this.settings, worktree: true });
      await client.request('session/prompt', { sessionId, text });
      state.flash = { text: 'Started.' };
    } catch (error) {
      state.draft.set([state.draft.text, text].filter(Boolean).join('\n'));
      throw error;
    }
  }

  showActions(sessionId: string): void {
    this.show({ kind: 'actions', sessionId });
  }

  async showQuestion(sessionId: string): Promise<void> {
    const { client } = this;
    const { items } = await client.request('session/snapshot', { sessionId, limit: 1 });
    const item = items.find((each) => each.kind === 'approval' && each.status === 'pending');
    if (item?.kind !== 'approval') return this.finish('It has been answered.');
    const whole = item.truncated
      ? await client.request('item/get', { sessionId: item.from ?? sessionId, itemId: item.id })
      : {};
    this.show({ kind: 'question', sessionId, item: { ...item, ...whole } });
  }

  /** Makes a request for the session that the panel is about. */
  async call(sessionId: string, method: MethodName, params: object): Promise<void> {
    await this.client.request(method, { ...params, sessionId });
    this.state.closePanel(Date.now());
  }

  async review(sessionId: string, turn: number | undefined): Promise<void> {
    const target = { sessionId, turn };
    const review = new HunkReview(target, await this.client.request('hunk/list', target), this.reviews.get(sessionId));
    if (review.entries.length === 0)
      return this.finish(describeLeftOut(review.list) ?? 'There are no changes to review.');
    this.reviews.set(sessionId, review);
    this.show({ kind: 'review', review });
  }

  editReview(change: { move: ReviewMove } | { text: string }): void {
    const { panel } = this.state;
    if (panel?.kind !== 'review') return;
    if ('move' in change) panel.review.move(change.move);
    else panel.review.comment(change.text);
    this.show(panel);
  }

  async sendReview(): Promise<void> {
    const { panel } = this.state;
    if (panel?.kind !== 'review') return;
    const { target, dropped, allComments: comments } = panel.review;
    // The panel closes first, so that a second Enter cannot send it twice.
    this.state.closePanel(Date.now());
    const { inputId } = await this.client.request('hunk/review', { ...target, drop: [...dropped], comments });
    this.reviews.delete(target.sessionId);
    this.state.overviewVersion++;
    this.showMessage('', inputId ? 'Your review was sent.' : 'Dropped. /rewind undo brings it back.');
  }

  async land(sessionId: string, step: LandStep): Promise<void> {
    const { client, state } = this;
    if (step === 'preview')
      return this.show({ kind: 'land', sessionId, landing: await client.request('worktree/status', { sessionId }) });
    state.closePanel(Date.now());
    try {
      if (step === 'undo') {
        const outcome = await client.request('checkpoint/rewind', { sessionId, undo: true });
        return this.showMessage('Undo', describeRewind(outcome, state.workspace, true));
      }
      const landing = await client.request('worktree/land', {
        sessionId,
        resolve: step === 'resolve' ? 'only' : undefined,
      });
      const isWhole = landing.outcome === 'landed' && landing.conflicts.length + landing.leftOut.length === 0;
      const brief = isWhole
        ? `Landed ${describeTotals(landing.files)}.`
        : landing.outcome === 'resolving' && 'The agent is resolving it.';
      this.showMessage('Land', brief || describeLanding(landing, state.workspace));
    } finally {
      state.overviewVersion++;
    }
  }

  private finish(message: string): void {
    this.state.closePanel(Date.now());
    this.showMessage('', message);
  }

  private show(panel: Panel): void {
    this.state.show(panel, Date.now());
  }
}
