import { runtimeFacts } from './context/runtime.ts';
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
  context: [runtimeFacts, permissionFacts, hooks.sessionStart],
  gates: [permissionGate, hooks.preToolUse],
  callObservers: [hooks.postToolUse],
  endChecks: [hooks.stop],
  listeners: [hooks.notification],
};
