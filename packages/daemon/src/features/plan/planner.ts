import type { LoopHooks } from '../../core/feature.ts';
import type { Scope } from '../../core/scope.ts';
import type { Attached } from '../../core/session/events.ts';
import { untag } from '../../core/session/surface.ts';
import { children, isWorking, spawn } from '../agents/index.ts';
import { planSettings } from './settings.ts';
import { planState } from './state.ts';

/** The model cannot give a child this name, because `subagent` refuses names that start with a bracket. */
const PLANNER_NAME = '(planner)';

/** The user's messages in this turn, each with its attachments. */
function userMessagesInTurn({ session }: Scope): { text: string; attachments: Attached[] }[] {
  const { surface, turns } = session.state;
  const inputs: { text: string; attachments: Attached[] }[] = [];
  for (const message of surface.messages) {
    if (message.role !== 'user' || message.turn !== turns.length) continue;
    const { source, text, image } = message;
    if (source === 'human') inputs.push({ text, attachments: [] });
    if (source !== 'attachment' && source !== 'skill') continue;
    inputs.at(-1)?.attachments.push({ name: 'attachment', text: untag(text), image, skill: source === 'skill' });
  }
  return inputs;
}

/** With a planner model set, plan mode runs in a child on that model, so each model keeps its own prompt cache. */
export const planner: LoopHooks['replaceStep'] = async (scope, signal) => {
  const { session, daemon } = scope;
  const { settings, inbox, turns } = session.state;
  const model = planSettings.of(daemon.config).planner_model;
  if (!model || settings.mode !== 'plan' || settings.relation === 'child') return undefined;
  // Plan mode may be turned on again while a plan is carried out. Repeating the approved plan would turn it off.
  if (planState.of(session).isAnswered) return undefined;
  const inputs = userMessagesInTurn(scope);
  if (inputs.length === 0) return undefined;

  // The planner is kept from turn to turn, and the setting may have changed since it started.
  const earlierId = children.of(session).get(PLANNER_NAME)?.childId;
  const earlier = earlierId && session.store.index.has(earlierId) ? daemon.agent(earlierId).session : undefined;
  if (earlier && earlier.state.settings.model !== model)
    earlier.append({ type: 'session/configured', settings: { model } });
  const messages = inputs.map((input, index) => ({ ...input, requestId: `relay ${turns.length} ${index}` }));
  const child = await spawn(scope, { name: PLANNER_NAME, planner: true, fork: true, model }, messages);
  if (child.session.state.turn?.end?.outcome !== 'completed') child.resume();

  const steered = (): boolean =>
    inbox.turnStartingInputs().some(({ delivery, source }) => delivery === 'steer' && source === 'human');
  const isPlanning = (): boolean => isWorking(children.of(session).get(PLANNER_NAME) ?? { status: 'completed' });
  await session.until(() => steered() || !isPlanning() || undefined, signal);
  if (isPlanning()) return 'answered';
  const { end, text = '', number } = child.session.state.turn ?? {};
  const latestPlan = planState.of(child.session).approved;
  const plan = latestPlan?.turn === number ? latestPlan?.text : undefined;
  if (plan === undefined && end?.outcome !== 'completed')
    return { outcome: end?.outcome ?? 'error', reason: `The planner did not finish. ${end?.reason ?? ''}`.trim() };
  session.append({ type: 'planner/answered', text: plan ?? text, approved: plan !== undefined });
  return 'answered';
};
