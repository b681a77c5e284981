import { runtimeFacts } from './context/runtime.ts';
import { SYSTEM_PROMPT } from './context/system-prompt.ts';
import type { Features } from './loop/interfaces.ts';
import { permissionGate } from './policy/gate.ts';
import { tools } from './tools/index.ts';

/** The one place where features are named and handed to the loop. */
export const features: Features = {
  systemPrompt: SYSTEM_PROMPT,
  tools,
  gates: [permissionGate],
  context: [runtimeFacts],
};
