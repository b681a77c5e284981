import type { Feature } from '../../core/feature.ts';
import { cacheCommand, contextCommand, costCommand } from './commands.ts';
import { ledgerOf, rebuildRequest } from './ledger.ts';
import { windowOf } from './window.ts';

/** Reports on a session's requests: what they cost, how the cache served them, and what fills the window. */
export default function createUsage(): Feature {
  return {
    name: 'usage',
    needs: ['compaction'],
    commands: [contextCommand, cacheCommand, costCommand],
    methods: {
      async 'session/cache'({ sessionId, cursor = '0', limit = Number.POSITIVE_INFINITY }, { daemon }) {
        const { requests, ...totals } = await ledgerOf(daemon.store, sessionId);
        const end = Number(cursor) + limit;
        return {
          ...totals,
          requests: requests.slice(Number(cursor), end),
          cursor: end < requests.length ? String(end) : undefined,
        };
      },
      'session/context'({ sessionId }, { daemon, env = {} }) {
        const { session, jobs, requests, environment } = daemon.agent(sessionId);
        return windowOf({ daemon, session, jobs, requests, env: environment ?? env });
      },
      'debug/request': (params, { daemon }) => rebuildRequest(daemon.store, params),
    },
  };
}
