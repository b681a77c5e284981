import { createHash, type Hash } from 'node:crypto';
import type { Selection } from '../session/events.ts';
import { expected } from '../session/state.ts';
import type { Message, Surface } from '../session/surface.ts';
import { PROFILES } from './profiles.ts';

export interface Request {
  /** Valid until the next request is built. */
  body: Buffer;
  hash: string;
}

function toWire(message: Message, dialect: Selection['dialect']): object {
  switch (message.role) {
    case 'user':
      return { role: 'user', content: message.text };
    case 'tool':
      return { role: 'tool', tool_call_id: message.callId, content: message.text };
    case 'assistant': {
      const { text, reasoning, reasoningField, reasoningDetails, calls } = message;
      const field = PROFILES[dialect].alwaysSendsReasoning ? 'reasoning_content' : reasoningField;
      const toolCalls = calls.map(({ id, name, arguments: args, extra }) => ({
        id,
        type: 'function',
        function: { name, arguments: args },
        extra_content: extra,
      }));
      return {
        role: 'assistant',
        content: text,
        ...(field && { [field]: reasoning ?? '' }),
        reasoning_details: reasoningDetails,
        tool_calls: calls.length > 0 ? toolCalls : undefined,
      };
    }
  }
}

/** Keeps a session's request as bytes and extends it, so that a step serialises only what is new. */
export class RequestBuilder {
  private bytes = Buffer.alloc(0);
  private length = 0;
  private hash: Hash = createHash('sha256');
  private encoded = 0;
  private basis: unknown[] = [];

  build(surface: Pick<Surface, 'prefix' | 'selection' | 'messages'>): Request {
    const { messages } = surface;
    const prefix = expected(surface.prefix, 'a system prompt');
    const { dialect, params } = expected(surface.selection, 'a model');
    const basis = [prefix, messages, dialect];
    if (basis.some((part, index) => part !== this.basis[index])) {
      this.basis = basis;
      this.length = 0;
      this.encoded = 0;
      this.hash = createHash('sha256');
      const tools = JSON.stringify(prefix.tools.map((tool) => ({ type: 'function', function: tool })));
      this.keep(`{"tools":${tools},"messages":[${JSON.stringify({ role: 'system', content: prefix.system })}`);
    }
    for (const message of messages.slice(this.encoded)) this.keep(`,${JSON.stringify(toWire(message, dialect))}`);
    this.encoded = messages.length;

    // The fields that can change come last, and the next message overwrites them.
    const ending = `],${JSON.stringify(params).slice(1)}`;
    const end = this.write(ending);
    return { body: this.bytes.subarray(0, end), hash: this.hash.copy().update(ending).digest('hex').slice(0, 16) };
  }

  private keep(text: string): void {
    const end = this.write(text);
    this.hash.update(this.bytes.subarray(this.length, end));
    this.length = end;
  }

  private write(text: string): number {
    const end = this.length + Buffer.byteLength(text);
    if (end > this.bytes.length) {
      const larger = Buffer.allocUnsafeSlow(end * 2);
      this.bytes.copy(larger, 0, 0, this.length);
      this.bytes = larger;
    }
    this.bytes.write(text, this.length);
    return end;
  }
}
