import { chmodSync, copyFileSync, cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');

const DAEMON = 'packages/daemon/src';

/**
 * Each entry is a bundle of its own, so that a process loads only what it uses.
 * @type {Record<string, string>}
 */
const entryPoints = {
  tether: 'packages/cli-client/src/start.ts',
  cli: 'packages/cli-client/src/main.ts',
  ui: 'packages/cli-client/src/tui/ui.ts',
  acp: 'packages/cli-client/src/acp/acp.ts',
  gateway: 'packages/cli-client/src/gateway/gateway.ts',
  client: 'packages/protocol/src/public.ts',
  daemon: 'packages/daemon/src/host/start.ts',
  server: 'packages/daemon/src/host/main.ts',
};

// A daemon file that is named `*.lazy.ts` is loaded on first use, one named `*.worker.ts` runs in a thread, and one named
// `*.process.ts` is a program of its own.
for (const file of readdirSync(join(root, DAEMON), { recursive: true, encoding: 'utf8' }))
  if (/\.(lazy|worker|process)\.ts$/.test(file)) entryPoints[basename(file, '.ts')] = join(DAEMON, file);

/** @type {import('esbuild').Plugin} */
const lazyEntries = {
  name: 'lazy-entries',
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, path }) => {
      const name = basename(path, '.ts');
      return kind === 'dynamic-import' && name in entryPoints ? { path: `./${name}.cjs`, external: true } : undefined;
    });
    // blessed asks for all of its widgets on a path that the UI never takes.
    bundler.onResolve({ filter: /^\.\.\/$/ }, ({ importer }) =>
      importer.includes('/blessed/') ? { path: 'blessed', external: true } : undefined,
    );
  },
};

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints,
  write: false,
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  // Node starts CommonJS sooner than a module.
  format: 'cjs',
  // So that lazy bundles come through `require`, and so from the cache of compiled code.
  supported: { 'dynamic-import': false },
  define: { 'import.meta.dirname': '__dirname' },
  // These hold native code. The last two are optional helpers of ws.
  external: ['@vscode/ripgrep', 'bufferutil', 'utf-8-validate'],
  // Its default entry hides its imports from a bundler.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  plugins: [lazyEntries],
  minifyWhitespace: true,
  lineLimit: 200,
  logLevel: 'warning',
});

// V8 keeps a source at two bytes a character if one is past Latin-1. esbuild escapes those in strings, but not in patterns.
mkdirSync(join(root, 'dist'), { recursive: true });
for (const { path, text } of outputFiles)
  writeFileSync(
    path,
    text.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );

await build({
  absWorkingDir: root,
  entryPoints: { app: 'packages/web-client/src/main.tsx', style: 'packages/web-client/src/styles/index.css' },
  outdir: 'dist/web',
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome120', 'firefox121', 'safari17'],
  logLevel: 'warning',
});
cpSync(join(root, 'packages/web-client/public'), join(root, 'dist/web'), { recursive: true });
chmodSync(join(root, 'dist/tether.cjs'), 0o755);
copyFileSync(join(root, 'node_modules/blessed/usr/xterm-256color'), join(root, 'dist/xterm-256color'));
copyFileSync(join(root, 'node_modules/quickjs-wasi/quickjs.wasm'), join(root, 'dist/quickjs.wasm'));
cpSync(join(root, 'examples/workflows'), join(root, 'dist/workflows'), { recursive: true });
