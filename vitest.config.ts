import { defineConfig } from 'vitest/config';

/** `npm test` leaves these files to `npm run test:extended`, so that it stays under five minutes on two cores. CI runs both. */
const EXTENDED = [
  // They drive another real program.
  `code language-servers llama nvim nvim-buffers nvim-habits remote review-clients terminals toolchains
  toolchains-real ui ui-daily web`,
  // They kill the daemon many times, or try many generated cases.
  `anthropic-cache auto-recovery cache chaos escapes git-escapes landing-property orders power-cuts protocol rewind
  wires workflow-recovery`,
  // They need large inputs, or wait for a clock.
  `large-input limits long-sessions notify quota schedule-clock schedules`,
  // They cover one feature in depth.
  `acp children claude-hooks claude-set-up commands daily-commands documents features fetch gateway git
  goal-outcomes ground help landing many-files mcp mcp-features mcp-login models network open-models providers
  proxy repair report review sandbox-hints teams web-search workflows worktrees`,
].flatMap((names) => names.split(/\s+/).map((name) => `test/${name}.test.ts`));

/** A file that is named on the command line runs, whichever set it belongs to. */
const namesFiles = process.argv.some((argument) => argument.endsWith('.test.ts'));

export default defineConfig(({ mode }) => {
  // Unit tests lie beside the code and need no build. Those in test/ run the built program.
  const unit = { name: 'unit', include: ['packages/*/src/**/*.test.ts'] };
  const endToEnd = { name: 'end-to-end', globalSetup: ['test/support/announce-sandbox.ts'] };
  const projects =
    mode === 'extended'
      ? [{ ...endToEnd, include: EXTENDED }]
      : [unit, { ...endToEnd, include: ['test/**/*.test.ts'], exclude: namesFiles ? [] : EXTENDED }];
  // A wait that hangs fails by itself, in test/support/waiting.ts. These limits end a test that keeps busy for ever.
  const limits = { testTimeout: 240_000, hookTimeout: 90_000 };
  return { test: { projects: projects.map((project) => ({ test: { ...project, ...limits } })), maxWorkers: 3 } };
});
