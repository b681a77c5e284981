import type { Logged, Reply, Selection, ToolSpec } from './events.ts';
import type { QueuedInput } from './inbox.ts';

export type Message =
  | { role: 'user'; source: string; text: string }
  | ({ role: 'assistant' } & Reply)
  | { role: 'tool'; callId: string; text: string };

/** Marks text as coming from Tether and not from the user. */
export function tagged(source: string, text: string): string {
  return `<tether source="${source}">\n${text}\n</tether>`;
}

const CANCELLED = 'The user cancelled the turn at this point. Nothing was undone.';

/** The fold of what the model sees. */
export class Surface {
  prefix?: { system: string; tools: ToolSpec[] };
  selection?: Selection;
  /** Only ever appended to. Whatever changes earlier messages makes a new array. */
  messages: Message[] = [];
  /** The latest text of each source of context. */
  readonly context = new Map<string, string>();

  apply(event: Logged): void {
    switch (event.type) {
      case 'prefix/set':
        this.prefix = { system: event.system, tools: event.tools };
        break;
      case 'model/selected':
        this.selection = { label: event.label, dialect: event.dialect, params: event.params };
        break;
      case 'context/added':
        this.context.set(event.source, event.text);
        this.note(event.source, event.text);
        break;
      case 'step/replied':
        // Services refuse an assistant message that holds nothing.
        if (event.text.trim() || event.calls.length > 0) this.messages.push({ ...event, role: 'assistant' });
        break;
      case 'turn/ended':
        if (event.outcome === 'cancelled') this.note('cancel', CANCELLED);
        break;
    }
  }

  deliver({ source, text }: QueuedInput): void {
    if (source === 'human') this.messages.push({ role: 'user', source, text });
    else this.note(source, text);
  }

  answer(callId: string, text: string): void {
    this.messages.push({ role: 'tool', callId, text });
  }

  private note(source: string, text: string): void {
    this.messages.push({ role: 'user', source, text: tagged(source, text) });
  }
}
