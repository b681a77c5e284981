import { parseRule, type Rule } from '../config/rule.ts';
import type { Scope } from '../loop/interfaces.ts';

export interface Rules {
  deny: Rule[];
  ask: Rule[];
  /** Holds the grants too. */
  allow: Rule[];
  /** What a person said "always" to. */
  granted: Rule[];
}

/** `*` stands for any text. Not a regular expression, whose backtracking a long command could make endless. */
export function wildcard(pattern: string, text: string): boolean {
  const [first = '', ...parts] = pattern.split('*');
  const last = parts.pop();
  if (last === undefined || !text.startsWith(first)) return text === pattern;
  let at = first.length;
  for (const part of parts) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return text.length - last.length >= at && text.endsWith(last);
}

/** The rules that name any of these tools. */
export function rulesFor({ host, session }: Scope, ...tools: string[]): Rules {
  const named = (texts: string[]): Rule[] =>
    texts.map(parseRule).filter((rule) => tools.some((tool) => wildcard(rule.tool, tool.toLowerCase())));
  const { deny, ask, allow } = host.config.permissions;
  const granted = named([...session.home.grants.values(), ...session.state.grants]);
  return { deny: named(deny), ask: named(ask), allow: [...named(allow), ...granted], granted };
}
