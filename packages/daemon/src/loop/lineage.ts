import type { Member, Scope } from './interfaces.ts';

/** The session that started this one as its child. A fork has none. */
export function parentOf({ session, host }: Scope): Member | undefined {
  const { parentId, relation } = session.state.settings;
  return relation === 'child' && parentId && session.home.index.has(parentId) ? host.agent(parentId) : undefined;
}

/** The parent first, and the root last. */
export function ancestorsOf(scope: Scope): Member[] {
  const parent = parentOf(scope);
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

export function rootSessionOf(scope: Scope): Scope {
  return ancestorsOf(scope).at(-1) ?? scope;
}
