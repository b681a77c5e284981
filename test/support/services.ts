// How each service streams a reply with reasoning, and what it then demands of later requests.
import { isDeepStrictEqual } from 'node:util';
import { chunk, DONE } from './scripted-model.ts';

const said = (body) => body.messages.filter(({ role }) => role === 'assistant');
const without = (body, ...fields) => JSON.stringify(body).match(new RegExp(`"(${fields.join('|')})":`))?.[0];
const SIGNED = /reasoning_details|extra_content|encrypted_content/.source;
const own = (name, id) => id?.startsWith(name);

function chat(reasoning, { id, text, call }, extra = { index: 0 }) {
  const delta = call ? { tool_calls: [{ id, type: 'function', function: call, ...extra }] } : { content: text };
  const usage = { prompt_tokens: 9000, completion_tokens: 9, prompt_tokens_details: { cached_tokens: 8000 } };
  return [...reasoning, chunk(delta), chunk({}, call ? 'tool_calls' : 'stop'), { choices: [], usage }, DONE];
}

const details = (id) => [{ type: 'reasoning.text', text: 'Thinking.', signature: `signed ${id}`, index: 0 }];
const signature = (id) => ({ google: { thought_signature: `signed ${id}` } });

/** `reply` gives the events of a step, and `refuses` what is wrong with a request. Ids begin with the service's name. */
export const SERVICES = {
  generic: {
    model: 'qwen',
    reply: (step) => chat([chunk({ reasoning: 'Thinking.' })], step),
    refuses: (body) => without(body, SIGNED, 'thinking'),
  },
  ollama: {
    model: 'qwen',
    reply: (step) => chat([chunk({ reasoning: 'Thinking.' })], step),
    refuses: (body) =>
      without(body, SIGNED) || (!/^(none|low|medium|high)$/.test(body.reasoning_effort) && 'the effort'),
  },
  deepseek: {
    model: 'deepseek-flash',
    reply: (step) => chat([': keep-alive\n\n', chunk({ reasoning_content: 'Thinking.' })], step),
    refuses: (body) =>
      without(body, SIGNED, 'tool_choice') ||
      ((body.thinking?.type !== 'enabled' || !/^(low|high|max)$/.test(body.reasoning_effort)) && 'the effort') ||
      (said(body).some((each) => own('deepseek', each.tool_calls?.[0].id) && each.reasoning_content !== 'Thinking.') &&
        'lost reasoning'),
  },
  openrouter: {
    model: 'anthropic/claude',
    reply: (step) =>
      chat(
        [': OPENROUTER PROCESSING\n\n', chunk({ reasoning: 'Thinking.', reasoning_details: details(step.id) })],
        step,
      ),
    refuses: (body) =>
      without(body, 'extra_content', 'encrypted_content', 'reasoning_effort') ||
      (!(body.reasoning?.effort && body.cache_control) && 'no effort or no cache breakpoint') ||
      (said(body).some(({ tool_calls: [{ id = '' } = {}] = [], reasoning_details }) =>
        own('openrouter', id) ? !isDeepStrictEqual(reasoning_details, details(id)) : /[^\w-]/.test(id),
      ) &&
        'changed reasoning_details, or an illegal id'),
  },
  gemini: {
    model: 'gemini-flash',
    reply: (step) => chat([], step, { extra_content: signature(step.id) }),
    refuses: (body) =>
      without(body, 'reasoning_details', 'encrypted_content') ||
      (said(body).some(({ tool_calls: [call] = [] }) =>
        own('gemini', call?.id)
          ? !isDeepStrictEqual(call.extra_content, signature(call.id))
          : call && call.extra_content?.google.thought_signature !== 'skip_thought_signature_validator',
      ) &&
        'a missing thought_signature'),
  },
  openai: {
    model: 'gpt-5.4',
    reply: ({ id, text, call }) => {
      const item = call
        ? { type: 'function_call', id: `fc_${id}`, call_id: id, ...call }
        : { type: 'message', id: `msg_${id}`, role: 'assistant', content: [{ type: 'output_text', text }] };
      const usage = { input_tokens: 9000, output_tokens: 9, input_tokens_details: { cached_tokens: 8000 } };
      return [
        { type: 'response.created' },
        {
          type: 'response.output_item.done',
          output_index: 0,
          item: { type: 'reasoning', id: `rs_${id}`, summary: [], encrypted_content: `signed ${id}` },
        },
        ...(call ? [] : [{ type: 'response.output_text.delta', delta: text }]),
        { type: 'response.output_item.done', output_index: 1, item },
        { type: 'response.completed', response: { usage } },
      ].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    },
    refuses: ({ messages: _, ...body }) =>
      without(body, 'max_tokens', 'stream_options', 'reasoning_content', 'reasoning_details', 'extra_content') ||
      ((body.store !== false || !body.include?.includes('reasoning.encrypted_content')) && 'it is not stateless') ||
      (body.tools.some(({ name, strict }) => !name || strict !== false) && 'a tool') ||
      (body.input.some(({ id, call_id, type }, index) => {
        const key = type === 'function_call' && own('openai', call_id) ? call_id : /^(?:fc|msg)_(.*)/.exec(id)?.[1];
        return call_id?.length > 64 || (key && (!id || body.input[index - 1].encrypted_content !== `signed ${key}`));
      }) &&
        'an item without its reasoning, or a long id'),
  },
};

/** A step of the script, as this service would play it. */
export function served(w, name, step) {
  return (request) => {
    const { reply, refuses } = SERVICES[name];
    const problem = refuses(request.body);
    if (problem) w.model.violations.push(`${name} refuses: ${problem}`);
    const [tool, args] = step.calls?.[0] ?? [];
    const id = `${name}${name === 'generic' ? '.long:'.repeat(12) : '_'}${w.model.requests.length}`;
    return { sse: reply({ id, text: step, call: tool && { name: tool, arguments: JSON.stringify(args) } }) };
  };
}
