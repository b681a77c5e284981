// When a service refuses a request, its words often say what it would take. These functions make that change, so that
// the step can be tried again. Each returns false if it has nothing new to try, which keeps a step from looping.

import type { Lessons } from '../../platform/model/catalogue/model-records.ts';
import type { Endpoint } from '../../platform/model/endpoint.ts';
import type { Adjustment, ModelFailure } from '../../platform/model/failure.ts';
import { imagesOf } from '../../platform/model/messages.ts';
import type { Scope } from '../scope.ts';
import { endpointOf } from './model-selection.ts';
import { dropThinking } from './signed-thinking.ts';

/** The model takes no images at all, as opposed to refusing one that is too large or damaged. */
const TAKES_NO_IMAGES =
  /(not|n't) support\w* (image|vision|multimodal)|image\w* (input )?(is|are) (not|only) supported|not a multimodal|unknown variant .image_url/i;

function lessonIn(adjustment: Adjustment, endpoint: Endpoint, earlier: Lessons = {}): Lessons | undefined {
  const { selection, maxOutput, settings } = endpoint;
  const isChat = 'stream_options' in selection.params || earlier.droppedFields?.includes('stream_options');
  switch (adjustment.kind) {
    case 'rename-limit':
      return isChat && 'max_tokens' in selection.params ? { renameLimit: true } : undefined;
    case 'alternate-roles':
      return isChat && !selection.alternateRoles ? { alternateRoles: true } : undefined;
    case 'cap-output':
      return adjustment.tokens < maxOutput ? { maxOutput: adjustment.tokens } : undefined;
    case 'drop-field': {
      const { field } = adjustment;
      const isOurs = selection.params[field] !== undefined && !(field in (settings.extra_body ?? {}));
      return isOurs ? { droppedFields: [...(earlier.droppedFields ?? []), field] } : undefined;
    }
    case 'drop-thinking':
      return undefined;
  }
}

/**
 * An image that the service refuses would have every later request refused too. Services often do not say what they
 * refuse, so this is a guess, which `restoreImagesUnlessCured` takes back.
 */
function dropImages(scope: Scope, failure: string): boolean {
  const { messages, meter, selection } = scope.session.state.surface;
  // The images that the model has answered were accepted once, so they go only if the service blames an image.
  const from = /image/i.test(failure) ? 0 : messages.findLastIndex(({ role }) => role === 'assistant');
  const edits = messages.flatMap((message, index) =>
    index >= from && imagesOf(message).length > 0
      ? { index, text: `${message.text}\nThe service refused this image, so it was left out. Tell the user.` }
      : [],
  );
  if (edits.length === 0 || !selection?.vision) return false;
  if (TAKES_NO_IMAGES.test(failure)) scope.daemon.catalogue.learn(endpointOf(scope), { takesNoImages: true });
  const before = meter.tokens;
  scope.session.append({
    type: 'context/compacted',
    reason: 'image refused',
    before,
    from: 0,
    keep: [],
    edits,
    failure,
  });
  return true;
}

/** Call it before a turn ends. If no reply has come since images were left out, nothing shows that they were at fault. */
export function restoreImagesUnlessCured({ session }: Scope): void {
  const { messagesBeforeImagesLeft, meter } = session.state.surface;
  if (messagesBeforeImagesLeft.size === 0) return;
  const before = meter.tokens;
  session.append({ type: 'context/compacted', reason: 'image refused', before, from: 0, keep: [], edits: [] });
}

/** Changes the request as a failure of the kind `invalid` calls for. */
export function repairRequest(scope: Scope, { adjustment, message }: ModelFailure): boolean {
  if (!adjustment) return dropImages(scope, message);
  if (adjustment.kind === 'drop-thinking') return dropThinking(scope, message);
  const { catalogue } = scope.daemon;
  const endpoint = endpointOf(scope);
  const lesson = lessonIn(adjustment, endpoint, catalogue.records.get(endpoint).lessons);
  if (!lesson) return false;
  catalogue.learn(endpoint, lesson);
  // The user may have asked for what this field says, such as an effort.
  if (adjustment.kind === 'drop-field')
    scope.session.notice('warning', `Requests to ${endpoint.label} now go without ${adjustment.field}. ${message}`);
  return true;
}

/** An overflow shows that the window is smaller than was thought, or the request larger. */
export function learnWindow(scope: Scope, { overflow = {} }: ModelFailure): void {
  const { session, daemon } = scope;
  const { meter } = session.state.surface;
  const endpoint = endpointOf(scope);
  const { label, selection, maxOutput, assumedWindow: assumed } = endpoint;
  // With no figures, the fault of a short conversation is the room kept for the reply, and that of a long one its length.
  const replyRoom = meter.tokens > maxOutput ? Math.min(maxOutput, Math.floor(meter.tokens / 4)) : maxOutput;
  const window = overflow.window ?? Math.min(selection.window, overflow.tokens ?? meter.tokens + replyRoom);
  const tokens = overflow.tokens ?? Math.max(meter.tokens, window - maxOutput);
  session.append({ type: 'window/learnt', label, assumed, window, tokens });
  // A window that was only inferred may be far too small, so other sessions get only one that the service named.
  if (overflow.window) daemon.catalogue.learn(endpoint, { window: { assumed, real: window } });
}
