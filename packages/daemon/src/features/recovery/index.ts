import type { ContextSource, Feature } from '../../core/feature.ts';
import { CrashLoopGuard } from './crash-loop.ts';
import { recoveries } from './state.ts';

const NOTE =
  'Tether was restarted after a crash or a reboot, and this session has gone on by itself. The results above are accurate. Repeat nothing that they show as done.';

const recoveryNote: ContextSource = {
  name: 'recovery',
  read({ session }) {
    const { total, isNew } = recoveries.of(session);
    // An old note must not come back after a compaction or a rewind, as if there had been another crash.
    return isNew ? [{ key: '', version: String(total), text: NOTE }] : undefined;
  },
};

/** Logs each automatic recovery, tells the model of it, and ends a loop of crashes. The restart itself is the host's. */
export default function createRecovery(): Feature {
  const guard = new CrashLoopGuard();
  return {
    name: 'recovery',
    state: recoveries,
    context: [recoveryNote],
    hooks: { afterCrash: (agent) => guard.admit(agent) },
  };
}
