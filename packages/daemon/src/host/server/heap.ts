import { setFlagsFromString } from 'node:v8';
import { saveCompiledCode } from '@tether/protocol/boot';

/** With more sessions than this at work, collecting often would delay their streams. Children do not count, as nobody reads along. */
const MAX_SESSIONS_TO_SAVE_MEMORY = 4;

const DEFAULT_FLAGS = '--semi-space-growth-factor=2 --no-optimize-for-size';
const STARTING_FLAGS = '--semi-space-growth-factor=1 --no-optimize-for-size';
const SAVING_FLAGS = '--semi-space-growth-factor=1 --optimize-for-size';

/**
 * Makes V8 collect garbage before it takes more memory. By default its young generation grows to 16 MB while the daemon
 * loads, and to 32 MB in a long turn. The same flags on Node's command line would add 40 ms to the start.
 */
export class HeapTuner {
  private readonly working = new Set<string>();
  private hasStarted = false;

  constructor() {
    this.updateFlags();
  }

  /** Call this once start-up is over. The old generation is not collected early until then. */
  endStartUp(): void {
    saveCompiledCode();
    this.hasStarted = true;
    this.updateFlags();
  }

  setWorking(sessionId: string, working: boolean): void {
    if (working) this.working.add(sessionId);
    else this.working.delete(sessionId);
    this.updateFlags();
  }

  readonly withDefaultFlags = <T>(work: () => T): T => {
    setFlagsFromString(DEFAULT_FLAGS);
    try {
      return work();
    } finally {
      this.updateFlags();
    }
  };

  private updateFlags(): void {
    if (this.working.size > MAX_SESSIONS_TO_SAVE_MEMORY) setFlagsFromString(DEFAULT_FLAGS);
    else setFlagsFromString(this.hasStarted ? SAVING_FLAGS : STARTING_FLAGS);
  }
}
