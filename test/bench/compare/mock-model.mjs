// A scriptable model server on 127.0.0.1. Speaks streaming Chat Completions, and
// just enough of the Responses API for agents that need it. Answers instantly.
import { createServer } from 'node:http';

/**
 * A script is a list of steps, one for each model request:
 *   { text }  |  { read: path }  |  { bash: command }  |  { edit: path, from, to }
 * `tools` (see agents.mjs) turns the last three into an agent's own [name, arguments].
 * { call: [name, arguments] } names any tool, and { respond(res, body) } writes the reply itself.
 * A step can also be a function from the request's body to a step.
 * Requests that offer no tools (titles, summaries) go to `side` and use up no step.
 */
export async function startMockModel({ tools, onRequest = () => {} }) {
  let script = [];
  let calls = 0;
  const mock = {
    /** { arrived, ended, raw, step, callId }; times are performance.now() values. */
    requests: [],
    side: [],
    /** Replace the script and start a new record. Past its end, the mock says "done". */
    play(steps) {
      script = [...steps];
      mock.requests = [];
    },
  };

  function answer(req, res, raw, arrived) {
    const stream = req.url.endsWith('/responses')
      ? responsesStream
      : req.url.endsWith('/chat/completions') && chatStream;
    if (req.method !== 'POST' || !stream) return res.writeHead(404).end();
    let body;
    try {
      body = JSON.parse(raw);
    } catch {
      return res.writeHead(400).end();
    }
    const main = body.tools?.length > 0;
    const next = (main && script.shift()) || { text: 'done' };
    const step = typeof next === 'function' ? next(body) : next;
    const record = { arrived, raw, step };
    (main ? mock.requests : mock.side).push(record);

    const reply = {
      id: `mock_${++calls}`,
      model: body.model,
      text: step.text,
      promptTokens: Math.ceil(raw.length / 4),
    };
    const kind = ['read', 'bash', 'edit'].find((k) => k in step);
    if (kind || step.call) {
      const [name, args] = step.call ?? tools[kind](step[kind], step.from, step.to);
      record.callId = `call_${calls}`;
      reply.call = { id: record.callId, name, arguments: JSON.stringify(args) };
    }
    onRequest(record);
    if (step.respond) return step.respond(res, body);
    res.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
    const payload = stream(reply);
    record.ended = performance.now(); // taken first: the write can hand our core to the agent
    res.end(payload);
  }

  const server = createServer((req, res) => {
    const chunks = [];
    req.on('data', (chunk) => chunks.push(chunk));
    req.on('end', () => {
      const arrived = performance.now();
      answer(req, res, Buffer.concat(chunks), arrived);
    });
  });
  server.keepAliveTimeout = 60_000;
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  mock.url = `http://127.0.0.1:${server.address().port}/v1`;
  mock.close = () => {
    server.close();
    server.closeAllConnections();
  };
  return mock;
}

function chatStream({ id, model, text, call, promptTokens }) {
  const chunk = (delta, finish_reason = null, rest = {}) =>
    `data: ${JSON.stringify({ id, object: 'chat.completion.chunk', created: 0, model, choices: [{ index: 0, delta, finish_reason }], ...rest })}\n\n`;
  const delta = { role: 'assistant', content: text };
  if (call)
    delta.tool_calls = [
      { index: 0, id: call.id, type: 'function', function: { name: call.name, arguments: call.arguments } },
    ];
  const usage = { prompt_tokens: promptTokens, completion_tokens: 20, total_tokens: promptTokens + 20 };
  return `${chunk(delta)}${chunk({}, call ? 'tool_calls' : 'stop', { usage })}data: [DONE]\n\n`;
}

function responsesStream({ id, text, call, promptTokens }) {
  const event = (type, rest) => `event: ${type}\ndata: ${JSON.stringify({ type, ...rest })}\n\n`;
  const item = call
    ? { type: 'function_call', id: `fc_${id}`, call_id: call.id, name: call.name, arguments: call.arguments }
    : { type: 'message', id: `msg_${id}`, role: 'assistant', content: [{ type: 'output_text', text }] };
  const usage = { input_tokens: promptTokens, output_tokens: 20, total_tokens: promptTokens + 20 };
  return (
    event('response.created', { response: { id } }) +
    event('response.output_item.done', { output_index: 0, item }) +
    event('response.completed', { response: { id, usage } })
  );
}

/** One view of a recorded request, whichever API it used. */
export function inspect({ raw }) {
  const body = JSON.parse(raw);
  const items = body.messages ?? [...(body.instructions ? [body.instructions] : []), ...body.input];
  const text = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
  const callIds = [];
  const results = new Map();
  for (const item of items) {
    for (const call of item.tool_calls ?? []) callIds.push(call.id);
    if (item.type === 'function_call') callIds.push(item.call_id);
    if (item.role === 'tool') results.set(item.tool_call_id, text(item.content));
    if (item.type === 'function_call_output') results.set(item.call_id, text(item.output));
  }
  // What a provider's prefix cache sees: the tools, then each message in order.
  const prompt = Buffer.from([body.tools, ...items].map((part) => JSON.stringify(part)).join('\n'));
  return { tools: body.tools, items, callIds, results, prompt };
}
