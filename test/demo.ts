// `npm run demo`: the real daemon and tools on a temporary project. Only the model is scripted.
import { SAMPLE_ANSWER, SAMPLE_FILES, SAMPLE_SCRIPT, SAMPLE_TASK } from './support/sample-project.ts';
import { World } from './support/world.ts';

const world = await World.create({ files: SAMPLE_FILES });
try {
  console.error('The model in this demo is SCRIPTED: its replies were written in advance, and no key is used.');
  console.error(`The daemon, the tools and the tests are real, in ${world.workspace}.\n`);
  console.error(`$ tether run --auto-approve all "${SAMPLE_TASK}"\n`);
  world.model.play(...SAMPLE_SCRIPT);
  const run = world.spawn(['run', '--auto-approve', 'all', SAMPLE_TASK]);
  run.stderr.pipe(process.stderr);
  const { code, stdout } = await run.done;
  process.stdout.write(`\n${stdout}`);
  process.exitCode = code || (stdout.trim() === SAMPLE_ANSWER ? 0 : 1);
} finally {
  await world.close();
}
