import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { sandboxedWorld, world } from './support/testing.ts';

/** What the gate makes of each command: a person who is asked says no. */
async function verdicts(w, settings, commands) {
  const session = await w.session(settings);
  session.denyEverything();
  await session.turn(together(...commands.map((command) => (command.calls ? command : bash(command)))));
  const asked = new Set(session.items('approval').map(({ callId }) => callId));
  return session
    .items('tool')
    .map(({ id, status }) => (asked.has(id) ? 'ask' : status === 'denied' ? 'deny' : 'allow'));
}

async function expectVerdicts(w, settings, table) {
  const found = await verdicts(
    w,
    settings,
    table.map(([command]) => command),
  );
  expect(table.map(([command], index) => [command, found[index]])).toEqual(table);
}

const NONE = { autoApprove: 'none', sandbox: 'workspace-write' };
const DEFAULT = { autoApprove: 'sandboxed', sandbox: 'workspace-write' };

describe('commands', () => {
  test('an allow rule covers its command and harmless company, and nothing that rides along', async (context) => {
    const w = await sandboxedWorld(context, {
      config: { permissions: { allow: ['bash(npm test *)', 'Bash(make:*)', 'bash(env *)'] } },
    });
    await expectVerdicts(w, NONE, [
      ['npm test', 'allow'],
      ['npm test 2>&1 | tail -5', 'allow'],
      ['CI=1 timeout 60 npm test -- a', 'allow'],
      ['make', 'allow'],
      ['npm testing', 'ask'],
      ['npm test && touch x', 'ask'],
      ['npm test $(touch x)', 'ask'],
      ['npm test > out.txt', 'ask'],
      ['NODE_OPTIONS=-rx npm test', 'ask'],
      ['PATH=.; npm test', 'ask'],
      ['./npm test', 'ask'],
      ['env touch x', 'ask'],
      ['$RUN test', 'ask'],
    ]);
  });

  test('with nothing approved, only what is known to read runs', async (context) => {
    await expectVerdicts(await sandboxedWorld(context), NONE, [
      ['echo hi\nrm -rf build', 'ask'],
      ['ls; pwd', 'allow'],
      ['git status --short && git diff | head; grep -rn x . 2>/dev/null', 'allow'],
      ['for f in *.js; do wc -l "$f"; done', 'allow'],
      ['echo hi > 2', 'ask'],
      ['find . -delete', 'ask'],
      ['sort -o f', 'ask'],
      ['sed -n 1p -i f', 'ask'],
      ['git diff --output=f', 'ask'],
      ['git branch -D main', 'ask'],
      ['git branch -a --merged main; git tag --list; git stash show', 'allow'],
      ['git branch --sort=x new', 'ask'],
      ['ls | timeout --signal=KILL 5 xargs --no-run-if-empty wc -l', 'allow'],
      ["x='a[$(touch f)]'; echo $((x))", 'ask'],
      ['echo "unclosed', 'ask'],
    ]);
  });

  test('deny beats ask beats allow, however the command is dressed, and quoted text triggers nothing', async (context) => {
    const permissions = { deny: ['bash(git reset *)'], ask: ['bash(aws *)', 'bash(git reset *)'], allow: ['bash'] };
    await expectVerdicts(await sandboxedWorld(context, { config: { permissions } }), DEFAULT, [
      ['AWS_PROFILE=prod aws s3 ls', 'ask'],
      ['git commit -m "no git reset here"', 'ask'],
      ['echo "git reset --hard" $HOME', 'allow'],
      ['git -C . reset --hard', 'deny'],
      ['/usr/bin/git reset', 'deny'],
      ['git $(echo reset)', 'ask'],
    ]);
    const w = await world({ config: { permissions } });
    await expectVerdicts(w, {}, [
      ['git commit -m "no git reset here"', 'allow'],
      ['git reset', 'deny'],
      ['x=git; $x reset', 'deny'],
    ]);
  });

  test('wrapping a denied command in shell syntax never gets it allowed', async () => {
    const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
    const spelling = fc.constantFrom(
      'touch hit',
      '"touch" hit',
      "t'ou'ch hit",
      '\\touch hit',
      "$'\\x74ouch' hit",
      '/usr/bin/touch hit',
      'tou\\\nch hit',
      '{touch,hit}',
      '/usr/bin/touc? hit',
      '${x:-touch} hit',
      'touch${IFS}hit',
    );
    const prefix = fc.constantFrom(
      '',
      'A=1 ',
      'env ',
      'env -u X B=2 ',
      'command ',
      'exec ',
      'nice -n 1 ',
      'timeout -s KILL 5 ',
      'nohup ',
      'time ',
      'setsid -w ',
      'stdbuf -oL ',
      'env --unset=X ',
      '! ',
      '</dev/null ',
      'echo | xargs ',
      'echo a | xargs -I% ',
      'flock . ',
    );
    const wrapper = fc.constantFrom(
      ...[
        '( @ )',
        '{ @\n}',
        'true && @',
        'false || @',
        'ls\n@',
        'ls | @',
        '@ &\nwait',
        'echo $( @ )',
        'echo "a$( @ )"',
        'x=$( @ )',
        'cat <( @ )',
        'ls > >( @ )',
      ]
        .concat([
          'if @\nthen :; fi',
          'for i in 1; do @\ndone',
          'while @\ndo break; done',
          'case a in a) @\n;; esac',
          'f() { @\n}; f',
          'echo ${u:-$( @ )}',
        ])
        .concat(['echo $(( $( @ ) + 1 ))', '[[ -n $( @ ) ]]', 'a=( $( @ ) )', 'cat <<<$( @ )', 'coproc { @\n}'])
        .map((form) => (inner) => form.replace('@', () => inner)),
      ...[
        'sh -c @',
        'bash -ec @',
        'bash -o pipefail -c @',
        'eval @',
        'trap @ EXIT',
        'echo @ | sh',
        'bash <<<@',
        'source <(echo @)',
        'c=@; eval "$c"',
        'find . -maxdepth 0 -exec sh -c @ \\;',
        'env -S "sh -c" @',
      ].map((form) => (inner) => form.replace('@', () => quoted(inner))),
      (inner) => `cat <<E${inner.length}\n$( ${inner} )\nE${inner.length}\n:`,
      (inner) => `echo \`${inner.replace(/[\\`$]/g, '\\$&')}\``,
    );
    const dressed = fc
      .tuple(prefix, spelling, fc.array(wrapper, { maxLength: 3 }))
      .map(([start, words, wrappers]) => wrappers.reduce((inner, wrap) => wrap(inner), start + words));
    const w = await world({ config: { permissions: { deny: ['bash(touch *)'], allow: ['bash', 'bash(*)'] } } });
    for (const autoApprove of ['all', 'sandboxed']) {
      const commands = fc.sample(dressed, { seed: autoApprove.length, numRuns: autoApprove === 'all' ? 900 : 300 });
      const found = await verdicts(w, { autoApprove }, commands);
      expect(commands.filter((_, index) => found[index] !== 'deny' && found[index] !== 'ask')).toEqual([]);
    }
    expect(w.has('hit')).toBe(false);
  });

  test('with the sandbox off, a reader runs unasked only inside the workspace', async () => {
    const w = await world({ files: { f: '', '.env': 'x' }, config: { permissions: { deny: ['read(.env)'] } } });
    await expectVerdicts(w, { autoApprove: 'sandboxed' }, [
      ['cat f | wc -l', 'allow'],
      ['cat ~/.ssh/id_rsa', 'ask'],
      ['cat < /etc/hostname', 'allow'],
      ['cat .env', 'deny'],
      ['cat .en?', 'ask'],
      ['grep -r x .', 'ask'],
      ['echo x > ../outside', 'ask'],
      ['touch f', 'ask'],
    ]);
  });

  test('leave to run outside the sandbox covers no other command', async (context) => {
    const permissions = { allow: ['bash', 'unsandboxed(git tag *)', 'network(npm ping *)'], deny: ['network(curl *)'] };
    const outside = (command) => bash(command, { escalate: 'unsandboxed' });
    await expectVerdicts(await sandboxedWorld(context, { config: { permissions } }), DEFAULT, [
      ['git tag v1 && echo done', 'allow'],
      [outside('cat ~/.ssh/id_rsa'), 'ask'],
      [outside('git tag v2; cat ~/.ssh/id_rsa'), 'ask'],
      [outside('git tag v3 > ~/.bashrc'), 'ask'],
      [outside('npm ping'), 'ask'],
      [bash('true', { escalate: 'network' }), 'ask'],
      [outside('curl --version'), 'deny'],
    ]);
  });
});

describe('grants', () => {
  test('after "always", the same command never asks again', async (context) => {
    const w = await sandboxedWorld(context, { config: { permissions: { ask: ['bash(touch asked)'] } } });
    const commands = [
      'touch a',
      'touch asked',
      'npm run build -- x',
      'make all > "out (1).txt"',
      'x=touch; $x "*"\necho )',
      'A=1 git add .',
    ];
    for (const command of commands) {
      const session = await w.session(NONE);
      w.model.play(bash(command));
      await session.prompt();
      await session.answer('allow', { remember: 'workspace' });
      await session.wait();
    }
    await w.crash();
    await expectVerdicts(w, NONE, [
      ...commands.map((command) => [command, 'allow']),
      ['npm run build', 'allow'],
      ['npm run deploy', 'ask'],
      ['touch b', 'ask'],
    ]);
  });

  test('a grant for a session stays in it, and grants can be listed and revoked', async () => {
    const w = await world();
    const session = await w.session({ autoApprove: 'none' });
    const slash = (line) => session.slash(line);
    w.model.play(write('f', '1'), write('f', '2'));
    await session.prompt();
    expect((await session.answer('allow', { remember: 'session' })).rules).toEqual(['write(=f)']);
    await session.wait();
    expect([w.read('f'), session.items('approval').length]).toEqual(['2', 1]);
    await expectVerdicts(w, { autoApprove: 'none' }, [
      [read('f'), 'allow'],
      [write('f', '3'), 'ask'],
    ]);
    await slash('/permissions always bash(touch *)');
    expect(await slash('/permissions')).toContain(
      '1. bash(touch *) (for the workspace)\n  2. write(=f) (for the session)',
    );
    await slash('/permissions revoke 1');
    expect(await slash('/permissions revoke write(=f)')).toContain('Nothing is remembered');
    session.denyEverything();
    await session.turn(write('f', '4'), bash('touch g'));
    expect(session.items('approval')).toHaveLength(3);
  });
});

test('a read rule binds read, grep, glob and writes, through links too, even when all is approved', async () => {
  const files = { 'app/.env': 'SECRET=1', 'vault/deep/key': 'SECRET=2', 'app/main.js': 'SECRET', 'locked/a': 'old' };
  const w = await world({
    files,
    config: { permissions: { deny: ['read(**/.env)', 'read(vault/**)', 'edit(locked)'] } },
  });
  const results = await w.results(
    bash('ln -s app/.env link; ln -s vault door'),
    together(
      read('app/.env'),
      read('link'),
      read('door/deep/key'),
      call('grep', { pattern: 'SECRET', path: 'vault' }),
      write('.env', ''),
      read('locked/a'),
      edit('locked/a', 'old', 'new'),
    ),
    together(call('grep', { pattern: 'SECRET' }), call('glob', { pattern: '*' })),
  );
  const denied = expect.stringContaining('forbids it');
  expect(results.slice(1)).toEqual([
    denied,
    denied,
    denied,
    denied,
    denied,
    '1\told',
    denied,
    'app/main.js:1:SECRET',
    'app/main.js\nlocked/a',
  ]);
});
