import {
  type Conversation,
  type Image,
  imagesOf,
  type Message,
  type MessageContent,
  type Selection,
  type ToolSpec,
} from '../../platform/model/messages.ts';
import { estimateTokens, Meter } from '../../platform/model/meter.ts';
import { serviceDropsStaleThinking } from '../../platform/model/wires/anthropic.ts';
import { bringsImagesBack, type CallResult, type EventOf, isUserOrParent, type Logged } from './events.ts';
import type { QueuedInput } from './inbox.ts';

const FRAMING_TOKENS = 15;
const IMAGE_TOKENS = 1500;
const CANCELLED = 'The user cancelled the turn at this point. Nothing was undone.';

/** Tags text as coming from Tether and not from the user. A closing tag inside the text is escaped. */
export function tagAsTether(source: string, text: string): string {
  return `<tether source="${source}">\n${text.replaceAll('</tether', '<\\/tether')}\n</tether>`;
}

/** The text that was given to `tagAsTether`. */
export function untag(tagged: string): string {
  return tagged.slice(tagged.indexOf('\n') + 1, tagged.lastIndexOf('\n</tether>')).replaceAll('<\\/tether', '</tether');
}

function sizeOf(content: MessageContent): number {
  const textTokens = FRAMING_TOKENS + estimateTokens(content.text);
  if (content.role !== 'assistant') return textTokens + imagesOf(content).length * IMAGE_TOKENS;
  const calls = content.calls.map((call) => 2 * FRAMING_TOKENS + estimateTokens(call.arguments));
  return calls.reduce((sum, size) => sum + size, textTokens + estimateTokens(content.reasoning ?? ''));
}

/** The conversation as the model sees it, computed from the session's events. */
export class Surface implements Conversation {
  prefix?: Conversation['prefix'];
  selection?: Selection;
  /** This array is only ever appended to. A change to earlier messages makes a new array. */
  messages: Message[] = [];
  /** The version of each piece of context that the model can still see. */
  contextVersions = new Map<string, string>();
  readonly meter = new Meter();
  /** The latest input from the user, from a schedule or, in a child session, from its parent. */
  latestRequest?: string;
  /** The models whose thinking was signed before the latest change to earlier bytes, and has not been accepted since. */
  modelsWithStaleThinking: ReadonlySet<string | undefined> = new Set();
  /** The messages that have lost their images since the turn's latest reply, each with what it was before. */
  readonly messagesBeforeImagesLeft = new Map<Message, Message>();
  private turn = 0;

  apply(event: Logged): void {
    switch (event.type) {
      case 'prefix/set':
        this.setPrefix(event, this.messages);
        this.modelsWithStaleThinking = this.modelsWithSignedThinking();
        break;
      case 'session/forked': {
        const messages = event.messages.map((message) => ({ ...(message as unknown as Message), turn: 0 }));
        this.selection = event.selection;
        this.setPrefix(event, messages);
        this.modelsWithStaleThinking = new Set(event.staleThinking);
        break;
      }
      case 'model/selected': {
        const { type, seq, time, ...selection } = event;
        this.selection = selection;
        break;
      }
      case 'window/learnt':
        this.meter.report(event.tokens);
        break;
      case 'context/added':
        this.note(event.source, event.text, { marks: event.marks });
        break;
      case 'context/compacted':
        if (bringsImagesBack(event)) this.bringImagesBack();
        else this.compact(event);
        if (!this.savesOnlyNewInput(event)) this.modelsWithStaleThinking = this.modelsWithSignedThinking();
        break;
      case 'thinking/dropped':
        this.dropThinking();
        break;
      case 'step/replied':
        this.messagesBeforeImagesLeft.clear();
        this.addReply(event);
        break;
      case 'planner/answered': {
        const lead = event.approved
          ? 'The user approved this plan, made by a planning agent. Carry it out now.'
          : 'A planning agent answered that:';
        this.note('planner', `${lead}\n\n${event.text}`);
        break;
      }
      case 'turn/started':
        this.turn++;
        break;
      case 'turn/ended':
        this.messagesBeforeImagesLeft.clear();
        if (event.outcome === 'cancelled') this.note('cancel', CANCELLED);
        break;
    }
  }

  addInput({ source, text, attachments = [] }: QueuedInput): void {
    if (isUserOrParent(source)) {
      this.push({ role: 'user', source: 'human', text });
      this.latestRequest = text;
    } else this.note(source, text);
    if (source === 'schedule') this.latestRequest = text;
    for (const { text, image, skill } of attachments) this.note(skill ? 'skill' : 'attachment', text, { image });
  }

  addToolResult(callId: string, { text, images, status }: CallResult): void {
    this.push({ role: 'tool', callId, text, images, isError: status === 'completed' ? undefined : true });
  }

  /** The models that made a message whose reasoning or calls carry a signature. */
  modelsWithSignedThinking(): Set<string | undefined> {
    const signed = this.messages.filter(
      (message) =>
        message.role === 'assistant' && (message.reasoningDetails || message.calls.some(({ extra }) => extra)),
    );
    return new Set(signed.map(({ model }) => model));
  }

  /** Returns a function that restores the current messages. No copy is needed, as the array is only appended to. */
  bookmark(): () => void {
    const { messages, prefix, modelsWithStaleThinking, latestRequest: request } = this;
    const { length } = messages;
    return () => {
      this.replace(messages.slice(0, length));
      this.latestRequest = request;
      this.modelsWithStaleThinking = prefix === this.prefix ? modelsWithStaleThinking : this.modelsWithSignedThinking();
    };
  }

  private addReply(reply: Logged<EventOf<'step/replied'>>): void {
    if (reply.tokens && !reply.tokens.estimated) this.meter.report(reply.tokens.input);
    // A reply shows that the thinking was accepted, unless the service was asked to pass over what is stale.
    if (!this.selection || !serviceDropsStaleThinking(this.selection)) this.clearStaleThinking();
    // Services refuse an assistant message that holds nothing.
    const isPausedWithBlocks = reply.cut === 'pause' && reply.reasoningDetails;
    const calls = reply.calls.map(({ sentAs, ...call }) => ({ ...call, ...sentAs }));
    if (reply.text.trim() || calls.length > 0 || isPausedWithBlocks) this.push({ ...reply, calls, role: 'assistant' });
  }

  private clearStaleThinking(): void {
    const { modelsWithStaleThinking: stale, selection } = this;
    if (stale.has(selection?.label))
      this.modelsWithStaleThinking = new Set([...stale].filter((label) => label !== selection?.label));
  }

  private dropThinking(): void {
    const stripped = this.messages.map((message): Message => {
      if (message.role !== 'assistant' || message.model !== this.selection?.label) return message;
      const { reasoning, reasoningField, reasoningDetails, ...rest } = message;
      const plain = { ...rest, calls: message.calls.map(({ extra, ...call }) => call) };
      return { ...plain, size: sizeOf(plain) };
    });
    this.replace(stripped);
    this.clearStaleThinking();
  }

  private setPrefix({ system, tools }: { system: string; tools: ToolSpec[] }, messages: Message[]): void {
    const size = estimateTokens(system + JSON.stringify(tools)) + FRAMING_TOKENS * tools.length;
    this.prefix = { system, tools, size };
    this.replace(messages);
  }

  /** A signature covers only what came before its reply, so a change after the latest reply leaves all of them valid. */
  private savesOnlyNewInput({ saved, edits }: EventOf<'context/compacted'>): boolean {
    const lastReply = this.messages.findLastIndex(({ role }) => role === 'assistant');
    return saved !== undefined && edits.every(({ index }) => index > lastReply);
  }

  private bringImagesBack(): void {
    this.replace(this.messages.map((message) => this.messagesBeforeImagesLeft.get(message) ?? message));
    this.messagesBeforeImagesLeft.clear();
  }

  private compact({ reason, from, keep, summary, edits }: EventOf<'context/compacted'>): void {
    const edited = this.messages.slice();
    for (const { index, text } of edits) {
      const original = edited[index] as Message;
      const content = { ...original, text, image: undefined, images: undefined };
      const message = { ...content, size: sizeOf(content) };
      edited[index] = message;
      if (reason === 'image refused') this.messagesBeforeImagesLeft.set(message, original);
    }
    this.replace(keep.map((index) => edited[index] as Message));
    if (summary !== undefined) this.note('summary', summary);
    this.replace([...this.messages, ...edited.slice(from)]);
  }

  private replace(messages: Message[]): void {
    this.messages = messages;
    const marks = messages.flatMap((message) => (message.role === 'user' ? Object.entries(message.marks ?? {}) : []));
    this.contextVersions = new Map(marks);
    this.meter.restart(messages.reduce((sum, { size }) => sum + size, this.prefix?.size ?? 0));
  }

  note(source: string, text: string, rest: { marks?: Record<string, string>; image?: Image } = {}): void {
    this.push({ role: 'user', source, text: tagAsTether(source, text), ...rest });
    for (const [key, version] of Object.entries(rest.marks ?? {})) this.contextVersions.set(key, version);
  }

  private push(content: MessageContent): void {
    const size = sizeOf(content);
    this.messages.push({ ...content, turn: this.turn, size, model: this.selection?.label });
    this.meter.add(size);
  }
}
