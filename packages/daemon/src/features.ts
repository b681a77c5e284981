import { checkpoints, followJobs } from './checkpoints/recorder.ts';
import { approvedPlan, liveJobs } from './compaction/carried.ts';
import { makeRoom } from './compaction/compaction.ts';
import { outsideChanges } from './context/changes.ts';
import { instructions } from './context/instructions.ts';
import { recalledMemory } from './context/memory.ts';
import { runtimeFacts, time } from './context/runtime.ts';
import { skillCatalogue } from './context/skills.ts';
import { SYSTEM_PROMPT } from './context/system-prompt.ts';
import * as hooks from './hooks/hooks.ts';
import type { Features } from './loop/interfaces.ts';
import { announceProblems, permissionFacts } from './policy/facts.ts';
import { permissionGate } from './policy/gate.ts';
import { tools } from './tools/index.ts';

/** The one place where features are named and handed to the loop. */
export const features: Features = {
  systemPrompt: SYSTEM_PROMPT,
  tools,
  inputChecks: [hooks.userPromptSubmit],
  preparations: [announceProblems],
  context: [
    instructions,
    runtimeFacts,
    permissionFacts,
    time,
    skillCatalogue,
    recalledMemory,
    outsideChanges,
    hooks.sessionStart,
  ],
  makeRoom,
  carried: [approvedPlan, liveJobs],
  gates: [permissionGate, hooks.preToolUse],
  recorder: checkpoints,
  callObservers: [hooks.postToolUse],
  endChecks: [hooks.stop],
  listeners: [hooks.notification, followJobs],
};
