import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, type Places, TetherError } from '@tether/protocol';
import { parse } from 'smol-toml';
import { Config } from './schema.ts';

export function loadConfig(places: Places): Config {
  const path = join(places.configDir, 'config.toml');
  try {
    return Config.parse(existsSync(path) ? parse(new TextDecoder().decode(readFileSync(path))) : {});
  } catch (error) {
    throw new TetherError('INVALID_CONFIG', `${path}: ${messageOf(error).split('\n')[0]}`);
  }
}
