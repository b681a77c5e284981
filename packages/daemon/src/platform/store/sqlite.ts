// Chooses between the two releases of better-sqlite3. Release 13 brings its binaries with it, but crashes on Node 20.
// Release 12 has to fetch or compile its binary in an install script.

import { createRequire } from 'node:module';
import { join } from 'node:path';
import { messageOf, TetherError } from '@tether/protocol';
import type Sqlite from 'better-sqlite3';

export type { Sqlite };

const IS_NODE_20 = Number.parseInt(process.versions.node, 10) < 22;
const PACKAGES = IS_NODE_20 ? ['better-sqlite3'] : ['better-sqlite3-13', 'better-sqlite3'];
const ADVICE = IS_NODE_20
  ? 'Install Tether again with this Node and --allow-scripts=better-sqlite3, which may need Python, make and a C++ compiler, or with Node 22 or later, which needs none.'
  : 'Install Tether again with this Node, and without --omit=optional.';

function load(): typeof Sqlite {
  const requirePackage = createRequire(join(import.meta.dirname, 'sqlite.cjs'));
  const failures: string[] = [];
  for (const name of PACKAGES) {
    try {
      const Database: typeof Sqlite = requirePackage(name);
      // The binary is loaded only when a database is opened.
      new Database(':memory:').close();
      return Database;
    } catch (error) {
      failures.push(`${name}: ${messageOf(error).split(/\n(?:Require stack| → )/)[0]}`);
    }
  }
  const summary = `SQLite could not be loaded on Node ${process.versions.node}. ${ADVICE} In a clone, run \`npm run build\`.`;
  throw new TetherError('DAEMON_UNAVAILABLE', [summary, ...failures].join('\n'));
}

/** Opens a file, `:memory:` or a copy of a database's bytes. If no SQLite can be loaded, the error says what to do. */
export function openSqlite(source: string | Buffer, options?: Sqlite.Options): Sqlite.Database {
  const Database = load();
  return new Database(source, options);
}
