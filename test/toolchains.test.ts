// The layers over the user's toolchain folders, tried with shell commands. toolchains-real.test.ts has real tools.
import { existsSync, mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextLoopTurn } from 'node:timers/promises';
import { placesOf } from '@tether/protocol';
import { expect, test } from 'vitest';
import { layersDir } from '../packages/daemon/src/features/toolchains/layer.ts';
import { asOrdinaryUser } from './support/ordinary-user.ts';
import { bash, read, together } from './support/scripted-model.ts';
import { needs, sandboxedWorld } from './support/testing.ts';
import { eventually } from './support/waiting.ts';

const inHome = (files) => Object.fromEntries(Object.entries(files).map(([name, text]) => [`../home/${name}`, text]));
const ok = (output) => `${output}\n[exit code 0]`;
const READ_ONLY = expect.stringContaining('Read-only file system');

/** Runs the steps in a session of `tether run`, which ends with an error if anything asks. */
async function run(w, steps, ...flags) {
  w.model.play(together(...steps));
  expect(await w.tether('run', ...flags, 'Go.')).toMatchObject({ code: 0 });
  return w.model.last.results;
}

test.for(['this user', 'an ordinary user'])(
  "as %s, commands use the user's caches and change only their own copy, until `tether gc`",
  async (who, context) => {
    const files = inHome({
      '.cargo/bin/tool': 'mine',
      '.cargo/old': '',
      '.bashrc': '',
      '.config/app': '',
      '.odd/a': '',
    });
    const w = await sandboxedWorld(context, { files, config: { sandbox: { caches: ['~/.odd'] } } });
    if (who !== 'this user') {
      needs(context, process.getuid() === 0, 'root, to become another user');
      asOrdinaryUser(w);
    }
    const users = () => w.fingerprint('../home/.cargo', '../home/.odd', '../home/.bashrc', '../home/.config');
    const before = users();
    const fetch = 'mkdir -p .cargo/registry/a; echo new > .cargo/registry/a/f; chmod 555 .cargo/registry/a';
    expect(
      await run(w, [
        bash(`cd; ${fetch}; rm .cargo/old; touch .odd/b; cat .cargo/bin/tool`),
        bash('echo poison > ~/.cargo/bin/tool'),
        bash('echo x >> ~/.bashrc'),
        bash('echo x >> ~/.config/app'),
        bash('mkdir -p $GRADLE_USER_HOME && echo kept > $GRADLE_USER_HOME/f'),
        read('~/.cargo/registry/a/f'),
      ]),
    ).toEqual([
      ok('mine'),
      `${ok('(no output)')}\n[${w.env.HOME}/.cargo/bin/tool changed only for sandboxed commands. To change the user's own, use escalate: "unsandboxed".]`,
      READ_ONLY,
      READ_ONLY,
      ok('(no output)'),
      expect.stringContaining('[It exists only for sandboxed commands. Read it with bash.]'),
    ]);

    await w.tether('daemon', 'stop');
    const look = 'cd; cat .cargo/bin/tool .cargo/registry/a/f $GRADLE_USER_HOME/f 2>/dev/null; ls .cargo';
    const both = [bash(look), bash(look, { escalate: 'unsandboxed' })];
    expect(await run(w, both, '--auto-approve', 'all')).toEqual([
      ok('poison\nnew\nkept\nbin\nregistry'),
      ok('minebin\nold'),
    ]);
    expect((await w.json('gc')).files).toBeGreaterThanOrEqual(4);
    expect(await run(w, [bash(look)])).toEqual([ok('minebin\nold')]);
    expect([users(), w.has('../home/.gradle')]).toEqual([before, false]);
    await w.tether('daemon', 'stop');
  },
);

test('what the user fetches or changes later wins over what commands saw and wrote', async (context) => {
  const w = await sandboxedWorld(context, { files: inHome({ '.m2/index': '1', '.m2/conf': '1', '.npm/a': '1' }) });
  const session = await w.session();
  const look = bash('cd; cat .m2/index .m2/conf .m2/jar .m2/dir/* .npm/a .m2/own 2>/dev/null; true');
  const write = bash('cd ~/.m2; printf 2 | tee index own; mkdir new; printf 2 > new/f; mv new dir');
  expect((await session.results(write, look)).at(-1)).toBe(ok('21212'));

  rmSync(w.path('../home/.npm'), { recursive: true });
  for (const name of ['.m2/index', '.m2/saved', '.m2/jar', '.m2/dir/f', '.npm/a']) w.write(`../home/${name}`, '3');
  renameSync(w.path('../home/.m2/saved'), w.path('../home/.m2/conf'));
  expect((await session.results(look)).at(-1)).toBe(ok('333332'));
});

test('a job and later commands share a layer across a crash, and `tether gc` leaves it to them', async (context) => {
  const w = await sandboxedWorld(context, { files: inHome({ '.cache/a': '' }) });
  const gate = w.gate();
  await w.results(bash(`cat ~/.cache/b; ${gate.shell}; cat ~/.cache/b > seen`, { run_in_background: true }));
  await gate.reached();
  await w.crash();
  expect((await w.json('gc')).inUse).toContain(join(w.places.stateDir, 'layers'));
  await w.results(bash('echo shared > ~/.cache/b'));
  await gate.open();
  await eventually(() => w.has('seen') && w.read('seen') === 'shared\n', 'the job to read what the command wrote');
});

test('without layers, a command that starts during `tether gc` keeps what it writes to the cache', async (context) => {
  const w = await sandboxedWorld(context);
  const session = await w.session();
  await session.turn(bash('mkdir -p $npm_config_cache && cd $npm_config_cache && seq 5000 | xargs touch'));
  const cleaning = session.client.request('workspace/gc', {});
  await session.turn(bash('mkdir -p $npm_config_cache && echo kept > $npm_config_cache/new'));
  await cleaning;
  expect((await session.results(bash('cat $npm_config_cache/new; touch x'))).at(-1)).toBe(ok('kept'));
});

test("`tether gc` spares the cache while a person's command is being set up", async (context) => {
  const w = await sandboxedWorld(context, { files: inHome({ '.cargo/old': '' }) });
  const session = await w.session();
  const running = session.call('sandbox/run', { command: 'until rm go; do sleep 0.1; done' });
  // The layer's folder is made just before it is mounted.
  const layers = layersDir(w.places);
  while (!existsSync(layers) && !(await Promise.race([running, nextLoopTurn()])));
  expect((await session.client.request('workspace/gc', {})).inUse).toContain(layers);
  w.write('go', '');
  await running;
});

test('settings apply without their tokens, and what is hidden stays hidden through a layer', async (context) => {
  const files = inHome({
    '.npmrc': 'registry=https://registry.example.test/\n//registry.example.test/:_authToken=SECRET\n',
    '.gradle/gradle.properties': 'a=b\nrepoPassword=SECRET\n',
    '.cargo/credentials.toml': 'SECRET',
    '.local/share/keyrings/login': 'SECRET',
    '.cache/deep/denied/f': 'SECRET',
    '.m2/settings.xml': '<id>SECRET</id><password>SECRET</password>',
  });
  const config = {
    permissions: { deny: ['read(~/.cache/deep/denied)', 'read(~/.m2)'] },
    providers: { x: { api_key: 'SECRET' } },
  };
  const w = await sandboxedWorld(context, { files, config, home: 'home/.cache/tether' });
  const search = bash('grep -rs SECRE. ~; echo searched');
  const results = await run(w, [
    bash('npm config get registry; cat ~/.gradle/gradle.properties'),
    search,
    bash(
      'cd; mv .cache/deep .cache/moved; mv .local/share/keyrings .local/share/k; ln .cargo/credentials.toml .cargo/c',
    ),
    search,
    bash('echo npm error code E401'),
    read('~/.npmrc'),
    read('~/.gradle/gradle.properties'),
  ]);
  expect(results).toEqual([
    ok('https://registry.example.test/\na=b\nrepoPassword=hidden'),
    ok('searched'),
    expect.stringContaining('[exit code 1]'),
    ok('searched'),
    expect.stringContaining(`[The sandbox hides the tokens in ${w.env.HOME}/.npmrc, `),
    expect.stringContaining('is hidden'),
    expect.stringContaining('is hidden'),
  ]);
});

test('a command that only reads sees a layer through a link or a path that leaves the workspace', async (context) => {
  const w = await sandboxedWorld(context, { files: inHome({ '.cache/build/log': 'old' }) });
  const reads = ['cat out/log', 'cat */log', 'grep -Rh . --include log .', 'cat < ../home/.cache/build/log'];
  const steps = ['echo new > ~/.cache/build/log; ln -s ~/.cache/build out', ...reads].map((line) => bash(line));
  expect((await run(w, steps)).slice(1)).toEqual(reads.map(() => ok('new')));
});

test('a link in a layer cannot lead a later mount astray', async (context) => {
  const w = await sandboxedWorld(context, { files: inHome({ '.cache/a/b/f': '', 'target/f': '' }) });
  const before = w.fingerprint('../home/target');
  await run(w, [bash('rm -r ~/.cache/a; ln -s ~/target ~/.cache/a')]);
  const session = await w.session({ addDirs: [join(w.env.HOME, '.cache/a/b')] });
  expect(await session.results(bash('touch ~/.cache/a/b/new ~/target/new'))).toEqual([READ_ONLY]);
  expect([w.fingerprint('../home/target'), w.has('../home/.cache/a/b/new')]).toEqual([before, true]);
  expect(session.items('notice')).toMatchObject([{ text: expect.stringContaining('tether gc') }]);
});

test('a workspace inside a layered folder is the real one', async (context) => {
  const w = await sandboxedWorld(context);
  const moved = join(w.env.HOME, '.local/share/app/project');
  mkdirSync(join(moved, '..'), { recursive: true });
  renameSync(w.workspace, moved);
  Object.assign(w, { workspace: moved, places: placesOf(moved, w.env) });
  expect(await run(w, [bash('touch real ../beside'), bash('touch .git/hooks/x')])).toEqual([
    ok('(no output)'),
    READ_ONLY,
  ]);
  expect([w.has('real'), w.has('../beside')]).toEqual([true, false]);
});

test('a read-only session sees the layers, and writes its caches to its own temporary folder', async (context) => {
  const w = await sandboxedWorld(context, { files: inHome({ '.cache/a': '' }) });
  await run(w, [bash('touch ~/.cache/b')]);
  const steps = [bash('touch $XDG_CACHE_HOME/c; ls ~/.cache'), bash('touch ~/.cache/c')];
  expect(await run(w, steps, '--sandbox', 'read-only')).toEqual([ok('a\nb'), READ_ONLY]);
});

test('where no layer can be mounted, caches move, what is installed stays usable, and doctor says why', async (context) => {
  const files = inHome({
    '.npm/a': '',
    '.cargo/a': '',
    '.cache/node/corepack/a': '',
    'go/pkg/mod/cache/download/a': '',
  });
  const w = await sandboxedWorld(context, { files });
  w.program(
    'nsenter',
    'case "$*" in *overlay*) echo "unknown filesystem type" >&2; exit 32;; esac; exec /usr/bin/nsenter "$@"',
  );
  const command = 'mkdir -p $npm_config_cache $GOMODCACHE; echo "[$CARGO_HOME]" $COREPACK_HOME $GOPROXY';
  const { HOME } = w.env;
  expect(await run(w, [bash(command), bash('touch ~/.npm/b')])).toEqual([
    ok(`[] ${HOME}/.cache/node/corepack file://${HOME}/go/pkg/mod/cache/download,https://proxy.golang.org,direct`),
    READ_ONLY,
  ]);
  expect((await w.tether('doctor', '--offline')).stdout).toMatch(/toolchains.*unknown filesystem type/);
});

test('PATH may lead through a link in the hidden runtime folder, as with fnm', async (context) => {
  const w = await sandboxedWorld(context, { files: { '../run/shells/private': '' } });
  w.program('version', 'echo v1');
  const runtime = join(w.dir, 'run');
  mkdirSync(join(w.env.HOME, 'v1'));
  renameSync(join(w.dir, 'bin'), join(w.env.HOME, 'v1/bin'));
  symlinkSync(join(w.env.HOME, 'v1'), join(runtime, 'shells/1'));
  Object.assign(w.env, { XDG_RUNTIME_DIR: runtime, PATH: `${runtime}/shells/1/bin:${w.env.PATH}` });
  const command = bash('version; cd $XDG_RUNTIME_DIR/shells; ls; ln -sfn /nowhere 1');
  expect(await run(w, [command, command])).toEqual([ok('v1\n1'), ok('v1\n1')]);
});
