import { ago, TetherError } from '@tether/protocol';
import type { Feature } from '../../core/feature.ts';
import { offer, type SlashCommand, usageError } from '../../core/slash-command.ts';
import { oneLine, plural } from '../../platform/text.ts';
import { search, updateIndex } from './search.ts';
import { searchSettings } from './settings.ts';
import { sessionEventRead, sessionSearch } from './tools.ts';

const searchCommand: SlashCommand = {
  name: 'search',
  hint: 'WORDS',
  description: 'Search all sessions of this workspace',
  yieldsToUser: true,
  async run(query, { agent }) {
    if (!query) throw usageError(this);
    const { hits, cursor } = await search(agent.daemon.store, { query: query.slice(0, 4096), limit: 50 });
    const choices = hits.map(({ sessionId, title = '', time, text }) => ({
      label: oneLine(text, 90),
      detail: `${ago(time)} ago · ${sessionId} · ${oneLine(title, 40)}`,
      line: `/resume ${sessionId}`,
    }));
    return offer(
      hits.length === 0 ? 'Nothing was found.' : `${cursor ? 'The first ' : ''}${plural(hits.length, 'hit')}:`,
      choices,
    );
  },
};

/** Full-text search of the stored sessions. */
export default function createSearch(): Feature {
  return {
    name: 'search',
    settings: searchSettings,
    tools: [sessionSearch, sessionEventRead],
    commands: [searchCommand],
    methods: { 'session/search': (params, { daemon }) => search(daemon.store, params) },
    upkeep: {
      async tick({ store, report }, isIdle) {
        await updateIndex(store, isIdle).catch((error) => {
          // A full disk only delays the index.
          if (!(error instanceof TetherError)) report(error);
        });
      },
    },
  };
}
