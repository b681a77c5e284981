// The rules by which real services refuse a request.

function strings(value) {
  if (typeof value === 'string') return [value];
  return value && typeof value === 'object' ? Object.values(value).flatMap(strings) : [];
}

function parseObject(text) {
  try {
    const value = JSON.parse(text);
    return value && typeof value === 'object' && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** What is wrong with a request, if anything. */
export function violationIn(body) {
  if (!body.model || !Array.isArray(body.messages)) return 'model and messages are required';
  if (!strings(body).every((text) => text.isWellFormed())) return 'a string holds a lone surrogate';
  const ids = new Set();
  let owed = [];
  for (const [index, message] of body.messages.entries()) {
    const at = `messages[${index}]`;
    if (typeof message.content !== 'string' && !Array.isArray(message.content))
      return `${at}: content is null or missing`;
    if (message.role === 'tool') {
      if (owed.shift() !== message.tool_call_id) return `${at}: the result answers no call in its place`;
      continue;
    }
    if (owed.length > 0) return `${at}: call ${owed[0]} has no result`;
    if (message.role !== 'assistant') continue;
    const calls = message.tool_calls ?? [];
    if (!message.content && calls.length === 0) return `${at}: the assistant message is empty`;
    if (/^deepseek/.test(body.model) && typeof message.reasoning_content !== 'string')
      return `${at}: reasoning_content is missing`;
    for (const call of calls) {
      if (!call.id || ids.has(call.id)) return `${at}: a call's id is missing or repeated`;
      ids.add(call.id);
      const args = parseObject(call.function.arguments);
      if (!args) return `${at}: arguments are not a JSON object`;
      if (!strings(args).every((text) => text.isWellFormed())) return `${at}: arguments hold a lone surrogate`;
    }
    owed = calls.map((call) => call.id);
  }
  if (owed.length > 0) return `call ${owed[0]} has no result`;
  if (body.messages.at(-1).role === 'assistant') return 'the last message is the assistant’s';
  return undefined;
}

/** The input of a Responses request, as the messages that the same rules apply to. */
export function messagesOf(input) {
  const messages = [];
  for (const item of input) {
    if (item.type === 'function_call_output')
      messages.push({ role: 'tool', tool_call_id: item.call_id, content: item.output });
    else if (item.role && item.role !== 'assistant') messages.push(item);
    else {
      if (messages.at(-1).role !== 'assistant') messages.push({ role: 'assistant', content: '', tool_calls: [] });
      if (item.type === 'function_call') messages.at(-1).tool_calls.push({ id: item.call_id, function: item });
      if (item.type === 'message') messages.at(-1).content += item.content[0].text;
    }
  }
  return messages;
}
