import { SessionFeed } from '@tether/protocol';
import { expect, test } from 'vitest';
import { plain } from './text.ts';
import { Transcript } from './transcript.ts';

test('a turn that starts before the loaded items has its closing line', () => {
  const turn = { id: 'turn-1', order: 1, turn: 1, kind: 'turn', status: 'cancelled', startedAt: 0, endedAt: 5000 };
  const reply = { id: 'reply', order: 90, turn: 1, kind: 'assistant', status: 'completed', text: 'Hello.' };
  const rowsOf = (page) => new Transcript(new SessionFeed(undefined, 's', page)).window(80, 24).map(plain);
  const whole = rowsOf({ items: [turn, reply] });
  expect(whole).not.toEqual(rowsOf({ items: [reply] }));
  expect(rowsOf({ items: [reply], before: 90, enclosingTurn: turn })).toEqual(whole);
});
