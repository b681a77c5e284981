import { once } from 'node:events';
import { openSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { ReadStream } from 'node:tty';
import { type Client, type ItemOf, type Params, TetherError } from '@tether/protocol';
import { inert } from './output.ts';
import type { Printer } from './printer.ts';

export const ON_ASK = ['prompt', 'wait', 'deny'] as const;
export type OnAsk = (typeof ON_ASK)[number];

type Answer = Pick<Params<'session/approve'>, 'decision' | 'remember' | 'feedback'>;

const NOBODY_THERE =
  'Nobody is here to approve this. Do what you can without it, and say in your answer what still needs approval.';

/** Deals with a followed session's approvals as `--on-ask` says. */
export class Asker {
  private readonly open = new Map<string, AbortController>();
  /** How many calls were denied because nobody could be asked. */
  unattendedDenials = 0;

  constructor(
    private readonly client: Client,
    private readonly sessionId: string,
    private readonly policy: OnAsk,
    private readonly printer: Printer | undefined,
  ) {}

  /** An approval of someone else's turn is never denied for want of a person here. */
  notice(approval: ItemOf<'approval'>, own: boolean): void {
    const { id, status } = approval;
    if (status !== 'pending') this.open.get(id)?.abort();
    else if (this.policy === 'wait' || (this.policy === 'deny' && !own))
      this.printer?.line(`  Answer with: tether approve ${id} [--deny]`, 'dim');
    else if (!this.open.has(id)) {
      const asking = new AbortController();
      this.open.set(id, asking);
      this.answer(approval, asking.signal).catch((error: Error) => {
        // Someone else answered first, or the turn was cancelled.
        if (!asking.signal.aborted && TetherError.codeOf(error) !== 'APPROVAL_ALREADY_ANSWERED')
          this.client.close(error);
      });
    }
  }

  close(): void {
    for (const asking of this.open.values()) asking.abort();
  }

  private async answer(approval: ItemOf<'approval'>, signal: AbortSignal): Promise<void> {
    if (this.policy === 'deny') this.unattendedDenials++;
    const answer: Answer =
      this.policy === 'deny' ? { decision: 'deny', feedback: NOBODY_THERE } : await askPerson(approval, signal);
    await this.client.request('session/approve', { sessionId: this.sessionId, approvalId: approval.id, ...answer });
  }
}

/** Asks on the terminal itself, because stdin may be a pipe. */
async function askPerson({ rules }: ItemOf<'approval'>, signal: AbortSignal): Promise<Answer> {
  const input = new ReadStream(openSync('/dev/tty', 'r'));
  // The terminal edits the line, so Ctrl-C stays a signal.
  const lines = createInterface({ input, output: process.stderr, terminal: false });
  const always = rules?.length ? `, [a]lways allow ${inert(rules.join(', '))}` : '';
  const endOfInput = once(lines, 'close').then(() => 'no');
  try {
    // What was typed before the question appeared must not answer it.
    await new Promise((resolve) => setTimeout(resolve, 150));
    for (;;) {
      const question = lines.question(`  Allow? [y]es${always}, [n]o, or say what to do instead: `, { signal });
      const reply = (await Promise.race([question, endOfInput])).trim();
      if (/^y(es)?$/i.test(reply)) return { decision: 'allow' };
      if (always && /^a(lways)?$/i.test(reply)) return { decision: 'allow', remember: 'workspace' };
      if (reply) return { decision: 'deny', feedback: /^no?$/i.test(reply) ? undefined : reply };
    }
  } finally {
    lines.close();
    input.destroy();
  }
}
