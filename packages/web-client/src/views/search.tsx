import { ago } from '@tether/protocol/common';
import type { VNode } from 'preact';
import { useLoaded } from '../hooks.ts';
import { useClient } from '../link/use-client.ts';
import { Link, sessionPath, setQuery } from '../router.tsx';
import { Body, Empty, LinkBanner, Loading, Page, Problem } from '../ui/page.tsx';
import { WorkspaceChoice, type WorkspaceProps } from '../ui/workspace-choice.tsx';

const MAX_HITS = 100;

function Hits({ workspace, words }: { workspace: string; words: string }): VNode {
  const link = useClient(workspace);
  const { value, problem } = useLoaded(
    () => link.client.request('session/search', { query: words, limit: MAX_HITS }),
    [link.client, words],
  );
  return (
    <>
      <LinkBanner link={link} />
      <Problem text={problem} />
      {!value && !problem && <Loading />}
      {value?.hits.length === 0 && <Empty>Nothing was found. A search matches whole words, so try others.</Empty>}
      <ul class="rows">
        {value?.hits.map(({ sessionId, seq, title, text, time }) => (
          <li key={`${sessionId} ${seq}`}>
            <Link to={sessionPath(workspace, sessionId)} class="row">
              <span class="titles">
                <strong>{title ?? sessionId}</strong>
                <span class="excerpt">{text}</span>
              </span>
              <small>{ago(time)}</small>
            </Link>
          </li>
        ))}
      </ul>
      {value?.cursor && (
        <Empty>These are the first {MAX_HITS}, from the newest sessions. Add a word to narrow them.</Empty>
      )}
    </>
  );
}

export function SearchView(props: WorkspaceProps): VNode {
  const words = props.query.get('q') ?? '';
  return (
    <Page title="Search">
      <Body>
        <label>
          Words
          <input type="search" value={words} onInput={({ currentTarget }) => setQuery({ q: currentTarget.value })} />
        </label>
        <WorkspaceChoice {...props}>
          {({ id }) =>
            words.trim() ? (
              <Hits key={id} workspace={id} words={words} />
            ) : (
              <Empty>Type to search prompts, answers and commands.</Empty>
            )
          }
        </WorkspaceChoice>
      </Body>
    </Page>
  );
}
