// The least that an agent on Node can do in a step and still survive a crash as Tether does. It has no checks, no
// permissions, no checkpoints and no client, so its times are a floor for Tether's.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, fsyncSync, openSync, readFileSync, renameSync, writeFileSync, writeSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

const [url, prompt] = process.argv.slice(2);
const agent = new Agent({ keepAlive: true });
const log = openSync(join(process.env.HOME, 'floor.log'), 'a');
const folder = openSync('.', 'r');

const tools = {
  read: ({ file_path }) => readFileSync(file_path, 'utf8'),
  edit({ file_path, old_string, new_string }) {
    fsyncSync(log);
    writeFileSync('.copy', readFileSync(file_path, 'utf8').replace(old_string, new_string), { flush: true });
    renameSync('.copy', file_path);
    fsyncSync(folder);
    return 'Edited.';
  },
  async bash({ command }) {
    fsyncSync(log);
    const path = join(process.env.HOME, 'floor.out');
    const output = openSync(path, 'w');
    const child = spawn('/bin/bash', ['-c', command], { detached: true, stdio: ['ignore', output, output] });
    closeSync(output);
    await once(child, 'exit');
    return readFileSync(path, 'utf8');
  },
};

const body = Buffer.allocUnsafe(8e6);
let length = body.write('{"tools":[{}],"messages":[{"role":"system","content":""}');

function add(message) {
  const json = JSON.stringify(message);
  writeSync(log, json);
  length += body.write(`,${json}`, length);
}

add({ role: 'user', content: prompt });
for (;;) {
  const sent = request(`${url}/chat/completions`, { agent, method: 'POST' });
  const [response] = await once(sent.end(body.subarray(0, length + body.write(']}', length))), 'response');
  const reply = JSON.parse(/^data: (.*)/.exec(await text(response))[1]).choices[0].delta;
  add(reply);
  if (!reply.tool_calls) break;
  for (const { id, function: call } of reply.tool_calls)
    add({ role: 'tool', tool_call_id: id, content: await tools[call.name](JSON.parse(call.arguments)) });
}
agent.destroy();
