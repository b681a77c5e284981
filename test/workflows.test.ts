import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bash, call, edit, read, write } from './support/scripted-model.ts';
import { FREE, held, sandboxedWorld, UNCONFINED, world } from './support/testing.ts';
import { cast, taskOf, tasksAsked } from './support/workflows.ts';
import { KEY } from './support/world.ts';

const REFUSED = { status: 400, body: { error: { message: 'No.' } } };

function run(w, script, ...flags) {
  w.write('flow.js', script);
  return w.tether('workflow', 'run', 'flow.js', ...FREE, ...flags);
}

async function resultOf(w, script, ...flags) {
  const { code, stdout, stderr } = await run(w, script, ...flags);
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

test('a script drives agents and commands, shows its phases, and needs no model of its own', async () => {
  const w = await world();
  cast(w);
  const script = `\uFEFF// 审计\r
phase('审计');\r
const notes = await parallel(args.packages.map((name) => () => agent('task ' + name, { name, read_only: true })));
phase('Test');
log('found', { count: notes.length });
const chained = await pipeline([1, 2], (n) => n * 10, (tens, n, index) => sh('echo ' + tens + ' ' + n + ' ' + index + '; exit ' + index));
return { notes, chained };`;
  const { code, stdout, stderr } = await run(w, script, '--args', '{"packages": ["api", "web"]}');
  expect([code, JSON.parse(stdout)]).toEqual([
    0,
    {
      notes: ['api done', 'web done'],
      chained: [
        { exitCode: 0, output: '10 1 0\n' },
        { exitCode: 1, output: '20 2 1\n' },
      ],
    },
  ]);
  expect(stderr).toMatch(/▸ 审计 0\/2.*▸ 审计 2\/2.*found \{"count":2\}.*▸ Test 2\/2/s);
  expect(tasksAsked(w).sort()).toEqual(['api', 'web']);
  const sessions = await w.json('ps');
  expect(sessions.filter(({ relation }) => relation === 'child').map(({ sandbox }) => sandbox)).toEqual([
    'read-only',
    'read-only',
  ]);
  expect((await w.tether('wait')).stdout).toBe(stdout);
});

test("the model gets a workflow's value as the tool's result, and no report from its children", async () => {
  const w = await world();
  cast(w, { root: [call('workflow', { script: "return [args.n, await agent('task a')]", args: '{"n": 1}' })] });
  const session = await w.session();
  await session.turn();
  expect(w.model.last.results).toEqual(['[1,"a done"]']);
  expect(tasksAsked(w)).toEqual(['root', 'a', 'root']);
  expect(w.model.last.prompt).not.toContain('has finished');
});

test("a saved workflow is a slash command and a name, and its result is not taken for the user's word", async () => {
  const w = await world({
    files: { '.tether/workflows/Greet.js': '// Says hello.\nreturn `Hello, ${args.who ?? args}.`' },
  });
  const session = await w.session();
  const { commands } = await session.client.request('command/list', {});
  expect(commands).toContainEqual({ name: 'Greet', hint: '[ARGS]', description: 'Says hello.' });
  for (const [typed, text] of [
    ['世界', '"Hello, 世界."'],
    ['{"who": "you"}', '"Hello, you."'],
  ]) {
    const { inputId } = await session.call('session/command', { line: `/greet ${typed}` });
    expect(await session.wait({ inputId })).toMatchObject({ outcome: 'completed', text });
  }
  await expect(session.slash('/greet {who}')).rejects.toThrow(/not valid JSON/);
  expect(await session.results(call('workflow', { name: 'greet', args: 'model' }))).toEqual(['"Hello, model."']);
  expect(w.model.last.prompt).toContain('- Greet: Says hello.');
  expect(w.model.last.messages.map(({ content }) => content)).toContain(
    '<tether source="workflow">\n"Hello, you."\n</tether>',
  );
  expect((await w.json('workflow', 'list')).map(({ name }) => name)).toEqual(['Greet', 'best-of-n', 'for-each-file']);
  expect(await w.tether('workflow', 'run', 'gret')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('There are: Greet'),
  });
  expect(await w.tether('workflow', 'run', 'no.js')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('There is no file'),
  });
  expect(await w.json('ps')).toHaveLength(1);
});

test('a schema makes an answer data, and a child gets two chances to correct its answer', async () => {
  const w = await world();
  cast(w, {
    good: ['No JSON here.', '{"n": "1"}', 'Here:\n```json\n{"n": 1}\n```'],
    bad: ['{}', '{}', '{}', '{"n": 1}'],
  });
  const schema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };
  const script = "return parallel(['good', 'bad'].map((name) => () => agent('task ' + name, { name, schema: args })))";
  const { stdout, stderr } = await run(w, script, '--args', JSON.stringify(schema));
  expect(JSON.parse(stdout)).toEqual([{ n: 1 }, null]);
  expect(stderr).toMatch(/bad failed\. Its answer did not fit the schema.*required property "n"/);
  expect(w.model.requests.findLast((request) => taskOf(request) === 'good').prompt).toMatch(
    /#\/n: .*Expected .*integer/,
  );
});

describe('a rerun', () => {
  const MANY = `await sh('echo once >> ran.txt');
const answers = await parallel(Array.from({ length: 97 }, (_, n) => () => agent('task ' + n)));
if (answers.includes(null)) throw new Error('Some failed.');
return answers.length;`;

  test.each([[['workflow', 'run', 'flow.js', ...FREE]], [['resume']]])(
    'after 96 children finish and one fails, %j starts one',
    async (again) => {
      const w = await world();
      cast(w, { 40: [REFUSED] });
      const { code, stderr } = await run(w, MANY);
      expect([code, stderr]).toEqual([
        1,
        expect.stringMatching(/Line 3: Error: Some failed.*97 results will be reused/s),
      ]);
      expect(await w.tether(...again)).toMatchObject({ code: 0, stdout: '97\n' });
      expect(tasksAsked(w).slice(97)).toEqual(['40']);
      expect(w.read('ran.txt')).toBe('once\n');
    },
  );

  test('matches calls by content and occurrence, through a broken edit, and not after a run that went well', async () => {
    const w = await world();
    cast(w, { same: ['first', 'second', 'third'] });
    const script = (names) =>
      `const all = []; for (const name of ${JSON.stringify(names)}) all.push(await agent('task ' + name + '\\n' + Date.now())); return all;`;
    expect(await resultOf(w, script(['a', 'same', 'same']))).toEqual(['a done', 'first', 'second']);
    expect((await run(w, 'return (', '--continue')).code).toBe(1);
    const edited = script(['same', 'b', 'same', 'same', 'a']);
    expect(await resultOf(w, edited, '--continue')).toEqual(['first', 'b done', 'second', 'third', 'a done']);
    expect(tasksAsked(w).slice(3)).toEqual(['b', 'same']);
    await resultOf(w, edited, '--continue');
    await resultOf(w, script(['a']), '--continue', '--fresh');
    expect(tasksAsked(w)).toHaveLength(11);
  });

  test('runs a command again if it failed, or if the files have changed since', async () => {
    const w = await world();
    cast(w, { fix: [REFUSED, write('a.txt', 'fixed')] });
    const script =
      "const before = await sh('ls a.txt || true'); const failing = await sh('test -e outside'); await agent('task fix'); return [before.output.trim(), failing.exitCode, (await sh('cat a.txt; true')).output];";
    expect(await resultOf(w, script)).toEqual([
      expect.stringContaining('No such'),
      1,
      expect.stringContaining('No such'),
    ]);
    w.write('outside', '');
    expect(JSON.parse((await w.tether('resume')).stdout)).toEqual([expect.stringContaining('No such'), 0, 'fixed']);
  });
});

describe('work that is left undone', () => {
  test('is taken up only by the same command, so that no permission or task carries over', async () => {
    const w = await world();
    const script = "await sh('echo x >> ran'); throw 1;";
    for (const flags of [['--max-steps', '5'], [], ['--args', '1'], []])
      expect((await run(w, script, ...flags)).code).toBe(1);
    expect(w.read('ran')).toBe('x\nx\nx\n');
  });

  test.each([
    ['the same script', ''],
    ['an edited script', '// Edited.\n'],
  ])('by a crash is taken up by %s', async (_, edit) => {
    const w = await world();
    cast(w, { b: [held('never')] });
    const script = "await sh('echo x >> ran'); return [await agent('task a'), await agent('task b')];";
    await run(w, script, '--detach');
    await w.model.request(2);
    await w.crash();
    expect(await resultOf(w, edit + script)).toEqual(['a done', 'b done']);
    expect([w.read('ran'), tasksAsked(w)]).toEqual(['x\n', ['a', 'b', 'b']]);
  });

  test('does not bring back a pass that a later run has seen fail', async () => {
    const w = await world({ files: { v: 'good' } });
    cast(w, { a: [REFUSED, read('v'), write('v', 'bad')], z: [REFUSED, REFUSED] });
    await run(
      w,
      "await agent('task a'); const { exitCode } = await sh('grep good v'); await agent('task z'); return exitCode;",
    );
    expect([(await w.tether('resume')).stdout, (await w.tether('resume')).stdout]).toEqual(['1\n', '1\n']);
  });

  test('keeps a finished child that was waiting to land', async () => {
    const w = await world({ files: { 'base.txt': '' } });
    cast(w, { slow: [held('never')], quick: [write('quick.txt', '')] });
    const session = await w.session();
    await session.call('workflow/run', {
      script: "return parallel(['slow', 'quick'].map((name) => () => agent('task ' + name, { worktree: true })))",
    });
    await session.until(() => session.items('child').some(({ status }) => status === 'completed'));
    await session.call('session/cancel');
    expect((await session.resume()).text).toBe('["slow done","quick done"]');
    expect([w.has('quick.txt'), tasksAsked(w).filter((name) => name === 'quick').length]).toEqual([true, 2]);
  });

  test("by a stop in an attempt's check has that check run again", async () => {
    const w = await world({ files: { 'base.txt': '' } });
    cast(w);
    const session = await w.session(UNCONFINED);
    const gate = w.gate('..');
    const check = `test -e ${w.dir}/second || { ${gate.shell}; }`;
    await session.call('workflow/run', {
      script: "return (await attempt('task a', { check: args })).check.exitCode",
      args: check,
    });
    await gate.reached();
    w.detachAll();
    await w.tether('daemon', 'stop');
    w.write('../second', '');
    expect([(await w.tether('resume')).stdout, tasksAsked(w)]).toEqual(['0\n', ['a']]);
  });
});

test("a command's result from before an agent's edit holds for a resume, but not for an edited script", async () => {
  const w = await world({ files: { f: 'old' } });
  cast(w, { a: [read('f'), write('f', 'new')] });
  const first = "const { output } = await sh('cat f'); await agent('task a'); throw new Error('It was ' + output);";
  expect(await run(w, first)).toMatchObject({ code: 1, stderr: expect.stringContaining('It was old') });
  expect(await w.tether('resume')).toMatchObject({ code: 1, stderr: expect.stringContaining('It was old') });
  expect(await resultOf(w, "await agent('task a'); return (await sh('cat f')).output;")).toBe('new');
  expect(tasksAsked(w)).toEqual(['a', 'a', 'a']);
});

test.each(['subagent', 'Task'])('a rule that denies %s holds for a workflow too', async (rule) => {
  const w = await world({ config: { permissions: { deny: [rule] } } });
  expect(await run(w, "await agent('task a')")).toMatchObject({ code: 1, stderr: expect.stringContaining(rule) });
  expect(w.model.requests).toEqual([]);
});

describe('limits', () => {
  test('each runaway script ends with a clear error, while another session streams on', async () => {
    const w = await world({ config: { workflows: { compute_seconds: 3 } } });
    const [session, other] = [await w.session(), await w.session()];
    await session.call('workflow/run', {
      script: "log('looping'); await sh('true'); for (;;) try { for (;;); } catch {}",
    });
    await session.until(() =>
      session.items('tool').some(({ name, status }) => name === 'bash' && status === 'completed'),
    );
    expect((await other.turn({ text: 'one two three', wordMs: 1 })).text).toBe('one two three');
    expect(session.view.state.status).toBe('running');
    expect((await session.wait()).reason).toMatch(/computed for more than 3 s/);

    for (const [script, reason] of [
      ['\nconst f = () => f() + 1;\nf();', /Line 2: It overflowed the stack/],
      [
        "const all = [];\nfor (;;) try { all.push('x'.repeat(1e6) + all.length); } catch {}",
        /ran out of memory.*64 MiB/,
      ],
      ['const all = []; await sh("true"); for (;;) all.push({ all });', /ran out of memory/],
      ["return 'x'.repeat(2e6);", /result is over 1 MiB/],
      ['let a = [];\nfor (let n = 0; n < 1e5; n++) a = [a];\nreturn a;', /overflowed the stack/],
      ['const a = 1;\n\nconst b = ;', /Line 3: SyntaxError/],
      ['if (args) {\n', /Line 1: SyntaxError/],
      ["\nawait agent('x', { readonly: true });", /Line 2: TypeError: agent: Unrecognized key: "readonly"/],
      ['await parallel(Array(4097).fill(() => 1));', /4096 items at most/],
      ["await parallel(Array(1001).fill(() => agent('x')));", /1,000 agents at most/],
      ['await new Promise(() => {});', /nothing will resolve/],
      ["(async () => { throw new Error('Lost.'); })(); await sh('sleep 60');", /Line 1: Error: Lost/],
      ["return { forgot: sh('sleep 60') };", /holds a promise/],
      ["await import('fs');", /failed/],
      ["await agent('x', { agent: 'nobody' });", /There is no agent nobody/],
    ]) {
      const { inputId } = await session.call('workflow/run', { script });
      expect(await session.wait({ inputId }), script).toMatchObject({
        outcome: 'error',
        reason: expect.stringMatching(reason),
      });
    }
    expect(w.model.requests).toHaveLength(1);
  });

  test('a script has no way to the machine, and none to a key', async () => {
    const w = await world({ files: { 'key.txt': KEY } });
    const names = ['process', 'require', 'fetch', 'std', 'os', 'setTimeout', 'WebAssembly'];
    const script = `return [${JSON.stringify(names)}.filter((name) => name in Function('return this')()), (await sh('cat key.txt')).output]`;
    expect(await resultOf(w, script)).toEqual([[], '[key withheld]']);
    expect(await run(w, `return '${KEY}'`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('hold an API key'),
    });
  });

  test('a script gets a long output whole, and is told when one is cut', async () => {
    const w = await world();
    const script =
      "return (await parallel([50000, 500000].map((n) => () => sh('seq ' + n)))).map(({ output, truncated }) => [output.split('\\n').length > 50000, truncated])";
    expect(await resultOf(w, script)).toEqual([
      [true, null],
      [true, true],
    ]);
  });

  test('no more agents work at once than the concurrency allows', async () => {
    const w = await world();
    const steps = [held('0'), held('1'), held('2')];
    cast(w, Object.fromEntries(steps.map((step, n) => [n, [step]])));
    const session = await w.session();
    const script = "return parallel([0, 1, 2].map((n) => () => agent('task ' + n)))";
    await expect(session.call('workflow/run', { script, concurrency: 9 })).rejects.toThrow(/agents.max_working/);
    await session.call('workflow/run', { script, concurrency: 2 });
    await w.model.request(2);
    expect((await session.call('session/snapshot')).items.filter(({ kind }) => kind === 'child')).toHaveLength(2);
    for (const step of steps) step.release();
    expect((await session.wait()).text).toBe('["0","1","2"]');
  });

  test.each([
    ['a flag', {}, ['--max-tokens', '100']],
    ['the settings', { limits: { tokens: 100 } }, []],
  ])('a budget from %s stops it with what was paid for kept, and resume goes on', async (_, config, flags) => {
    const w = await world({ config });
    cast(w);
    const script = "return parallel([0, 1, 2].map((n) => () => agent('task ' + n)))";
    const { code, stderr } = await run(w, script, '--concurrency', '2', ...flags);
    expect([code, stderr]).toEqual([3, expect.stringMatching(/limit of 100 tokens.*2 results will be reused/s)]);
    expect(await w.tether('resume')).toMatchObject({ code: 0, stdout: '["0 done","1 done","2 done"]\n' });
    expect(tasksAsked(w).sort()).toEqual(['0', '1', '2']);
  });

  test('a budget of time ends the agents at work, and one of cost needs a price', async () => {
    const w = await world({ env: { TETHER_MODEL: 'unknown-model' } });
    cast(w, { slow: [held('never')] });
    const script = "await agent('task slow')";
    expect(await run(w, script, '--max-minutes', '0.02')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('0.02 minutes'),
    });
    expect(await run(w, script, '--max-cost', '1')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is not known'),
    });
  });
});

test("a cancel ends the children and commands, resume goes on, and a race's losers are cancelled", async () => {
  const w = await world();
  const gate = w.gate();
  cast(w, { slow: [held('never')], loser: [held('never'), held('never')] });
  const session = await w.session();
  const script = `await agent('task quick');
return Promise.race([agent('task slow'), agent('task loser'), sh(${JSON.stringify(gate.shell)})]);`;
  await session.call('workflow/run', { script });
  await Promise.all([gate.reached(), w.model.request(3)]);
  await w.tether('cancel');
  expect((await session.wait()).outcome).toBe('cancelled');
  expect(session.items('child').map(({ status }) => status)).toEqual(['completed', 'cancelled', 'cancelled']);
  expect(await session.resume()).toMatchObject({ outcome: 'completed', text: '"slow done"' });
  expect(tasksAsked(w).filter((name) => name === 'quick')).toHaveLength(1);
  expect(session.view.ordered().filter(({ status }) => /running|pending|queued/.test(status))).toEqual([]);
  expect((await session.turn()).text).toBe('root done');
});

test('sh passes the rules, the hooks and the sandbox, and asks one thing at a time', async (context) => {
  const hooks = { PreToolUse: [{ matcher: 'Bash', command: 'grep -q hooked && exit 2; exit 0' }] };
  const w = await sandboxedWorld(context, {
    config: { hooks, permissions: { deny: ['bash(touch denied)'], ask: ['bash(touch asked*)'] } },
  });
  const session = await w.session();
  const commands = ['touch denied', 'touch hooked', `touch ${w.env.HOME}/outside`, 'touch asked-1', 'touch asked-2'];
  await session.call('workflow/run', {
    script: 'return (await parallel(args.map((command) => () => sh(command)))).map((each) => each.exitCode)',
    args: commands,
  });
  await session.approval();
  expect(session.items('approval')).toHaveLength(1);
  await session.answer('allow');
  await session.answer('deny');
  const [denied, hooked, , allowed, refused] = JSON.parse((await session.wait()).text);
  expect([denied, hooked, allowed, refused]).toEqual([-1, -1, 0, -1]);
  expect(readdirSync(w.workspace).sort()).toEqual(['.git', 'asked-1']);
  expect(existsSync(join(w.env.HOME, 'outside'))).toBe(false);
});

test('one rewind undoes all that a workflow did, overlapping commands included, and its results with it', async () => {
  const w = await world({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n' } });
  const gates = [w.gate('..'), w.gate('..'), w.gate('..')];
  cast(w, {
    a: [bash(`echo more >> a.txt; ${gates[0].shell}`)],
    b: [bash(`rm b.txt; ${gates[1].shell}`), write('c.txt', 'c')],
    apart: [write('d.txt', 'd')],
  });
  const before = w.fingerprint('a.txt', 'b.txt');
  const session = await w.session(UNCONFINED);
  const script = `await Promise.all([agent('task a'), agent('task b'), agent('task apart', { worktree: true }), sh(${JSON.stringify(`echo e > e.txt; ${gates[2].shell}`)})])`;
  await session.call('workflow/run', { script });
  await Promise.all(gates.map((gate) => gate.reached()));
  await Promise.all(gates.map((gate) => gate.open()));
  await session.wait();
  expect(readdirSync(w.workspace).sort()).toEqual(['.git', 'a.txt', 'c.txt', 'd.txt', 'e.txt']);
  expect(await session.call('checkpoint/rewind', { turn: 1, code: true })).toMatchObject({
    conflicts: [],
    uncertain: [],
  });
  expect([readdirSync(w.workspace).sort(), w.fingerprint('a.txt', 'b.txt')]).toEqual([
    ['.git', 'a.txt', 'b.txt'],
    before,
  ]);
  const asked = w.model.requests.length;
  await session.call('workflow/run', { script: "await agent('task a')" });
  await session.wait();
  expect(w.model.requests).toHaveLength(asked + 1);
});

test('worktree children land in the order of their calls, and the later one resolves a conflict', async () => {
  const w = await world({ files: { 'a.txt': 'old\n' } });
  const last = held('first answer');
  cast(w, {
    first: [read('a.txt'), edit('a.txt', 'old', 'first'), last],
    second: [
      read('a.txt'),
      edit('a.txt', 'old', 'second'),
      'second answer',
      read('a.txt'),
      write('a.txt', 'first second\n'),
      'Resolved.',
    ],
  });
  const session = await w.session();
  await session.call('workflow/run', {
    script: "return parallel(['first', 'second'].map((name) => () => agent('task ' + name, { name, worktree: true })))",
  });
  await session.until(() => session.items('child').some(({ status }) => status === 'completed'));
  expect(w.read('a.txt')).toBe('old\n');
  last.release();
  expect((await session.wait()).text).toBe('["first answer","second answer"]');
  expect(w.read('a.txt')).toBe('first second\n');
  expect(readdirSync(join(w.places.stateDir, 'worktrees'))).toEqual([]);
});

test('with --worktree, the set-up runs first and the checkout is untouched', async () => {
  const w = await world({ files: { 'a.txt': 'a' }, config: { worktree: { setup: 'echo ready > setup.txt' } } });
  expect(await resultOf(w, "return (await sh('cat setup.txt; touch made')).output", '--worktree')).toBe('ready\n');
  expect(w.has('made')).toBe(false);
});

describe('the bundled workflow', () => {
  test('best-of-n offers the smallest attempt that passes, and changes nothing until that is landed', async () => {
    const w = await world({ files: { 'a.txt': 'broken\n' } });
    const contents = ['fixed\nwith\nmore\n', 'wrong\n', 'fixed\nshort\n'];
    w.model.otherwise = ({ results }) =>
      results.length === 1 ? write('a.txt', contents.shift()) : results.length ? 'Done.' : read('a.txt');
    const { stdout } = await w.tether(
      'workflow',
      'run',
      'best-of-n',
      ...FREE,
      '--args',
      '{"task": "Fix it.", "check": "grep fixed a.txt"}',
    );
    const { land, ...result } = JSON.parse(stdout);
    expect(result).toEqual({ passed: 2, of: 3, answer: 'Done.', files: ['a.txt'], lines: 3 });
    expect([w.read('a.txt'), w.model.requests.length]).toEqual(['broken\n', 9]);
    expect((await w.tether(...land.split(' ').slice(1), '--yes')).code).toBe(0);
    expect(w.read('a.txt')).toBe('fixed\nshort\n');
  });

  test('for-each-file changes, checks, retries once and reports', async () => {
    const names = ["src/it's $(one).txt", 'src/再试.txt', 'src/never.txt'];
    const w = await world({ files: { ...Object.fromEntries(names.map((name) => [name, 'old'])), 'other.txt': '' } });
    w.model.otherwise = ({ prompt, results }) => {
      const file = names.find((name) => prompt.includes(`Change only ${name}`));
      const succeeds = file === names[0] || (file === names[1] && prompt.includes('A first try went wrong'));
      return [read(file), write(file, succeeds ? 'new' : 'bad'), 'Done.'][results.length];
    };
    const args = { files: 'src/*.txt', task: 'Renew it.', check: 'grep new "$FILE"' };
    const { stdout } = await w.tether('workflow', 'run', 'for-each-file', ...FREE, '--args', JSON.stringify(args));
    expect(JSON.parse(stdout)).toEqual({
      changed: names.slice(0, 2),
      failed: [{ file: names[2], problem: 'The check exited with 1:\n' }],
    });
    expect(w.model.requests).toHaveLength(15);
  });
});
