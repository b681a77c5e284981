// The person in a chaos scenario, who sends input, answers approvals, and waits for the work to end.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventsOf, familyOf } from '../event-log.ts';
import { Handle } from '../handle.ts';

/** The reason for which a session that recovers by itself may stop all the same. Random kills sometimes give it cause. */
export const CRASH_LOOP = /The daemon died \d+ times at the same step/;

export const codeOf = (error) => error.data?.code;

/** For `catch`: lets every error through but those with these codes. */
export const ignoring =
  (...codes) =>
  (error) => {
    if (!codes.includes(codeOf(error))) throw error;
  };

/** A client gives up on a request once five daemons have died under it. This is for those that can be sent again. */
export async function persistently(work) {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!/connection to the daemon was lost during/.test(error.message)) throw error;
    }
  }
}

export class User {
  /** The text of each input that the daemon has acknowledged, by its id. */
  acknowledged = new Map();
  #inFlight = [];
  #inputs = 0;
  #resumes = 0;

  constructor(session, random, recover) {
    Object.assign(this, { session, random, recover });
    session.client.on('session/event', ({ sessionId, items = [] }) => {
      if (sessionId !== session.id) return;
      for (const item of items)
        if (item.kind === 'approval' && item.status === 'pending') this.meanwhile(this.#answer(item));
    });
  }

  call(method, params) {
    return persistently(() => this.session.call(method, params));
  }

  events(sessionId = this.session.id) {
    return persistently(() => eventsOf(this.session.client, sessionId));
  }

  async sessions() {
    return (await persistently(() => this.session.client.request('session/list', {}))).sessions;
  }

  /** The same person, with the same client, at another session. */
  async inOtherSession(sessionId, recover) {
    const { client, model, failures } = this.session;
    return new User(await persistently(() => Handle.attach(client, sessionId, model, failures)), this.random, recover);
  }

  family() {
    return persistently(() => familyOf(this.session.client, this.session.id));
  }

  /** `settle` waits for this work, and throws its error. */
  meanwhile(work) {
    work.catch(() => {});
    this.#inFlight.push(work);
  }

  async send(method) {
    const text = `input ${++this.#inputs}`;
    const { inputId } = await this.call(method, { text, requestId: randomUUID() });
    this.acknowledged.set(inputId, text);
  }

  /** For a request that a client never sends again. If its answer is lost, the log tells whether it arrived. */
  async once(method, params, hasArrived) {
    const before = (await this.events()).length;
    for (;;) {
      try {
        return await this.session.call(method, params);
      } catch (error) {
        if (!/connection to the daemon was lost during/.test(error.message)) throw error;
      }
      if ((await this.events()).slice(before).some(hasArrived)) return undefined;
    }
  }

  async #answer({ id, title }) {
    await sleep(this.random(10));
    // The model can do again what is refused, but a refused merge would end a child's work.
    const decision = title.startsWith('Merge') || this.random(8) ? 'allow' : 'deny';
    // An answer that was stored just before a kill is sent again.
    await this.call('session/approve', { approvalId: id, decision }).catch(
      ignoring('APPROVAL_ALREADY_ANSWERED', 'APPROVAL_NOT_FOUND'),
    );
  }

  /** Waits until all work has ended. A session that should recover by itself is resumed only if it stopped with cause. */
  async settle() {
    const { session } = this;
    for (;;) {
      await Promise.all(this.#inFlight.splice(0));
      const { outcome, reason, seq } = await this.call('session/wait');
      await session.until(() => session.view.seq >= seq, `event ${seq}`);
      const open = session.view.ordered().filter(({ status }) => status === 'queued' || status === 'running');
      const waitsForTurn = open.some(({ kind, delivery }) => kind === 'user' && delivery !== 'inject');
      const { status, goal } = session.view.state;
      if (session.view.seq > seq || this.#inFlight.length > 0) continue;
      if (outcome === 'interrupted' || waitsForTurn || (goal?.phase === 'active' && !goal.armed))
        await this.#resume(reason ?? status);
      else if (open.some(({ kind }) => kind === 'job'))
        await session.until(() => session.view.seq > seq, 'a job to end');
      else return assert.equal(outcome, 'completed', `The work ended as ${outcome}: ${reason}`);
    }
  }

  async #resume(reason) {
    if (this.recover === 'auto') {
      const { events, children } = await this.family();
      const stops = [events, ...children.values()]
        .flat()
        .filter((event) => CRASH_LOOP.test(event.reason ?? event.text));
      assert.ok(stops.length > this.#resumes, `The session did not go on by itself: ${reason}`);
    }
    const { seq } = this.session.view;
    await this.call('session/resume').catch(ignoring('NOTHING_TO_RESUME'));
    this.#resumes++;
    await this.session.until(() => this.session.view.seq > seq, 'the resume to have an effect');
  }
}
