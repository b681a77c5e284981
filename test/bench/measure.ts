export const median = (values) => Number(values.toSorted((a, b) => a - b)[values.length >> 1].toFixed(2));

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function medianOf(runs, work) {
  const times = [];
  for (let run = 0; run < runs; run++) times.push(await timed(work));
  return median(times);
}

/** Plays a turn, and gives the time from each reply to the next request. */
export async function stepTimes(session, steps) {
  const times = [];
  let replied;
  const stamped = (step) => () => {
    if (replied) times.push(performance.now() - replied);
    replied = performance.now();
    return step;
  };
  await session.turn(...[...steps, 'done'].map(stamped));
  return times;
}
