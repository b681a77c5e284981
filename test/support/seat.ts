import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/** A request as its reader needs it: everything the first time, and after that only what is new. */
function show(request, previous) {
  const known = previous && request.prompt.startsWith(previous.prompt) ? previous.messages.length : 0;
  const tools =
    known > 0
      ? []
      : request.body.tools.map(
          ({ function: tool }) => `## tool ${tool.name}\n${tool.description}\n${JSON.stringify(tool.parameters)}`,
        );
  const messages = request.messages.slice(known).filter(({ role }) => known === 0 || role !== 'assistant');
  const shown = messages.map(
    ({ role, content, tool_calls }) =>
      `## ${role}\n${typeof content === 'string' ? content : JSON.stringify(content)}${tool_calls ? JSON.stringify(tool_calls) : ''}`,
  );
  return `${[...tools, ...shown].join('\n\n')}\n`;
}

/**
 * Puts a person, or another model, in the scripted model's seat. GET waits for a request and shows it. POST gives the
 * reply, as a step in JSON, and after one with calls shows the next request.
 */
export async function openSeat(model, port = 0) {
  const waiting = [];
  let answered;
  model.otherwise = (request) => new Promise((reply) => waiting.push({ request, reply }) && model.emit('seated'));
  const next = async () => {
    while (waiting.length === 0) await once(model, 'seated');
    return waiting[0];
  };
  const server = createServer(async (incoming, response) => {
    if (incoming.method === 'POST') {
      const step = await text(incoming)
        .then(JSON.parse)
        .catch(() => undefined);
      if (!step?.text && !step?.calls?.every?.(Array.isArray))
        return response.writeHead(400).end('Send {"text": "…"} or {"calls": [["read", {"file_path": "…"}]]}.\n');
      const { request, reply } = await next();
      waiting.shift();
      answered = request;
      reply(step);
      if (!step.calls?.length) return response.end('Sent.\n');
    }
    return response.end(show((await next()).request, answered));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
