import { describe, expect, test } from 'vitest';
import { bash, chunk, DONE, read } from './support/scripted-model.ts';
import { expectGrowing, world } from './support/testing.ts';

const FILES = { 'a.txt': 'A\n', 'b.txt': 'B\n' };
const [A, B] = ['{"file_path":"a.txt"}', '{"file_path":"b.txt"}'];
const part = (index, id, name, args, rest = {}) =>
  chunk({ tool_calls: [{ index, id, function: { name, arguments: args }, ...rest }] });
const calling = (...parts) => ({ sse: [...parts, chunk({}, 'tool_calls'), DONE] });
const callsIn = ({ messages }) => messages.flatMap((message) => message.tool_calls ?? []);
const _ = undefined;

describe('calls', () => {
  test('parallel calls stay apart, whatever their index', async () => {
    const w = await world({ files: FILES });
    for (const [first, second] of [
      [_, _],
      [0, 0],
      [3, 4],
    ]) {
      const results = await w.results(
        calling(part(first, 'x', 'read', A.slice(0, 9)), part(first, _, _, A.slice(9)), part(second, 'y', 'read', B)),
      );
      expect(results).toEqual(['1\tA', '1\tB']);
      expect(callsIn(w.model.last).map(({ id }) => id)).toEqual(['x', 'y']);
    }
  });

  test('interleaved fragments follow their index', async () => {
    const w = await world({ files: FILES });
    const step = calling(part(0, 'x', 'read', ''), part(1, 'y', 'read', ''), part(1, _, _, B), part(0, _, _, A));
    expect(await w.results(step)).toEqual(['1\tA', '1\tB']);
  });

  test('a missing or reused id is replaced, and a good one is kept', async () => {
    const w = await world({ files: FILES });
    const results = await w.results(
      calling(part(0, _, 'read', A), part(1, 'good', 'read', B)),
      calling(part(0, 'good', 'read', A), part(1, 'twin', 'read', B), part(2, 'twin', 'read', A)),
    );
    expect(results).toEqual(['1\tA', '1\tB', '1\tA', '1\tB', '1\tA']);
    const ids = callsIn(w.model.last).map(({ id }) => id);
    expect(new Set(ids).size).toBe(5);
    expect([ids[1], ids[3]]).toEqual(['good', 'twin']);
  });

  test('deltas that repeat themselves make one call, which runs once', async () => {
    const w = await world();
    const args = '{"command":"echo x >> ran"}';
    const [start, rest] = [args.slice(0, 12), args.slice(12)];
    const repeats = [
      [part(0, 'x', 'bash', start), part(0, 'x', 'bash', rest)],
      [part(0, 'x', 'bash', args), part(0, _, _, args)],
      [part(0, 'x', 'bash', start), part(0, _, _, args)],
      [part(0, 'x', 'bash', start), part(0, _, _, rest), part(0, 'x', 'bash', args)],
    ];
    for (const [index, parts] of repeats.entries()) {
      expect(await w.results(calling(...parts))).toEqual(['(no output)\n[exit code 0]']);
      expect(w.read('ran')).toBe('x\n'.repeat(index + 1));
    }
  });

  test('empty arguments are {}, and cut ones do not run', async () => {
    const w = await world();
    const cut = part(1, 'y', 'write', '{"file_path":"new.txt","content":"ha');
    const results = await w.results({ sse: [part(0, 'x', 'job_list', ''), cut, chunk({}, 'length'), DONE] });
    expect(results).toEqual(['No jobs.', expect.stringContaining('the output limit cut this call short')]);
    expect(callsIn(w.model.last).map((call) => call.function.arguments)).toEqual(['{}', '{}']);
    expect(w.has('new.txt')).toBe(false);
  });

  test('whole calls run after "stop", and after [DONE] with no reason', async () => {
    const w = await world({ files: FILES });
    const steps = [{ sse: [part(0, 'x', 'read', A), chunk({}, 'stop')] }, { sse: [part(0, 'y', 'read', B), DONE] }];
    expect(await w.results(...steps)).toEqual(['1\tA', '1\tB']);
  });

  test('a cancel in mid-call leaves every call answered before the next prompt', async () => {
    const w = await world({ files: FILES });
    const [session, gate] = [await w.session(), w.gate()];
    w.model.play({ calls: [...bash(gate.shell).calls, ...read('a.txt').calls] });
    await session.prompt();
    await gate.reached();
    await session.call('session/cancel');
    expect(await session.turn('fine')).toMatchObject({ outcome: 'completed', text: 'fine' });
    expect(w.model.last.results).toEqual([
      expect.stringContaining('Killed before it finished'),
      expect.stringContaining('ABORTED_BEFORE_DISPATCH'),
    ]);
    expectGrowing(w.model.requests);
  });
});

describe('broken streams', () => {
  test('a cut stream, an empty 200 and a reset are retried with the same bytes, and run nothing', async () => {
    const w = await world();
    const effect = part(0, 'x', 'bash', '{"command":"touch ran"}');
    const session = await w.session();
    const end = await session.turn({ sse: [effect] }, { status: 200, body: '' }, { sse: [effect], end: 'reset' }, 'ok');
    expect(end).toMatchObject({ outcome: 'completed', text: 'ok' });
    expect(w.has('ran')).toBe(false);
    expect(w.model.requests.map(({ raw }) => raw.toString())).toEqual(Array(4).fill(w.model.last.raw.toString()));
  });

  test('an error inside a 200 is that error, streamed or not', async () => {
    const w = await world();
    const session = await w.session();
    const busy = { error: { code: 503, message: 'busy' } };
    expect((await session.turn({ sse: [busy] }, { status: 200, body: busy }, 'ok')).text).toBe('ok');
    const broke = { error: { code: 402, message: 'Insufficient Balance' } };
    for (const step of [{ sse: [chunk({ content: 'He' }), broke] }, { status: 200, body: broke }]) {
      expect(await session.turn(step)).toMatchObject({ outcome: 'error', reason: expect.stringMatching(/credit/) });
    }
    expect(w.model.requests).toHaveLength(5);
  });

  test("DeepSeek's failing finish reasons are retried", async () => {
    const w = await world();
    const failing = ['insufficient_system_resource', 'aborted'].map((finish) => ({ text: 'half', finish }));
    expect((await (await w.session()).turn(...failing, 'whole')).text).toBe('whole');
  });

  test('comments, pings and empty data are ignored, and are signs of life', async () => {
    const w = await world({ config: { retry: { silence_seconds: 1, attempts: 1 } } });
    const session = await w.session();
    const slow = async (_request, response) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      // Each kind of noise alone outlasts the time that silence may take.
      for (const noise of [': keep-alive\n\n', 'event: ping\ndata: {}\n\n', 'data:\n\n']) {
        for (let beat = 0; beat < 12; beat++) {
          response.write(noise);
          await new Promise((resolve) => setTimeout(resolve, 100));
        }
      }
      response.end(`data: ${JSON.stringify(chunk({ content: 'alive' }, 'stop'))}\n\n`);
    };
    expect((await session.turn(slow)).text).toBe('alive');
    expect((await session.turn({ sse: [': hello\n\n'], end: 'hang' })).reason).toMatch(/silent for 1 s/);
  });

  test('a stream that repeats itself without end is cut and retried', async () => {
    const w = await world();
    const endless = { sse: Array(3000).fill(chunk({ content: 'Let me check. ' })), end: 'hang' };
    const session = await w.session();
    expect((await session.turn(endless, 'ok')).text).toBe('ok');
    expect(session.items('assistant').map(({ text }) => text)).toEqual(['ok']);
  });
});

describe('what goes back', () => {
  test('usage is read from a last chunk with no choices, and estimated when there is none', async () => {
    const w = await world();
    const session = await w.session();
    const usage = { prompt_tokens: 100, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 60 } };
    await session.turn({ sse: [chunk({ content: 'hi' }, 'stop'), { choices: [], usage }, DONE] });
    expect(session.view.state.usage).toMatchObject({ inputTokens: 100, cachedTokens: 60, outputTokens: 7 });
    const unreported = await w.session();
    await unreported.turn({ sse: [chunk({ content: 'hi' }, 'stop'), DONE] });
    expect(unreported.view.state.usage.inputTokens / w.model.last.tokens).toBeCloseTo(1, 0);
  });

  test('reasoning is shown, and goes back as it came, after a restart too', async () => {
    const w = await world({ files: FILES, env: { TETHER_MODEL: 'generic' } });
    const session = await w.session();
    const detail = { type: 'reasoning.text', index: 0 };
    const signature = { google: { thought_signature: 'c2ln' } };
    await session.turn(
      calling(chunk({ reasoning_content: 'o' }), chunk({ reasoning_content: 'ne' }), part(0, 'a', 'read', A)),
      calling(chunk({ reasoning: 'two' }), part(0, 'b', 'read', B)),
      calling(
        chunk({ reasoning_details: [{ ...detail, text: 'th' }] }),
        chunk({ reasoning_details: [{ ...detail, text: 'ree', signature: 's' }] }),
        part(0, 'c', 'read', A, { extra_content: signature }),
      ),
    );
    expect(session.items('assistant').map(({ reasoning }) => reasoning)).toEqual(['one', 'two', 'three', undefined]);
    await w.crash();
    await (await w.attach(session.id)).turn('again');
    const [one, two, three] = w.model.last.messages.filter(({ role }) => role === 'assistant');
    expect([one.reasoning_content, one.reasoning]).toEqual(['one', undefined]);
    expect([two.reasoning_content, two.reasoning]).toEqual([undefined, 'two']);
    expect(three.reasoning_details).toEqual([{ ...detail, text: 'three', signature: 's' }]);
    expect(three.tool_calls[0].extra_content).toEqual(signature);
    expectGrowing(w.model.requests);
  });

  test('a refused max_tokens becomes max_completion_tokens, and stays so', async () => {
    const w = await world();
    const message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    w.model.otherwise = ({ body }) => (body.max_tokens ? { status: 400, body: { error: { message } } } : 'ok');
    const session = await w.session();
    await session.turn();
    await (await w.session()).turn();
    await w.crash();
    await (await w.attach(session.id)).turn();
    expect(w.model.requests.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, 16384, 16384, 16384]);
  });

  test('no cut and no input leaves half an emoji in a request', async () => {
    const w = await world({ files: { 'wide.txt': `x${'😀'.repeat(3000)}\n` } });
    const session = await w.session();
    await session.call('session/inject', { text: 'half: \ud83d' });
    const end = await session.turn(
      read('wide.txt'),
      bash(`printf x; for i in $(seq 20); do tail -c +2 wide.txt; done`),
      calling(part(0, 'x', 'grep', '{"pattern":"\\ud83d"}')),
      { sse: [chunk({ content: 'a\ud83d' }), chunk({ content: '\ude00b\ud83d' }, 'stop')] },
    );
    expect(end.text).toBe('a😀b\ufffd');
    expect(w.model.last.results.slice(0, 2).join()).not.toContain('\ufffd');
    expect((await session.turn('fine')).outcome).toBe('completed');
  });

  test('DeepSeek gets its own thinking fields', async () => {
    const w = await world();
    await (await w.session({ effort: 'medium' })).turn();
    expect(w.model.last.body).toMatchObject({ thinking: { type: 'enabled' }, reasoning_effort: 'high' });
    await (await w.session({ effort: 'off' })).turn();
    expect(w.model.last.body.thinking).toEqual({ type: 'disabled' });
  });
});
