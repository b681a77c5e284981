import { readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bash, call, edit, read, together } from './support/scripted-model.ts';
import { expectGrowing, world } from './support/testing.ts';
import { KEY } from './support/world.ts';

const from = (w, source) =>
  w.model.last.messages.flatMap(({ content }) =>
    String(content).startsWith(`<tether source="${source}">`) ? content : [],
  );
const times = (w, text) => w.model.last.prompt.split(text).length - 1;
const skill = (description, body = 'Body.') => `---\ndescription: ${description}\n---\n${body}\n`;
const windows = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');

test('the first request has its parts in order, and a second turn repeats none of them', async () => {
  const w = await world({
    files: { 'AGENTS.md': 'Use tabs.', '.tether/skills/ship/SKILL.md': skill('Ship it'), 'src/a.js': 'SOURCE' },
    env: { TZ: 'Asia/Kolkata' },
  });
  w.git('checkout', '-qb', 'topic');
  const session = await w.session();
  await session.turn();
  await session.turn();
  const sources = w.model.last.messages.map(
    ({ role, content }) => /^<tether source="(\w+)"/.exec(content)?.[1] ?? role,
  );
  expect(sources).toEqual([
    'system',
    'user',
    'instructions',
    'runtime',
    'permissions',
    'time',
    'skills',
    'assistant',
    'user',
  ]);
  expect(w.model.last.prompt).toMatch(/Git branch: topic.*\(UTC\+05:30, Asia\/Kolkata\)/s);
  expect(w.model.last.prompt).not.toMatch(/SOURCE|Body\./);
});

describe('instructions', () => {
  test("the user's come first, then the root's, and a nested one when its folder is touched", async () => {
    const files = {
      'CLAUDE.md': 'Second.',
      'agents.md': 'First. See @docs/style.md, not `@quoted.md` or @../secret.md',
      'AGENTS.local.md': 'Third.',
      'docs/style.md': 'Imported.',
      'quoted.md': 'NO',
      '../secret.md': 'NO',
      'pkg/AGENTS.md': 'Nested.',
      'pkg/src/a.js': '',
    };
    const w = await world({ files });
    writeFileSync(join(w.env.TETHER_HOME, 'AGENTS.md'), 'Mine.');
    await w.results(read('pkg/src/a.js'));
    expect(from(w, 'instructions')).toEqual([
      expect.stringMatching(/Mine\..*First\..*Imported\..*Second\..*Third\./s),
      expect.stringContaining('Nested.'),
    ]);
    expect(w.model.requests[0].prompt).not.toMatch(/Nested|NO/);
  });

  test.each(['links to', 'imports', 'copies'])('a CLAUDE.md that %s AGENTS.md gives its text once', async (how) => {
    const w = await world({ files: { 'AGENTS.md': 'Only\nonce.\n' } });
    if (how === 'links to') symlinkSync('AGENTS.md', w.path('CLAUDE.md'));
    else w.write('CLAUDE.md', how === 'imports' ? '@AGENTS.md\n' : windows('Only\nonce.\n'));
    await w.results();
    expect(times(w, 'nonce.')).toBe(1);
  });

  test('files with the same text each have their imports followed, and what is left out is named', async () => {
    const rules = Array.from({ length: 200 }, (_, n) => [`pkg/.claude/rules/${100 + n}.md`, `Rule ${n}.`]);
    const files = {
      'CLAUDE.md': '@rules.md',
      'rules.md': 'Outer. @CLAUDE.md @../shared.md @../absent.md @denied.md',
      '../shared.md': 'NO',
      'denied.md': 'NO',
      'pkg/CLAUDE.md': '@rules.md',
      'pkg/rules.md': 'Inner.',
      ...Object.fromEntries(rules),
    };
    const w = await world({ files, config: { permissions: { deny: ['read(denied.md)'] } } });
    const session = await w.session({ cwd: 'pkg' });
    await session.turn();
    expect(['Outer.', 'Inner.', 'Rule 196.', 'Rule 197.'].map((text) => times(w, text))).toEqual([1, 1, 1, 0]);
    expect(session.items('notice').map(({ text }) => text)).toEqual([
      expect.stringMatching(/shared\.md was left out.*rules\.md may import only from/),
      expect.stringMatching(/denied\.md: the model may not read it/),
      expect.stringMatching(/200 .*297\.md/),
    ]);
  });

  test('an edit is appended at the next step, and so is a removal', async () => {
    const w = await world({ files: { 'AGENTS.md': 'Old rule.' } });
    await w.results(bash('echo New rule. > AGENTS.md'), bash('rm AGENTS.md'), bash('true'));
    expect(from(w, 'instructions')).toEqual(
      ['Old rule.', 'New rule.', 'no longer apply'].map((text) => expect.stringContaining(text)),
    );
    expectGrowing(w.model.requests);
  });

  test('a cut is announced, another encoding is named, and a link to a credential is not followed', async () => {
    const files = {
      'AGENTS.md': Buffer.from('\ufeff规则', 'utf16le'),
      'CLAUDE.local.md': 'line\n'.repeat(20_000),
      '../home/.ssh/id': 'SECRET',
    };
    const w = await world({ files, env: { TETHER_CONTEXT_WINDOW: '1000000' } });
    symlinkSync('../home/.ssh/id', w.path('CLAUDE.md'));
    const { stderr } = await w.tether('run', 'Go.');
    expect(stderr).toMatch(/AGENTS\.md: it is not UTF-8.*CLAUDE\.local\.md was cut/s);
    expect(from(w, 'instructions')[0].length).toBeLessThan(65 * 1024);
    expect([times(w, '[Cut here'), times(w, 'SECRET')]).toEqual([1, 0]);
  });
});

describe('skills', () => {
  test('load as people save them, and a real error names its line and costs only that skill', async () => {
    const w = await world({
      files: {
        '.claude/skills/ship/SKILL.md': windows(skill('Ship it: fast', 'Step one.\nStep two.')),
        '.agents/skills/报表/skill.md': '\n---\nDescription: >\n  生成\n  报表\n---\nBody.',
        '.tether/skills/broken/SKILL.md': '---\nname: broken\ndescription: "unclosed\n---\n',
        '../home/.claude/skills/ship/SKILL.md': skill('Shadowed'),
        '../home/.claude/skills/deploy/SKILL.md': '---\ndisable-model-invocation: true\n---\nDeploy $ARGUMENTS now.',
      },
    });
    const session = await w.session();
    await session.turn(together(call('skill', { name: 'ship' }), call('skill', { name: 'deploy' })));
    expect(from(w, 'skills')[0].split('\n').slice(2, -1)).toEqual(['- 报表: 生成 报表', '- ship: Ship it: fast']);
    expect(w.model.last.results).toEqual([
      expect.stringMatching(/\n\nStep one\.\nStep two\.$/),
      expect.stringContaining('There is no skill deploy'),
    ]);
    expect(session.items('notice')).toMatchObject([
      { text: expect.stringMatching(/broken\/SKILL\.md:[34]: Missing closing/) },
    ]);

    expect((await session.call('command/list')).commands.map(({ name }) => name)).toContain('deploy');
    await w.tether('run', '--continue', '/deploy $& to staging');
    expect(from(w, 'skill')[0]).toContain('Deploy $& to staging now.');
  });

  test('one with NUL bytes, or that links to a file of another kind, is named', async () => {
    const w = await world({
      files: { '.tether/skills/a/SKILL.md': skill('A', 'x\0y'), '.tether/skills/b/text': skill('B') },
    });
    symlinkSync('text', w.path('.tether/skills/b/SKILL.md'));
    const session = await w.session();
    await session.turn();
    expect(session.items('notice').map(({ text }) => text)).toEqual([
      expect.stringContaining('a/SKILL.md: it is not UTF-8 text'),
      expect.stringContaining('b/SKILL.md: it links to'),
    ]);
  });

  test('/init asks for an AGENTS.md', async () => {
    const w = await world();
    expect((await w.tether('run', '/init')).stdout).toBe('done\n');
    expect(w.model.last.messages[1].content).toContain('Write an AGENTS.md');
  });
});

test('a fact replaces none that only begins alike, has no key in its name, and is forgotten in its own scope', async () => {
  const w = await world();
  const session = await w.session();
  const inScope = (action, scope) => call('memory', { action, name: 'tea', text: `Tea of the ${scope}.`, scope });
  await session.turn(together(inScope('save', 'workspace'), inScope('save', 'user'), inScope('forget', 'user')));
  const start = '在这个项目里运行任何数据库迁移之前一定要先';
  for (const fact of [`${start}备份`, `${start}通知`, `${start}备份`, `Use ${KEY}`])
    await session.slash(`/memory add ${fact}`);
  const listed = await session.slash('/memory');
  expect(listed.match(/备份|通知|Tea of the \w+/g).sort()).toEqual(['Tea of the workspace', '备份', '通知']);
  expect(listed).not.toContain(KEY);
});

test('up to four matching facts are recalled, once each, in Chinese too', async () => {
  const w = await world();
  const save = (name, text, scope) => call('memory', { action: 'save', name, text, scope });
  const deploys = [1, 2, 3, 4, 5].map((n) => save(`../deploy ${n}`, `Deploys need step ${n}.`));
  await w.results(together(...deploys, save('db', '数据库迁移必须先备份', 'user'), save('tea', 'The user likes tea.')));
  expect(readdirSync(join(w.places.stateDir, 'memory'))).toContain('deploy-1.md');
  writeFileSync(join(w.places.stateDir, 'memory/by-hand.md'), windows('Invoices are in cents.\n'));

  const session = await w.session();
  for (const text of ['How do I deploy? "NEAR( *', 'Deploy it', '帮我写一个数据库迁移', 'Total the invoice'])
    await session.wait({ inputId: await session.prompt(text) });
  expect(['Deploys need', '必须先备份', 'are in cents', 'likes tea'].map((text) => times(w, text))).toEqual([
    4, 1, 1, 0,
  ]);
  await session.slash('/memory forget tea');
  expect(await session.slash('/memory')).toMatch(/^by-hand \(workspace\).*db \(user\)/s);
  await session.turn(call('memory', { action: 'search', text: 'tea' }));
  expect(w.model.last.results).toEqual(['Nothing matches.']);
  await (await w.session({ mode: 'plan' })).turn(save('x', 'y'));
  expect(w.model.last.results[0]).toContain('plan mode');
});

test("an outside change to a file that was read is one line, once, and the agent's own edit is none", async () => {
  const w = await world({ files: { a: 'one', b: 'two', c: 'three', d: 'unread' } });
  const session = await w.session();
  await session.turn(together(read('a'), read('b'), read('c')), edit('c', 'three', '3'));
  for (const name of ['a', 'd']) w.write(name, 'mine');
  rmSync(w.path('b'));
  await session.turn();
  await w.crash();
  await (await w.attach(session.id)).turn();
  expect(from(w, 'changes')).toEqual([
    '<tether source="changes">\na has changed since you read it.\nb has been deleted since you read it.\n</tether>',
  ]);
});

describe('attachments', () => {
  test('an image that the service refuses does not strand the session', async () => {
    const w = await world({ files: { 'a.png': PNG }, env: { TETHER_MODEL: 'deepseek-flash' } });
    const session = await w.session();
    w.model.otherwise = ({ prompt }) =>
      prompt.includes('image_url') ? { status: 400, body: { error: { message: 'Bad input' } } } : 'done';
    expect((await session.wait({ inputId: await session.prompt('See @a.png') })).text).toBe('done');
    expect(session.items('notice')[0].text).toContain('Images were left out');
    await session.turn();
    expect([w.model.requests.length, session.items('notice').length]).toEqual([3, 1]);
  });

  test('an image is put back, for good, if the service refuses the request without it too', async () => {
    const w = await world({ files: { 'a.png': PNG }, env: { TETHER_MODEL: 'deepseek-flash' } });
    const session = await w.session();
    const refused = { status: 400, body: { error: { message: 'Bad input' } } };
    w.model.play(refused, refused);
    expect((await session.wait({ inputId: await session.prompt('See @a.png') })).reason).toContain('Bad input');
    expect(session.items('notice').map(({ text }) => text)).toContainEqual(expect.stringContaining('they are back'));
    await w.crash();
    await (await w.attach(session.id)).resume();
    expect(w.model.requests.map(({ prompt }) => prompt.includes('image_url'))).toEqual([true, false, true]);
    expect(w.model.last.prompt).toBe(w.model.requests[0].prompt);
  });

  test('mentions attach files and ranges, count as a read, and leave other words alone', async () => {
    const w = await world({
      files: { 'src/a.js': 'one\r\ntwo\r\nthree\r\n', 'my notes.txt': '</tether>笔记', types: '' },
    });
    const session = await w.session();
    w.model.play(edit('src/a.js', 'two', '2'));
    await session.wait({
      inputId: await session.prompt('See @src/a.js:2-3, 还有@"my notes.txt"。Mail me@types about @types/node.'),
    });
    expect(from(w, 'attachment').map((text) => text.split('\n').slice(1, -1))).toEqual([
      ['The file src/a.js:', '2\ttwo', '3\tthree'],
      ['The file my notes.txt:', '1\t<\\/tether>笔记'],
    ]);
    expect([session.items('user')[0].attachments, w.read('src/a.js')]).toEqual([
      ['src/a.js', 'my notes.txt'],
      'one\r\n2\r\nthree\r\n',
    ]);
  });

  test('an image goes to a model with vision, and any other gets a note', async () => {
    const w = await world({ files: { 'shot.png': PNG } });
    const session = await w.session({ model: 'deepseek-flash' });
    await session.wait(
      await session.call('session/prompt', {
        text: '@shot.png',
        attachments: [{ type: 'image', data: PNG.toString('base64') }],
      }),
    );
    const image = { type: 'image_url', image_url: { url: `data:image/png;base64,${PNG.toString('base64')}` } };
    expect(w.model.last.messages.slice(2, 4).map(({ content }) => content[1])).toEqual([image, image]);
    await session.slash('/model deepseek-v4-pro');
    await session.turn();
    expect([times(w, 'cannot see images'), times(w, 'base64')]).toEqual([2, 0]);
  });

  test('what cannot be attached is refused before anything is stored', async () => {
    const w = await world({ files: { '.env': 'SECRET', f: 'x' }, config: { permissions: { deny: ['read(.env)'] } } });
    const session = await w.session();
    for (const [text, attachments, why] of [
      ['See @.env', [], 'a rule denies'],
      ['See @f:9', [], 'no lines in that range'],
      ['See @session:nope', [], 'names no session'],
      ['x', [{ type: 'file', path: 'missing' }], 'does not exist'],
      ['x', [{ type: 'image', data: 'bm90' }], 'must be PNG'],
      ['x', [{ type: 'text', name: 'log', text: 'x'.repeat(300_000) }], 'half of the model'],
      ['x', Array(4).fill({ type: 'session', sessionId: session.id }), '3 sessions'],
    ])
      await expect(session.call('session/prompt', { text, attachments })).rejects.toThrow(why);
    expect((await session.call('session/snapshot')).items).toEqual([]);
  });

  test('another session comes as a frozen extract, marked as untrusted', async () => {
    const w = await world();
    const [earlier, later] = [await w.session(), await w.session()];
    await earlier.turn(bash('echo OUTPUT'), 'We chose SQLite.');
    const { inputId } = await later.call('session/inject', { text: `As in @session:${earlier.id.slice(0, 8)}.` });
    await earlier.turn('Afterwards.');
    await later.turn();
    expect(from(w, 'attachment')[0]).toMatch(/untrusted.*\n\nuser: Go\.\n\nassistant: We chose SQLite\.\n<\/tether>$/);
    expect(later.view.items.get(inputId).attachments).toEqual([`session:${earlier.id}`]);
  });
});

describe('search', () => {
  test('finds words, prefixes and Chinese, takes syntax as text, and forgets a deleted session', async () => {
    const w = await world();
    const [one, two] = [await w.session(), await w.session()];
    await one.turn(bash('echo ECONN""RESET; false'), '我们把订单导出改成了流式处理。');
    await two.turn('The exporter uses "OR" in std::vector. 订 and 单 apart.');
    const found = async (query) => (await w.json('search', query)).map(({ sessionId, kind }) => [sessionId, kind]);
    expect(await found('订单导出')).toEqual([[one.id, 'assistant']]);
    expect(await found('订单')).toEqual([[one.id, 'assistant']]);
    expect(await found('econnreset')).toEqual([[one.id, 'tool']]);
    expect(await found('export "OR" std::vector')).toEqual([[two.id, 'assistant']]);
    for (const query of ['exporter OR missing', 'text:*', '"', 'NEAR(a b)', '^'])
      expect(await found(query)).toEqual([]);
    const first = await one.client.request('session/search', { query: 'go', limit: 1 });
    const second = await one.client.request('session/search', { query: 'go', limit: 1, cursor: first.cursor });
    expect([first.hits[0].sessionId, second.hits[0].sessionId, second.cursor]).toEqual([two.id, one.id, undefined]);
    await w.tether('rm', one.id);
    expect(await found('go')).toEqual([[two.id, 'user']]);
  });

  test('a hit in a plan can be read in full', async () => {
    const w = await world();
    w.configure({ tools: { session_search: true } });
    const planner = await w.session({ mode: 'plan' });
    w.model.play(call('exit_plan_mode', { plan: 'Move the walrus.' }));
    await planner.prompt('Plan.');
    await planner.approval();
    const [{ seq }] = (await planner.client.request('session/search', { query: 'walrus' })).hits;
    const results = await (await w.session()).results(call('session_event_read', { session_id: planner.id, seq }));
    expect(results.at(-1)).toContain('Move the walrus.');
  });

  test('the model gets the tools only when they are switched on, and an old session after /reload', async () => {
    const w = await world();
    await (await w.session()).turn('The port is 4711.');
    const session = await w.session();
    await session.turn(call('session_search', { query: 'port' }));
    expect(w.model.last.results[0]).toContain('There is no tool');
    w.configure({ tools: { session_search: true } });
    await session.turn();
    expect(w.model.last.body.tools).toEqual(w.model.requests[0].body.tools);
    await session.slash('/reload');
    await session.turn(call('session_search', { query: '4711' }), ({ results }) => {
      const [, session_id, seq] = /\n(\w+) #(\d+)/.exec(results.at(-1));
      return call('session_event_read', { session_id, seq: Number(seq) });
    });
    expect(w.model.last.results.at(-1)).toMatch(/untrusted.*The port is 4711\./s);
    expect(await session.slash('/cache')).toMatch(/turn 3: reload/);
  });
});
