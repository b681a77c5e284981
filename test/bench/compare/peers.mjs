// Installs the other agents from npm, outside the repository.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const PEERS_DIR = process.env.PEERS_DIR ?? join(homedir(), '.cache/tether-peers');

// This release of dsh starts only with these pinned beside it.
const CORDIS =
  'cordis@4.0.1 cordis-plugin-hmr@1.0.16 cordis-plugin-loader@1.0.2 cordis-plugin-include@1.0.6 cordis-plugin-timer@1.1.3 cordis-plugin-group@1.0.1';
const DSH_PARTS = `invariants scope fs atomic-write shell bash-local sandbox compaction workflow code-runtime timeout
  session-telemetry anonymous-user-id output-retention session-title-llm spill subagent-in-process-driver`;
const DSH = ['dsh', ...DSH_PARTS.split(/\s+/).map((part) => `dsh-${part}`)].map((name) => `${name}@0.1.0-rc.8`);

const PACKAGES = {
  reasonix: ['reasonix@1.38.11'],
  opencode: ['opencode-ai@1.19.5'],
  pi: ['@earendil-works/pi-coding-agent@1.10.0'],
  codex: ['@openai/codex@0.177.3'],
  dsh: [...DSH, ...CORDIS.split(' ')].map((name) => `@deepseek-ai/${name}`),
};

export function install(agent) {
  const name = agent.replace(/-serve$/, '');
  const dir = join(PEERS_DIR, name);
  if (!PACKAGES[name] || existsSync(join(dir, 'node_modules/.package-lock.json'))) return;
  mkdirSync(dir, { recursive: true });
  const args = [
    'install',
    '--prefix',
    dir,
    '--save-exact',
    '--ignore-scripts',
    '--legacy-peer-deps',
    ...PACKAGES[name],
  ];
  execFileSync('npm', args, { stdio: ['ignore', 2, 2] });
}
