import { messageOf, TetherError } from '@tether/protocol';
import type { LoopHooks } from '../../core/feature.ts';
import { describeJob } from '../../core/jobs/descriptions.ts';
import { fallbackInUse } from '../../core/loop/fallback.ts';
import { endpointOf, selectModel } from '../../core/loop/model-selection.ts';
import type { Scope } from '../../core/scope.ts';
import type { EventOf } from '../../core/session/events.ts';
import type { Endpoint } from '../../platform/model/endpoint.ts';
import { CutPlanner, tokenLimitsOf } from './cut.ts';
import { savedInputLines, saveLargeInputs } from './large-input.ts';
import { pendingCompaction } from './state.ts';
import { summarise } from './summary.ts';

type Reason = EventOf<'context/compacted'>['reason'];

const PREAMBLE = 'Earlier messages were replaced by this summary. Read a file again before you rely on its content.';

interface CompactOptions {
  reason: Reason;
  /** The model whose window the conversation must fit. */
  target: Endpoint;
  /** The model that writes the summary, if it is not the target. If it fails, the compaction fails. */
  author?: Endpoint;
  focus?: string;
}

/** Shortens old results or summarises, if that is needed or asked for. Returns whether anything changed. */
async function compact(scope: Scope, options: CompactOptions, signal: AbortSignal): Promise<boolean> {
  const { reason, target, author, focus } = options;
  const { session, daemon } = scope;
  const { surface } = session.state;
  const room = tokenLimitsOf(target, scope.daemon.config);
  const planner = new CutPlanner(surface, room);
  const before = surface.meter.tokens;
  const manual = reason === 'manual';
  if (!manual && before <= planner.threshold) return false;

  const pruned = manual ? undefined : planner.pruning();
  const cut = pruned ? undefined : planner.cut();
  const fits = before <= room.limit;
  const savesTooLittle = cut && (cut.replaced === 0 || (fits && !manual && cut.replaced < room.window / 64));
  if (savesTooLittle && cut.edits.length === 0) return false;

  const trigger = manual ? 'manual' : 'auto';
  for (const beforeCompaction of daemon.features.hooks('beforeCompaction')) {
    const objection = await beforeCompaction(trigger, focus, scope, signal);
    if (objection && fits) {
      session.notice('warning', `A hook put off compaction: ${objection}`);
      return false;
    }
  }
  if (!cut || cut.replaced === 0) {
    session.append({ type: 'context/compacted', reason, before, from: 0, keep: [], edits: pruned ?? cut?.edits ?? [] });
    return true;
  }
  const { text, failure } = await summarise(scope, author ?? selectModel(scope), cut, focus, signal);
  // Only an automatic compaction falls back to a summary made without the model, since it has no other choice.
  if (failure && (author || manual)) throw new TetherError('COMPACTION_FAILED', `${failure} Nothing was compacted.`);
  const kept = daemon.features.hooks('keepInSummary').flatMap((keepInSummary) => keepInSummary(scope) ?? []);
  const jobs = scope.jobs.running.map((job) => describeJob(job, undefined)).join('\n');
  const savedInputs = savedInputLines(surface.messages.slice(0, cut.from));
  const summary = [PREAMBLE, text, ...kept, ...savedInputs, ...(jobs ? [jobs] : [])].join('\n\n');
  const { from, keep, edits } = cut;
  session.append({ type: 'context/compacted', reason, before, from, keep, edits, summary, failure });
  return true;
}

export async function compactNow(scope: Scope, focus: string | undefined, signal: AbortSignal): Promise<boolean> {
  const target = endpointOf(scope);
  // A turn that was stopped before its first request may have left input that cannot fit.
  const saved = saveLargeInputs(scope, tokenLimitsOf(target, scope.daemon.config), false);
  return (await compact(scope, { reason: 'manual', target, focus }, signal)) || saved;
}

/** The model that the session has been talking to, if `target` is another and the old one can still be reached. */
function previousModel(scope: Scope, target: Endpoint): Endpoint | undefined {
  const label = scope.session.state.surface.selection?.label;
  if (fallbackInUse(scope)) return undefined;
  try {
    return label && label !== target.selection.label ? endpointOf(scope, label) : undefined;
  } catch {
    return undefined;
  }
}

/** Makes room for a new model. The old one summarises, since its cache is warm and its window is large enough. */
export async function compactFor(scope: Scope, target: Endpoint, signal: AbortSignal): Promise<boolean> {
  const author = previousModel(scope, target);
  if (!author) return false;
  try {
    return await compact(scope, { reason: 'model switch', target, author }, signal);
  } catch (error) {
    if (!(error instanceof TetherError) || TetherError.codeOf(error) === 'DISK_FULL') throw error;
    const message = `The model stays ${author.selection.label}, because the conversation could not be made to fit ${target.selection.label}. ${messageOf(error)}`;
    throw new TetherError('MODEL_SWITCH_COMPACTION_FAILED', message);
  }
}

export const makeRoom: LoopHooks['fitWindow'] = async (scope, signal, overflowed) => {
  const { session } = scope;
  const { surface } = session.state;
  const compactionAsked = pendingCompaction.of(session);
  if (compactionAsked) pendingCompaction.append(session, { type: 'compaction/asked', taken: true });
  let saved = false;
  let changed = false;
  try {
    const target = endpointOf(scope);
    const room = tokenLimitsOf(target, scope.daemon.config);
    if (!compactionAsked && !overflowed && surface.meter.tokens <= room.threshold) return false;
    // Input that cannot fit goes first. No summary of the rest would make room for it.
    saved = saveLargeInputs(scope, room, overflowed);
    changed = await compactFor(scope, target, signal);
    if (compactionAsked && !changed) changed = await compactNow(scope, compactionAsked.focus, signal);
  } catch (error) {
    const code = TetherError.codeOf(error);
    if (code !== 'MODEL_SWITCH_COMPACTION_FAILED' && code !== 'COMPACTION_FAILED') throw error;
    session.append({ type: 'notice', level: 'warning', text: `${code}: ${messageOf(error)}` });
    if (code !== 'COMPACTION_FAILED')
      session.append({ type: 'session/configured', settings: { model: surface.selection?.label } });
  }
  if (changed) return true;
  const reason = overflowed ? 'overflow' : 'threshold';
  return (await compact(scope, { reason, target: endpointOf(scope) }, signal)) || saved;
};
