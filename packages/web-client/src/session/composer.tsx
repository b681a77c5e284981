// The input box: text with completion, images, and the buttons that send and cancel.

import type { SessionFeed } from '@tether/protocol/common';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useAction } from '../hooks.ts';
import { Icon } from '../ui/icon.tsx';
import { Problem } from '../ui/page.tsx';
import { imageFrom, sourceOf } from './images.ts';
import type { Outgoing } from './outbox.ts';
import { type Suggestion, useSuggestions, wordBefore } from './use-suggestions.ts';

/** Safari ends a composition before it reports the Enter that confirmed it. Only this key code then tells of it. */
const INPUT_METHOD_KEY = 229;

export type Draft = Pick<Outgoing, 'text' | 'images'>;

interface Props {
  feed: SessionFeed;
  draft: Draft;
  onChange(change: (draft: Draft) => Draft): void;
  onSend(delivery: Outgoing['delivery']): void;
}

export function Composer({ feed, draft: { text, images }, onChange, onSend }: Props): VNode {
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const [cursor, setCursor] = useState(0);
  const [selected, setSelected] = useState(0);
  const action = useAction();
  const word = wordBefore(text.slice(0, cursor));
  const suggestions = useSuggestions(feed, word);
  const { status } = feed.view.state;
  const isBusy = status === 'running' || status === 'waiting';

  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = 'auto';
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  const onInput = (): void => {
    onChange((draft) => ({ ...draft, text: box.current?.value ?? '' }));
    setCursor(box.current?.selectionStart ?? 0);
    setSelected(0);
  };
  const complete = (suggestion: Suggestion): void => {
    box.current?.setRangeText(`${suggestion.text} `, cursor - (word?.length ?? 0), cursor, 'end');
    box.current?.focus();
    onInput();
  };
  const send = (delivery: Outgoing['delivery'] = isBusy ? 'steer' : 'prompt'): void => {
    if (text.trim()) onSend(delivery);
  };
  const addImages = (files: FileList | null | undefined): void => {
    const added = [...(files ?? [])];
    if (added.length === 0) return;
    action.run(async () => {
      const read = await Promise.all(added.map(imageFrom));
      onChange((draft) => ({ ...draft, images: [...draft.images, ...read] }));
    });
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    const { key, keyCode, shiftKey, isComposing } = event;
    const chosen = suggestions[selected];
    const step = ({ ArrowDown: 1, ArrowUp: -1 } as Record<string, number>)[key];
    // On a touch screen Enter makes a new line, and the button sends.
    const sends = key === 'Enter' && !shiftKey && !matchMedia('(pointer: coarse)').matches;
    if (isComposing || keyCode === INPUT_METHOD_KEY) return;
    if (chosen && step) setSelected((selected + step + suggestions.length) % suggestions.length);
    else if (chosen && key === 'Escape') setCursor(0);
    else if (chosen && (key === 'Tab' || (sends && chosen.text !== word))) complete(chosen);
    else if (sends) send();
    else return;
    event.preventDefault();
  };

  return (
    <div class="composer">
      {suggestions.length > 0 && (
        <ul class="suggestions" aria-label="Suggestions">
          {suggestions.map((each, index) => (
            <li key={each.text}>
              <button
                type="button"
                class="quiet"
                tabIndex={-1}
                aria-current={index === selected}
                onClick={() => complete(each)}
              >
                <code>{each.text}</code> <small>{each.detail}</small>
              </button>
            </li>
          ))}
        </ul>
      )}
      <span class="unseen" role="status">
        {suggestions[selected] && `${suggestions[selected].text}. Tab completes it.`}
      </span>
      <Problem text={action.problem} />
      {images.length > 0 && (
        <div class="thumbnails">
          {images.map((image, index) => (
            <button
              key={index}
              type="button"
              aria-label={`Remove ${image.name}`}
              onClick={() => onChange((draft) => ({ ...draft, images: draft.images.toSpliced(index, 1) }))}
            >
              <img src={sourceOf(image)} alt="" />
              <Icon name="close" />
            </button>
          ))}
        </div>
      )}
      <div class="entry">
        <button type="button" class="quiet" aria-label="Add an image" onClick={() => picker.current?.click()}>
          <Icon name="image" />
        </button>
        <input
          ref={picker}
          type="file"
          accept="image/*"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            addImages(currentTarget.files);
            currentTarget.value = '';
          }}
        />
        <textarea
          ref={box}
          rows={1}
          value={text}
          aria-label="Message"
          placeholder={isBusy ? 'Steer the agent' : 'Message, / or @file'}
          onInput={onInput}
          onKeyDown={onKeyDown}
          onPaste={({ clipboardData }) => addImages(clipboardData?.files)}
        />
        {isBusy && text.trim() && (
          <button type="button" class="quiet" title="Send it after this turn" onClick={() => send('prompt')}>
            Queue
          </button>
        )}
        {isBusy && !text.trim() ? (
          <button
            key="stop"
            type="button"
            aria-label="Stop"
            onClick={() => action.run(() => feed.request('session/cancel', {}))}
          >
            <Icon name="stop" />
          </button>
        ) : (
          <button
            key="send"
            type="button"
            class="primary"
            aria-label={isBusy ? 'Steer' : 'Send'}
            disabled={!text.trim()}
            onClick={() => send()}
          >
            <Icon name="send" />
          </button>
        )}
      </div>
    </div>
  );
}
