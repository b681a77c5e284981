// Gives the agent a task, prints each call that it makes, and then its answer: node ask.ts "Fix the failing test"
import { connect } from 'tether-agent';

const client = await connect();
const { sessionId } = await client.request('session/create', {});
const { inputId } = await client.request('session/prompt', { sessionId, text: process.argv[2] ?? '' });

for await (const { items = [], state } of client.events(sessionId)) {
  for (const item of items) {
    if (item.kind === 'tool' && item.status === 'completed') console.error(item.title);
    if (item.kind === 'approval' && item.status === 'pending')
      await client.request('session/approve', { sessionId, approvalId: item.id, decision: 'deny' });
  }
  if (state?.outcome) break;
}

const { outcome, text, reason } = await client.request('session/wait', { sessionId, inputId });
client.close();
if (outcome !== 'completed') throw new Error(reason ?? outcome);
console.log(text);
