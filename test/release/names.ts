import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ERRORS } from '@tether/protocol';
import { ROOT } from '../support/world.ts';

/** Every public name that no schema holds: commands, flags, slash commands, exports, errors and Lua functions. */
export async function publicNames(w) {
  const complete = async (...words) =>
    (await w.tether('__complete', '--', ...words)).stdout.split('\n').filter(Boolean);
  async function commands(path) {
    const [flags, inner] = await Promise.all([complete(...path, '-'), complete(...path, '')]);
    const names = flags.map((flag) => ['tether', ...path, flag].join(' '));
    for (const name of inner) names.push(...(name === 'help' ? [] : await commands([...path, name])));
    return names;
  }
  const slash = await (await w.client()).request('command/list', {});
  const lua = readFileSync(join(ROOT, 'packages/nvim-client/lua/tether/init.lua'), 'utf8');
  return [
    ...(await commands([])),
    ...slash.commands.map(({ name }) => `/${name}`),
    ...Object.keys(createRequire(join(ROOT, 'package.json'))('tether-agent')).map((name) => `export ${name}`),
    ...Object.entries(ERRORS).map(([name, [number]]) => `error ${name} ${number}`),
    ...[...lua.matchAll(/^(?:function )?M\.(\w+)/gm)].map(([, name]) => `lua ${name}`),
  ];
}
