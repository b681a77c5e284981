// `npm run install-check -- [global|dependency]…`: installs the committed tree as users do, and has each install do a task.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runExamples } from './support/examples.ts';
import { SAMPLE_ANSWER, SAMPLE_FILES, SAMPLE_SCRIPT, SAMPLE_TASK } from './support/sample-project.ts';
import { ROOT, World } from './support/world.ts';

const scratch = mkdtempSync(join(tmpdir(), 'tether-install-'));
// What `npm run` adds would point the installs back at this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|command|config_(local_|global_)?prefix)/.test(name),
  ),
);
const npm = (cwd, ...args) =>
  execFileSync('npm', [...args, '--no-audit', '--no-fund', '--loglevel=error'], {
    cwd,
    env,
    stdio: ['ignore', 'pipe', 2],
  }).toString();

const ways = {
  global(dir, source) {
    npm(dir, 'install', '--global', '--prefix', dir, source);
    return join(dir, 'bin/tether');
  },
  dependency(dir, source) {
    writeFileSync(join(dir, 'package.json'), '{}');
    npm(dir, 'install', source);
    return join(dir, 'node_modules/.bin/tether');
  },
};

try {
  const tarball = join(scratch, npm(ROOT, 'pack', '--pack-destination', scratch).trim().split('\n').at(-1));
  for (const way of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(ways)) {
    for (const [name, source] of Object.entries({ pack: tarball, git: `git+file://${ROOT}` })) {
      const dir = join(scratch, `${way}-${name}`);
      mkdirSync(dir);
      const bin = realpathSync(ways[way](dir, source));
      assert.ok(bin.startsWith(realpathSync(dir)), `${bin} lies outside the install`);
      const world = await World.create({ files: SAMPLE_FILES, bin });
      try {
        world.model.play(...SAMPLE_SCRIPT);
        const { stdout, stderr } = await world.tether('run', '--auto-approve', 'all', SAMPLE_TASK);
        assert.equal(stdout, `${SAMPLE_ANSWER}\n`, stderr);
        world.model.play({ calls: [['grep', { pattern: 'quantity', path: 'src' }]] });
        await world.tether('run', 'Search.');
        assert.match(world.model.last.results[0], /^src\/cart\.js:2:/);
        await runExamples(world);
      } finally {
        await world.close();
      }
      console.log(`${way}, from ${name}: fixed the sample project, and ran the examples.`);
    }
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
