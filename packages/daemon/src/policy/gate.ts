import { join } from 'node:path';
import { isInside } from '../files/paths.ts';
import type { Gate } from '../loop/interfaces.ts';

export const permissionGate: Gate = ({ access }, { session, host }) => {
  const { autoApprove, mode, sandbox } = session.state.settings;
  const { workspace } = host.places;
  if (!access || access.kind === 'read') return { decision: 'allow' };
  if (mode === 'plan' || sandbox === 'read-only') return { decision: 'deny', reason: 'this session may only read.' };
  if (autoApprove === 'all') return { decision: 'allow' };
  if (access.kind === 'command') return { decision: 'ask', reason: 'No sandbox confines commands.' };
  if (autoApprove === 'none') return { decision: 'ask', reason: 'Nothing is approved automatically.' };
  if (isInside(access.path, workspace) && !isInside(access.path, join(workspace, '.git'))) return { decision: 'allow' };
  return { decision: 'ask', reason: "The file is outside the workspace, or is git's own." };
};
