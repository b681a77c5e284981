// Tells the model when the sandbox's network is why a command could not connect.
import type { CommandOutput } from '../../core/feature.ts';
import type { Scope } from '../../core/scope.ts';
import { onlyReads, parseScript, sandboxPolicy } from '../permissions/index.ts';
import { listenersBeside } from './listeners.ts';
import type { SessionNetwork } from './session-network.ts';

const NAMED_HOSTS = 5;
const KEPT_CALLS = 32;
/** The relay may not listen on a lower port, so no rule can open one. */
const FIRST_UNPRIVILEGED_PORT = 1024;

/** What a program says when it has gone round the proxy. */
const NO_ROUTE =
  /\b(ENOTFOUND|EAI_AGAIN|ENETUNREACH|UnknownHostException)\b|not resolve host|failure in name resolution|[Nn]etwork is unreachable|could not translate host name/;
const REFUSED = /ECONNREFUSED|Connection refused|Failed to connect|fetch failed/i;
const LOCAL_PORT = /(?:localhost|127\.0\.0\.1|::1)[\])"', ]*(?::| ?port |)(\d{2,5})\b/g;

const NOT_PROXIED =
  '[The sandbox reaches other machines only through its HTTP proxy (https_proxy), and this program did not use it. If the task needs that, run it with escalate: "network".]';
const CLOSED =
  '[The sandbox has no network here, and one command may not reach another\'s port. If that is the cause, run this, and any server that it talks to, with escalate: "network".]';
const READ_ONLY = '[Commands have no network while they may only read.]';

/** The hosts that the proxy did not connect to, for the latest calls. */
export class Refusals {
  /** For each call, the hosts for each reason. */
  private readonly byCall = new Map<string, Map<string, Set<string>>>();

  add(call: string, host: string, reason: string): void {
    const reasons = this.byCall.get(call) ?? new Map<string, Set<string>>();
    const hosts = reasons.get(reason) ?? new Set();
    if (hosts.size < NAMED_HOSTS && reasons.size < NAMED_HOSTS) reasons.set(reason, hosts.add(host));
    this.byCall.set(call, reasons);
    for (const old of [...this.byCall.keys()].slice(0, -KEPT_CALLS)) this.byCall.delete(old);
  }

  /** Those of a command that still runs are given once. */
  notesOn({ call, exitCode }: CommandOutput): string[] {
    const reasons = [...(this.byCall.get(call) ?? [])];
    if (exitCode === undefined) this.byCall.delete(call);
    return reasons.map(([reason, hosts]) => `[No connection to ${[...hosts].join(', ')}: ${reason}]`);
  }
}

/** curl and wget may have been told to be silent, so their exit codes count too. */
function failureOf({ command, output: whole, exitCode }: CommandOutput): 'no route' | 'refused' | undefined {
  // The network would not help ssh, whose keys are hidden.
  const output = whole.replace(/^ssh: .*/gm, '');
  const usesCurl = /\bcurl\b/.test(command);
  if (NO_ROUTE.test(output) || (usesCurl && exitCode === 6)) return 'no route';
  const wasRefused = (usesCurl && exitCode === 7) || (/\bwget\b/.test(command) && exitCode === 4);
  return wasRefused || REFUSED.test(output) ? 'refused' : undefined;
}

/** A port that the command names, on which something listens outside the session's network and nothing inside. */
function portOutOfReach({ command, output }: CommandOutput, network: SessionNetwork): number | undefined {
  const named = [...`${output}\n${command}`.matchAll(LOCAL_PORT)].map(([, port]) => Number(port));
  if (named.length === 0) return undefined;
  const inside = network.listeners().map(({ port }) => port);
  const outside = listenersBeside('self').map(({ port }) => port);
  return named.find((port) => outside.includes(port) && !inside.includes(port));
}

/** Explains a failed connection that never came to the proxy. `network` is absent where sessions have none. */
export function explainFailure(command: CommandOutput, network: SessionNetwork | undefined, scope: Scope): string[] {
  const failure = failureOf(command);
  // A line that only reads may be printing a log.
  if (!failure || parseScript(command.command).commands.every(onlyReads)) return [];
  const { noEscalation } = sandboxPolicy(scope);
  if (!network) return [noEscalation ? READ_ONLY : CLOSED];
  if (failure === 'no route') return [noEscalation ? READ_ONLY : NOT_PROXIED];
  const port = portOutOfReach(command, network);
  if (!port) return [];
  const cause = `Port ${port} is in use on the user's machine, but in the sandbox localhost is this session's own.`;
  const rule =
    port < FIRST_UNPRIVILEGED_PORT ? '' : ` The user can open it for good with the rule host(localhost:${port}).`;
  const remedy = `If the task needs that service, run this with escalate: "network".${rule}`;
  return [noEscalation ? `[${cause}]` : `[${cause} ${remedy}]`];
}

/** Tells of a question that the command has raised and that is still open. */
export function explainWait({ call }: CommandOutput, { session }: Scope): string[] {
  const question = session.state.questionsOfCommands.find((each) => each.call === call);
  return question ? [`[It had to wait for the user's answer to: ${question.title}.]`] : [];
}
