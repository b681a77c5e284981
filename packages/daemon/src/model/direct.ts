import type { Agent, IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { Headers } from './headers.ts';

const KEEP_ALIVE = { keepAlive: true, timeout: 30_000 };
const agents = new Map<string, Agent>();

/** As much of a `Response` as the `openai` client and the stream's reader use. */
function responseOf(message: IncomingMessage): Response {
  const status = message.statusCode ?? 0;
  return {
    status,
    ok: status >= 200 && status < 300,
    headers: new Headers(
      Object.entries(message.headers).map(([name, value]): [string, string] => [name, String(value)]),
    ),
    body: { values: () => message.iterator({ destroyOnReturn: false }) },
    text: () => text(message),
    json: () => text(message).then(JSON.parse),
  } as unknown as Response;
}

/**
 * `fetch` on `node:http`. The built-in one copies each request's bytes twice, which at a megabyte a step is most of the
 * daemon's time and memory. It follows no redirect, so headers go nowhere else.
 */
export const directFetch: typeof fetch = async (url, init = {}) => {
  const protocol = String(url).startsWith('https:') ? await import('node:https') : await import('node:http');
  const { origin } = new URL(String(url));
  const agent = agents.get(origin) ?? new protocol.Agent(KEEP_ALIVE);
  agents.set(origin, agent);
  const options = {
    agent,
    method: init.method,
    headers: Object.fromEntries(init.headers as Iterable<[string, string]>),
    signal: init.signal ?? undefined,
  };
  return new Promise((resolve, reject) => {
    protocol
      .request(String(url), options, (message) => resolve(responseOf(message.on('error', () => {}))))
      .on('error', reject)
      .end(init.body);
  });
};
