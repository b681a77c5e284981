import { setImmediate as nextLoopTurn } from 'node:timers/promises';

const SLICE_MS = 5;

/** Cuts long work into slices, between which the daemon serves its other sessions. Short work is never interrupted. */
export class Pacer {
  private sliceEnd = performance.now() + SLICE_MS;

  /** Lets other work run if the slice is used up. Anything that was checked before this call may have changed after it. */
  async pause(): Promise<void> {
    if (performance.now() < this.sliceEnd) return;
    await nextLoopTurn();
    this.sliceEnd = performance.now() + SLICE_MS;
  }
}

/** Runs work that yields wherever it could pause, without pausing. */
export function runAtOnce<T>(work: Generator<void, T>): T {
  let step = work.next();
  while (!step.done) step = work.next();
  return step.value;
}

/** Runs such work in slices. */
export async function runInSlices<T>(work: Generator<void, T>): Promise<T> {
  const pacer = new Pacer();
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    await pacer.pause();
  }
}
