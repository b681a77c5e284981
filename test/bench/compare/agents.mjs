// One adapter for each agent:
//   version()               what was measured
//   setup(run)              writes config under run.home, returns extra environment
//   start / resume(prompt, run)  headless command lines; plan = resume in plan mode
//   stop()                  for agents that leave a daemon behind
//   serve()                 for agents whose server is started by hand, on SERVER_PORT
//   tools                   read / bash / edit -> [tool name, arguments]
// `run` is { home, workspace, url, sandbox }. With sandbox false every agent runs commands
// directly, like for like; with true, those marked `sandboxed` use their default OS sandbox.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PEERS_DIR } from './peers.mjs';

export const SERVER_PORT = 4096; // always free: each run has its own network namespace
const CONTEXT = 1_000_000;
const KEY = 'mock-key';
const PLATFORM = `${process.platform}-${process.arch}`;

const TETHER = join(import.meta.dirname, '../../../dist/tether.cjs');
const peer = (name, ...path) => join(PEERS_DIR, name, 'node_modules', ...path);
const peerNode = () => process.env.PEER_NODE_BIN ?? process.execPath;
const versionOf = (name, pkg) => () => JSON.parse(readFileSync(peer(name, pkg, 'package.json'))).version;
const mode = (run) => (run.sandbox ? 'workspace-write' : 'danger-full-access');

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content, null, 2));
}

const snakeCaseTools = {
  read: (file_path) => ['read', { file_path }],
  bash: (command) => ['bash', { command, description: 'Run a command' }],
  edit: (file_path, old_string, new_string) => ['edit', { file_path, old_string, new_string }],
};

function tetherAt(binary) {
  const command = (run) => [
    binary,
    'run',
    '--auto-approve',
    'all',
    '--sandbox',
    run.sandbox ? 'workspace-write' : 'off',
  ];
  return {
    version: () => execFileSync(binary, ['--version'], { encoding: 'utf8' }).trim(),
    sandboxed: true,
    setup: (run) => ({
      TETHER_BASE_URL: run.url,
      TETHER_MODEL: 'mock',
      TETHER_API_KEY: KEY,
      TETHER_CONTEXT_WINDOW: `${CONTEXT}`,
      TETHER_HOME: join(run.home, '.tether'),
      TETHER_NODE_OPTIONS: process.env.TETHER_NODE_OPTIONS,
    }),
    start: (prompt, run) => [...command(run), prompt],
    resume: (prompt, run) => [...command(run), '--continue', '--no-plan', prompt],
    plan: (prompt, run) => [...command(run), '--continue', '--plan', prompt],
    stop: () => [binary, 'daemon', 'stop'],
    tools: snakeCaseTools,
  };
}

const floor = {
  version: () => process.version,
  setup: () => ({}),
  start: (prompt, run) => [process.execPath, join(import.meta.dirname, 'floor.mjs'), run.url, prompt],
  tools: snakeCaseTools,
};

// Native binaries are launched directly, without the Node launcher npm puts in front.
const reasonixRun = (run) => [
  peer('reasonix', `@reasonix/cli-${PLATFORM}`, 'bin/reasonix'),
  'run',
  '--permission-mode',
  mode(run),
];
const reasonix = {
  version: versionOf('reasonix', 'reasonix'),
  sandboxed: true,
  setup(run) {
    write(join(run.home, '.reasonix/.env'), `MOCK_API_KEY=${KEY}\n`);
    write(
      join(run.home, '.reasonix/config.toml'),
      `config_version = 10
default_model = "mock"
[telemetry]
cli_metrics = "off"
[desktop]
check_updates = false
telemetry = false
metrics = false
[[providers]]
name = "mock"
kind = "openai"
base_url = "${run.url}"
model = "mock"
api_key_env = "MOCK_API_KEY"
context_window = ${CONTEXT}
`,
    );
    return { REASONIX_TELEMETRY: '0' };
  },
  start: (prompt, run) => [...reasonixRun(run), prompt],
  resume: (prompt, run) => [...reasonixRun(run), '--continue', prompt],
  tools: {
    read: (path) => ['read_file', { path }],
    bash: (command) => ['bash', { command }],
    edit: (path, old_string, new_string) => ['edit_file', { path, old_string, new_string }],
  },
};

const dshRun = () => [peerNode(), peer('dsh', '@deepseek-ai/dsh/lib/bin.js'), '--profile', 'headless'];
const dsh = {
  version: versionOf('dsh', '@deepseek-ai/dsh'),
  sandboxed: true,
  setup(run) {
    const DSH_HOME = join(run.home, '.dsh');
    write(join(DSH_HOME, 'cordis.patch.yml'), '- id: session-title-llm\n  disabled: true\n');
    for (const how of ['resume', 'plan']) {
      const plugin = {
        id: 'bench-resume',
        name: new URL('dsh-resume.mjs', import.meta.url).href,
        config: { plan: how === 'plan' },
      };
      write(join(run.home, `${how}.yml`), [{ insert: [plugin] }]);
    }
    return {
      DSH_HOME,
      DEEPSEEK_BASE_URL: run.url,
      DEEPSEEK_API_KEY: KEY,
      DSH_TELEMETRY_MODE: 'DISABLED',
      DSH_TELEMETRY_DISABLED: '1',
      DSH_PERMISSION_MODE: mode(run),
    };
  },
  start: (prompt) => [...dshRun(), prompt],
  resume: (prompt, run) => [...dshRun(), '--patch', join(run.home, 'resume.yml'), prompt],
  plan: (prompt, run) => [...dshRun(), '--patch', join(run.home, 'plan.yml'), prompt],
  tools: snakeCaseTools,
};

const opencodeBin = () => peer('opencode', `opencode-${PLATFORM}`, 'bin/opencode');
const opencode = {
  version: versionOf('opencode', 'opencode-ai'),
  setup(run) {
    write(join(run.home, '.config/opencode/opencode.json'), {
      model: 'mock/mock',
      enabled_providers: ['mock'],
      autoupdate: false,
      share: 'disabled',
      agent: { title: { disable: true } },
      provider: {
        mock: {
          npm: '@ai-sdk/openai-compatible',
          options: { baseURL: run.url, apiKey: KEY },
          models: { mock: { tool_call: true, limit: { context: CONTEXT, output: 32_000 } } },
        },
      },
    });
    return { OPENCODE_DISABLE_AUTOUPDATE: '1', OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_LSP_DOWNLOAD: '1' };
  },
  start: (prompt) => [opencodeBin(), 'run', '--auto', prompt],
  resume: (prompt) => [opencodeBin(), 'run', '--auto', '--continue', prompt],
  plan: (prompt) => [opencodeBin(), 'run', '--auto', '--continue', '--agent', 'plan', prompt],
  tools: {
    read: (filePath) => ['read', { filePath }],
    bash: snakeCaseTools.bash,
    edit: (filePath, oldString, newString) => ['edit', { filePath, oldString, newString }],
  },
};

const piRun = () => [
  peerNode(),
  peer('pi', '@earendil-works/pi-coding-agent/dist/bundle/cli.js'),
  '--model',
  'mock/mock',
  '--print',
];
const pi = {
  version: versionOf('pi', '@earendil-works/pi-coding-agent'),
  setup(run) {
    write(join(run.home, '.pi/agent/models.json'), {
      providers: {
        mock: {
          baseUrl: run.url,
          api: 'openai-completions',
          apiKey: KEY,
          models: [{ id: 'mock', contextWindow: CONTEXT }],
        },
      },
    });
    return { PI_OFFLINE: '1', PI_SKIP_VERSION_CHECK: '1' };
  },
  start: (prompt) => [...piRun(), prompt],
  resume: (prompt) => [...piRun(), '--continue', prompt],
  tools: {
    read: (path) => ['read', { path }],
    bash: (command) => ['bash', { command }],
    edit: (path, oldText, newText) => ['edit', { path, edits: [{ oldText, newText }] }],
  },
};

const codexTarget = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-unknown-linux-musl`;
const codexBin = () => peer('codex', `@openai/codex-${PLATFORM}`, 'vendor', codexTarget, 'bin/codex');
const codexShell = (cmd) => ['exec_command', { cmd, yield_time_ms: 30_000 }];
const codex = {
  version: versionOf('codex', '@openai/codex'),
  sandboxed: true,
  setup(run) {
    write(
      join(run.home, '.codex/config.toml'),
      `model = "mock"
model_provider = "mock"
model_context_window = ${CONTEXT}
approval_policy = "never"
sandbox_mode = "${mode(run)}"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[features]
daemon_updates = false
in_app_updates = false
plugins = false
remote_plugin = false
[model_providers.mock]
name = "mock"
base_url = "${run.url}"
wire_api = "responses"
env_key = "MOCK_API_KEY"
`,
    );
    return { MOCK_API_KEY: KEY };
  },
  start: (prompt) => [codexBin(), 'exec', prompt],
  resume: (prompt) => [codexBin(), 'exec', 'resume', '--last', prompt],
  // Codex has no read tool, and takes patches through its shell tool.
  tools: {
    read: (path) => codexShell(`cat ${path}`),
    bash: codexShell,
    edit: (path, from, to) =>
      codexShell(
        `apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: ${path}\n@@\n-${from}\n+${to}\n*** End Patch\nEOF`,
      ),
  },
};

// Client-and-server modes, the nearest thing among the peers to a daemon.
const opencodeAttach = () => [opencodeBin(), 'run', '--auto', '--attach', `http://127.0.0.1:${SERVER_PORT}`];
const opencodeServe = {
  ...opencode,
  serve: () => [opencodeBin(), 'serve', '--hostname', '127.0.0.1', '--port', `${SERVER_PORT}`],
  start: (prompt) => [...opencodeAttach(), prompt],
  resume: (prompt) => [...opencodeAttach(), '--continue', prompt],
  plan: undefined,
};
const codexUrl = `ws://127.0.0.1:${SERVER_PORT}`;
const codexServe = {
  ...codex,
  serve: () => [codexBin(), 'app-server', '--listen', codexUrl],
  start: (prompt) => [codexBin(), 'exec', '--remote', codexUrl, prompt],
  resume: undefined, // It has no --last for a server.
};

export const agents = {
  tether: tetherAt(TETHER),
  'tether-other': tetherAt(process.env.OTHER_TETHER ?? 'tether'),
  floor,
  reasonix,
  dsh,
  opencode,
  pi,
  codex,
  'opencode-serve': opencodeServe,
  'codex-serve': codexServe,
};
