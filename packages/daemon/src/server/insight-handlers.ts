import type { MethodName } from '@tether/protocol';
import { completePath } from '../files/complete.ts';
import { search } from '../session/search.ts';
import { PAGE_BYTES } from '../store/event-log.ts';
import { ledgerOf, rebuildRequest } from '../workspace/ledger.ts';
import { windowOf } from '../workspace/window.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { Handlers } from './peer.ts';

export type InsightMethod =
  'file/complete' | Extract<MethodName, `debug/${string}` | `session/${'search' | 'cache' | 'context'}`>;

export function insightHandlers(workspace: Workspace): Handlers<InsightMethod> {
  const { home } = workspace;
  return {
    'session/search': (params) => search(home, params),
    'file/complete': async ({ sessionId, query }, { env = {}, signal }) => ({
      paths: await completePath(query, home.index.head(sessionId).state.cwd, { env, signal }),
    }),
    'session/cache': ({ sessionId }) => ledgerOf(home, sessionId),
    'debug/request': (params) => rebuildRequest(home, params),

    'session/context'({ sessionId }, { env = {} }) {
      const { host, session, jobs, requests, environment } = workspace.agent(sessionId);
      return windowOf({ host, session, jobs, requests, env: environment ?? env });
    },

    'debug/log'({ sessionId, afterSeq = 0, limit = 100 }) {
      const last = home.index.head(sessionId).seq;
      const rows = home.log.page(sessionId, afterSeq, limit, PAGE_BYTES);
      const events = rows.map(({ data, ...row }) => {
        try {
          return { ...row, data: JSON.parse(data) };
        } catch {
          return { ...row, data };
        }
      });
      return { events, more: (rows.at(-1)?.seq ?? last) < last };
    },
  };
}
