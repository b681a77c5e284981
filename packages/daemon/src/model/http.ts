import type { Env } from '@tether/protocol';

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** A `fetch` that uses the client's proxy. The daemon's own environment has none. */
export function fetchFor(env: Env): typeof fetch {
  const httpProxy = env.http_proxy || env.HTTP_PROXY || '';
  const httpsProxy = env.https_proxy || env.HTTPS_PROXY || '';
  const noProxy = env.no_proxy || env.NO_PROXY || '';
  if (!httpProxy && !httpsProxy) return fetch;
  return async (url, init) => {
    if (LOOPBACK.test(new URL(String(url)).hostname)) return fetch(url, init);
    const { proxiedFetch } = await import('./proxy.ts');
    return proxiedFetch({ httpProxy, httpsProxy, noProxy }, String(url), init);
  };
}
