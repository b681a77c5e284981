// Speaks HTTP's proxy protocol on one connection. Where a request may go, and how it gets there, is the router's business.
import { once } from 'node:events';
import { type ClientRequest, createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { request as secureRequest } from 'node:https';
import type { Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Destination } from '../permissions/index.ts';
import { splice } from './link.ts';

/** A connection to the destination itself, the proxy to go through, or a refusal. */
export type Route = { socket: Socket } | { upstream: URL } | { refusal: string };

export interface Router {
  route(destination: Destination, request: { isTunnel: boolean; userAgent: string }): Promise<Route>;
  /** Is told why a destination that was allowed could not be reached. */
  onFailure(destination: Destination, error: Error): void;
}

/** The headers that concern only one hop. The framing headers stay, since Node frames the body again by them. */
const HOP_HEADERS = /^(proxy-.*|connection|keep-alive|upgrade|host)$/i;

function endToEnd({ rawHeaders }: IncomingMessage): string[] {
  return rawHeaders.filter((_, index) => !HOP_HEADERS.test(rawHeaders[index - (index % 2)] ?? ''));
}

/** Parsing the target as a URL gives each host one spelling, so that `0x7f.1` is judged as 127.0.0.1. */
function destinationOf({ hostname, port }: URL): Destination {
  return { host: hostname.replace(/\.$/, ''), port: Number(port || 80) };
}

function requestToUpstream(upstream: URL, method: string | undefined, path: string, headers: string[]): ClientRequest {
  const { protocol, username, password, origin } = upstream;
  // A password may hold a `%` that starts no escape, for which `decodeURIComponent` would throw.
  const credentials = Buffer.from(percentDecode(`${username}:${password}`)).toString('base64');
  const authorization = username ? ['Proxy-Authorization', `Basic ${credentials}`] : [];
  const options = { method, path, headers: [...headers, ...authorization], agent: false };
  return (protocol === 'https:' ? secureRequest : request)(origin, options);
}

async function tunnelThrough(upstream: URL, { host, port }: Destination): Promise<Socket> {
  const target = `${host}:${port}`;
  const connecting = requestToUpstream(upstream, 'CONNECT', target, ['Host', target]).end();
  const [{ statusCode }, socket, head] = (await once(connecting, 'connect')) as [IncomingMessage, Socket, Buffer];
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`the user's proxy answered with status ${statusCode}`);
  }
  if (head.length > 0) socket.unshift(head);
  return socket;
}

function reject(client: Duplex, status: string, text: string): void {
  const headers = `Content-Type: text/plain\r\nContent-Length: ${Buffer.byteLength(text) + 1}\r\nConnection: close`;
  client.end(`HTTP/1.1 ${status}\r\n${headers}\r\n\r\n${text}\n`).resume();
}

async function serveTunnel(incoming: IncomingMessage, client: Duplex, head: Buffer, router: Router): Promise<void> {
  const url = URL.parse(`http://${incoming.url}`);
  if (!url) return reject(client, '400 Bad Request', 'CONNECT takes a host and a port.');
  const destination = destinationOf(url);
  try {
    const route = await router.route(destination, { isTunnel: true, userAgent: incoming.headers['user-agent'] ?? '' });
    if ('refusal' in route) return reject(client, '403 Forbidden', route.refusal);
    const server = 'socket' in route ? route.socket : await tunnelThrough(route.upstream, destination);
    client.write('HTTP/1.1 200 Connection established\r\n\r\n');
    server.write(head);
    splice(client, server);
  } catch (error) {
    router.onFailure(destination, error as Error);
    reject(client, '502 Bad Gateway', (error as Error).message);
  }
}

async function serveRequest(incoming: IncomingMessage, response: ServerResponse, router: Router): Promise<void> {
  const answer = (status: number, text: string): void => void response.writeHead(status).end(`${text}\n`);
  const url = URL.parse(incoming.url ?? '');
  if (url?.protocol !== 'http:') return answer(400, 'This proxy takes an http URL, or CONNECT.');
  const destination = destinationOf(url);
  try {
    const route = await router.route(destination, { isTunnel: false, userAgent: incoming.headers['user-agent'] ?? '' });
    if ('refusal' in route) return answer(403, route.refusal);
    const { method } = incoming;
    const path = url.pathname + url.search;
    // The Host header is set anew, so that a request cannot name another site than the one that was allowed.
    const headers = ['Host', url.host, ...endToEnd(incoming), 'Connection', 'close'];
    const outgoing =
      'socket' in route
        ? request({ method, path, headers, createConnection: () => route.socket.resume() })
        : requestToUpstream(route.upstream, method, url.origin + path, headers);
    response.once('close', () => outgoing.destroy());
    const [reply] = (await once(incoming.pipe(outgoing.on('error', () => {})), 'response')) as [IncomingMessage];
    await pipeline(reply, response.writeHead(reply.statusCode ?? 502, endToEnd(reply)));
  } catch (error) {
    if (response.headersSent || response.destroyed) return void response.destroy();
    router.onFailure(destination, error as Error);
    answer(502, (error as Error).message);
  }
}

export function serveProxy(socket: Socket, router: Router): void {
  const server = createServer((incoming, response) => void serveRequest(incoming, response, router));
  server.on('connect', (incoming, client, head) => void serveTunnel(incoming, client, head, router));
  server.emit('connection', socket);
  socket.resume();
}
