import type { Gate, Scope, Tool, Verdict } from '../loop/interfaces.ts';
import { judgeCommand } from './command-gate.ts';
import { fileJudge } from './file-gate.ts';
import { rulesFor } from './rules.ts';
import { ALLOW, deniedBy } from './verdicts.ts';

/** A tool that touches no file and runs no command is judged by its name alone. */
function judgeName({ name }: Tool, scope: Scope): Verdict {
  const { deny, ask, granted } = rulesFor(scope, name);
  if (deny[0]) return deniedBy(deny[0]);
  if (!ask[0] || granted.length > 0 || scope.session.state.settings.autoApprove === 'all') return ALLOW;
  return { decision: 'ask', reason: `The rule ${ask[0].text} asks.`, rules: [name] };
}

export const permissionGate: Gate = ({ tool, access }, scope) => {
  if (!access) return judgeName(tool, scope);
  return access.kind === 'command' ? judgeCommand(access, scope) : fileJudge(tool.name, access.kind, scope)(access);
};
