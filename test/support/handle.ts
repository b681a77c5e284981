import { View } from '@tether/protocol';

/** One client's hold on one session, with the view that its events add up to. */
export class Handle {
  view = new View();
  events = [];
  deltas = [];

  static async attach(client, id, model) {
    const handle = Object.assign(new Handle(), { client, id, model });
    client.on('session/event', (event) => {
      if (event.sessionId !== id) return;
      handle.events.push(event);
      handle.view.apply(event);
    });
    client.on('session/delta', (delta) => handle.deltas.push(delta));
    const { seq } = await handle.call('session/subscribe', { afterSeq: 0, deltas: true });
    await handle.until(() => handle.view.seq >= seq);
    return handle;
  }

  call(method, params = {}) {
    return this.client.request(method, { sessionId: this.id, ...params });
  }

  items(kind) {
    return this.view.ordered().filter((item) => item.kind === kind);
  }

  /** Resolves with the first truthy answer, asking after every notification. */
  until(check) {
    return new Promise((resolve) => {
      const look = () => {
        const value = check();
        if (!value) return;
        stop();
        resolve(value);
      };
      const stop = this.client.onAny(look);
      look();
    });
  }

  approval() {
    return this.until(() => this.items('approval').find(({ status }) => status === 'pending'));
  }

  async answer(decision, rest = {}) {
    const approval = await this.approval();
    await this.call('session/approve', { approvalId: approval.id, decision, ...rest });
    await this.until(() => this.view.items.get(approval.id).status !== 'pending');
    return approval;
  }

  denyEverything() {
    this.client.on('session/event', ({ items = [] }) => {
      for (const { id, kind, status } of items)
        if (kind === 'approval' && status === 'pending')
          void this.call('session/approve', { approvalId: id, decision: 'deny' });
    });
  }

  async slash(line) {
    return (await this.call('session/command', { line })).text;
  }

  async prompt(text = 'Go.') {
    return (await this.call('session/prompt', { text })).inputId;
  }

  async wait(params = {}) {
    const result = await this.call('session/wait', params);
    await this.until(() => this.view.seq >= result.seq);
    return result;
  }

  /** Prompts, has the model play these steps, and waits for the turn's end. */
  async turn(...steps) {
    this.model.play(...steps);
    return this.wait({ inputId: await this.prompt() });
  }

  async resume() {
    await this.call('session/resume');
    return this.wait();
  }
}
