// Tells whether a goal's latest rounds have got anywhere.

import { netChanges } from '../../core/changes/diff.ts';
import { asRewritten } from '../../core/loop/tool-lookup.ts';
import type { Logged } from '../../core/session/events.ts';
import type { CallState, SessionState } from '../../core/session/state.ts';
import { onlyReads, parseScript } from '../permissions/index.ts';

/** A goal stops after this many rounds in a row that change nothing. */
export const MAX_IDLE_ROUNDS = 3;

/** What happened from the start of one round to the start of the next, in the turns that notices began too. */
export interface Round {
  /** The index in the session's history of the first change to a file that belongs to this round. */
  firstChange: number;
  /** The calls that ran a command or an outside tool. */
  commands: readonly CallState[];
  /** Whether the model looked at a job or a child that was still at work. */
  waited?: boolean;
}

/** The latest rounds after an event. One more is kept than is judged, since it shows which commands are not new. */
export function roundsAfter(rounds: readonly Round[], event: Logged, core: SessionState): readonly Round[] {
  if (event.type === 'input/queued' && event.source === 'goal')
    return [...rounds.slice(-MAX_IDLE_ROUNDS), { firstChange: core.changeHistory.changes.length, commands: [] }];
  const latest = rounds.at(-1);
  if (!latest) return rounds;
  // What the user says may unblock the model, so the count starts again.
  if (event.type === 'input/queued' && event.source === 'human' && event.delivery !== 'inject') return [];
  if (event.type !== 'call/finished') return rounds;
  if (event.polling) return [...rounds.slice(0, -1), { ...latest, waited: true }];
  const call = core.calls.find(({ itemId }) => itemId === event.call);
  if (!call?.started || call.effect !== 'execute') return rounds;
  return [...rounds.slice(0, -1), { ...latest, commands: [...latest.commands, call] }];
}

/** A command can have an effect that no file shows, such as a commit or a deployment. This names each one that might. */
function possibleEffects({ commands }: Round): string[] {
  return commands.map(asRewritten).flatMap(({ name, arguments: args }) => {
    if (name !== 'bash') return `${name} ${args}`;
    const command = String(JSON.parse(args).command);
    const script = parseScript(command);
    return script.writes.length === 0 && script.commands.every(onlyReads) ? [] : command;
  });
}

/** Whether each of the latest rounds left the files as they were, waited for nothing and tried no new command. */
export function isStalled(rounds: readonly Round[], { changeHistory }: SessionState): boolean {
  const judged = rounds.slice(-MAX_IDLE_ROUNDS);
  if (judged.length < MAX_IDLE_ROUNDS || judged.some(({ waited }) => waited)) return false;
  const changedFiles = judged.some(
    ({ firstChange }, index) =>
      netChanges(changeHistory.changes.slice(firstChange, judged[index + 1]?.firstChange)).size > 0,
  );
  if (changedFiles) return false;
  const triedBefore = new Set(rounds.slice(0, -MAX_IDLE_ROUNDS).flatMap(possibleEffects));
  return judged.flatMap(possibleEffects).every((command) => triedBefore.has(command));
}
