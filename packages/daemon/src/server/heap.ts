import { setFlagsFromString } from 'node:v8';
import { saveCompiledCode } from '@tether/protocol/boot';

/**
 * Has V8 collect garbage before it takes more memory. Left alone, its young generation grows to 32 MB in any long turn.
 * Call it after start-up: under a changed flag V8 refuses all compiled code, Node's own too.
 */
export function holdHeap(): void {
  saveCompiledCode();
  setFlagsFromString('--semi-space-growth-factor=1 --optimize-for-size');
}
