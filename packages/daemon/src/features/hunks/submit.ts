// Carries out a person's review: it drops hunks, and writes what the agent is told.

import { KiB, type LineComment, type Params, type Result, TetherError } from '@tether/protocol';
import type { Step } from '../../core/changes/plan.ts';
import type { Agent } from '../../core/loop/agent.ts';
import { requireEnvironment } from '../../core/loop/client-input.ts';
import { resolverFor } from '../../core/loop/tool-lookup.ts';
import type { RequestContext } from '../../core/methods.ts';
import type { Input } from '../../core/session/events.ts';
import { readEntry } from '../../platform/fs/entries.ts';
import { readableName } from '../../platform/fs/names.ts';
import { displayPath } from '../../platform/fs/paths.ts';
import { head, oneLine } from '../../platform/text.ts';
import { dropChanges } from '../checkpoints/index.ts';
import { mayShow } from '../permissions/index.ts';
import { editsToReview, type HunkScope } from './edits.ts';
import { type DroppableHunk, hunksOf, lineWithout, withoutHunks } from './hunks.ts';

const MAX_HUNK_BYTES = 2 * KiB;
const MAX_NOTE_BYTES = 16 * KiB;

type Drops = Map<string, { step: Step; hunks: DroppableHunk[] }>;

function nameOf(path: string, { session }: Agent): string {
  return readableName(displayPath(path, session.state.settings.cwd));
}

async function planDrops(ids: string[], scope: HunkScope, agent: Agent): Promise<Drops> {
  const wanted = new Set(ids);
  const drops: Drops = new Map();
  for (const edit of (await editsToReview(agent, scope)).edits) {
    const hunks = hunksOf(edit).filter(({ id }) => wanted.delete(id));
    const step = { path: edit.path, from: edit.after, to: withoutHunks(edit.after, hunks) };
    if (hunks.length > 0) drops.set(edit.path, { step, hunks });
  }
  if (wanted.size === 0) return drops;
  throw new TetherError(
    'REVIEW_FAILED',
    'A hunk has changed since it was listed, so nothing was done. Review it again.',
  );
}

function noteOn(drops: Drops, agent: Agent): string {
  const shown = [...drops].flatMap(([path, { hunks }]) =>
    hunks.map(({ line, lines }) => {
      const body = mayShow(path, agent) ? `\n${head(lines.join('\n'), MAX_HUNK_BYTES)}` : '';
      return `${nameOf(path, agent)}, near line ${lineWithout(line, hunks)}:${body}`;
    }),
  );
  const lead =
    'The user reviewed your changes and dropped these, so they are no longer in the files. Do not make them again unless asked. Read a file before you edit it.';
  return `${lead}\n\n${head(shown.join('\n\n'), MAX_NOTE_BYTES)}`;
}

async function promptOf(comments: LineComment[], drops: Drops, agent: Agent): Promise<Input | undefined> {
  const parts: string[] = [];
  for (const { path: given, line, text } of comments) {
    const path = resolverFor(agent)(given);
    const content = mayShow(path, agent) ? await readEntry(path).catch(() => undefined) : undefined;
    const quoted = oneLine(content?.bytes.toString().split('\n')[line - 1] ?? '', 200);
    const place = `${nameOf(path, agent)}:${lineWithout(line, drops.get(path)?.hunks ?? [])}`;
    parts.push([place, quoted && `> ${quoted}`, text.trim()].filter(Boolean).join('\n'));
  }
  const text = ['I have reviewed your changes. Act on each of these comments, or answer it.', ...parts].join('\n\n');
  return parts.length > 0 ? { delivery: agent.running ? 'steer' : 'prompt', source: 'human', text } : undefined;
}

export async function submitReview(
  agent: Agent,
  { drop = [], comments = [], ...scope }: Omit<Params<'hunk/review'>, 'sessionId'>,
  { env }: RequestContext,
): Promise<Result<'hunk/review'>> {
  if (comments.length > 0 && !agent.running) requireEnvironment(agent, env);
  if (drop.length === 0) {
    const prompt = await promptOf(comments, new Map(), agent);
    return { dropped: 0, inputId: prompt && agent.enqueue(prompt) };
  }
  const inputId = await dropChanges(agent, scope.turn, async () => {
    const drops = await planDrops(drop, scope, agent);
    // Deletions come first, since a file may have to make way for a folder.
    const steps = [...drops.values()].map(({ step }) => step).sort((a, b) => Number(!!a.to) - Number(!!b.to));
    return { steps, note: noteOn(drops, agent), input: await promptOf(comments, drops, agent) };
  });
  return { dropped: new Set(drop).size, inputId };
}
