// A session's changes, by file and hunk, with the way to comment, drop, rewind and land.

import { describeLeftOut, type SessionFeed } from '@tether/protocol/common';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useAction, useLoaded, useStored } from '../hooks.ts';
import { useClient } from '../link/use-client.ts';
import { navigate, sessionPath, setQuery, useRoute } from '../router.tsx';
import { useFeed } from '../session/use-feed.ts';
import { Body, Empty, LinkBanner, Loading, Page, Problem } from '../ui/page.tsx';
import { commentsIn, FileView, type Marks, marksBeside, UnplacedComments } from './hunks.tsx';
import { LandSheet } from './land.tsx';
import { RewindSheet } from './rewind.tsx';

const NO_MARKS: Marks = { drop: [], comments: {} };
const FILES_OPEN_AT_FIRST = 20;

function Changes({ feed, sessionAt }: { feed: SessionFeed; sessionAt: string }): VNode {
  const { status, worktree, relation, cwd } = feed.view.state;
  const turn = Number(useRoute().query.get('turn')) || undefined;
  const { value: list, problem, reload } = useLoaded(() => feed.request('hunk/list', { turn }), [turn, status]);
  const [marks, setMarks] = useStored(`review ${feed.sessionId}`, NO_MARKS);
  const [sheet, setSheet] = useState<'rewind' | 'land'>();
  const [outcome, setOutcome] = useState<string>();
  const action = useAction();
  const { files = [], root = cwd } = list ?? {};
  const shownIds = files.flatMap(({ hunks }) => hunks.map(({ id }) => id));
  const drop = marks.drop.filter((id) => shownIds.includes(id));
  const comments = commentsIn(files, marks);

  const onClose = (): void => setSheet(undefined);
  const onDone = (text: string): void => {
    setOutcome(text);
    onClose();
    reload();
  };
  const send = async (): Promise<void> => {
    const { dropped, inputId } = await feed.request('hunk/review', { turn, drop, comments }).finally(reload);
    // A comment that was not sent is always kept. The review of one turn also keeps the drops in other turns.
    const left = marksBeside(shownIds, marks);
    setMarks(turn ? left : { ...left, drop: [] });
    if (inputId && comments.length > 0) navigate(sessionAt);
    else setOutcome(`Hunks taken out: ${dropped}. Rewind can bring them back.`);
  };
  return (
    <>
      <Body>
        {outcome && (
          <p class="notice exact" role="status">
            {outcome}
          </p>
        )}
        {turn && (
          <p>
            This is turn {turn} alone.{' '}
            <button type="button" class="quiet" onClick={() => setQuery({ turn: '' })}>
              Show all changes
            </button>
          </p>
        )}
        <Problem text={problem} />
        {!list && !problem && <Loading />}
        {list &&
          (files.length === 0 ? (
            !list.leftOut && <Empty>There are no changes to review.</Empty>
          ) : (
            <small>Choose a line's number to comment on it.</small>
          ))}
        {list && !turn && <UnplacedComments shownIds={shownIds} marks={marks} onChange={setMarks} />}
        {files.map((file, index) => (
          <FileView
            key={file.path}
            file={file}
            root={root}
            startsOpen={index < FILES_OPEN_AT_FIRST}
            marks={marks}
            onChange={setMarks}
          />
        ))}
        {list?.leftOut && <Empty>{describeLeftOut(list)}</Empty>}
        {list?.truncated && (
          <Empty>Later files are left out, because the changes are too large. Review them turn by turn.</Empty>
        )}
      </Body>
      <div class="column foot">
        <Problem text={action.problem} />
        <div class="buttons wide">
          <button type="button" onClick={() => setSheet('rewind')}>
            Rewind
          </button>
          {worktree && relation !== 'child' && (
            <button type="button" onClick={() => setSheet('land')}>
              Land
            </button>
          )}
          <button
            type="button"
            class="primary"
            disabled={action.isBusy || drop.length + comments.length === 0}
            onClick={() => action.run(send)}
          >
            Send review
          </button>
        </div>
      </div>
      {sheet === 'rewind' && <RewindSheet feed={feed} root={root} onDone={onDone} onClose={onClose} />}
      {sheet === 'land' && <LandSheet feed={feed} onDone={onDone} onClose={onClose} />}
    </>
  );
}

export function ReviewView({ workspace, sessionId }: { workspace: string; sessionId: string }): VNode {
  const link = useClient(workspace);
  const { feed, problem } = useFeed(link.client, sessionId);
  const sessionAt = sessionPath(workspace, sessionId);
  return (
    <Page title="Changes" subtitle={feed?.view.state.title} back={sessionAt}>
      <LinkBanner link={link} />
      <Problem text={problem} />
      {feed?.client === link.client ? <Changes feed={feed} sessionAt={sessionAt} /> : !problem && <Loading />}
    </Page>
  );
}
