import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['packages/*/src/**/*.test.ts', 'test/**/*.test.ts'],
    // Tests wait on events. These limits only end one that hangs.
    testTimeout: 240_000,
    hookTimeout: 90_000,
    maxWorkers: 3,
  },
});
