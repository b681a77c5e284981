// One throwaway world: a home, a git workspace, a mock and the agent's processes.
// compare.mjs runs this in fresh network and PID namespaces, so every process
// in sight, other than init and the rig, is the agent's: daemons and orphans too.
import { execFileSync, spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SERVER_PORT } from './agents.mjs';
import { startMockModel } from './mock-model.mjs';

const TICK_MS = 10; // USER_HZ
const FORKED_NOT_EXECED = 0x40;
const PAGE = Number(execFileSync('getconf', ['PAGESIZE']));

function readProcess(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const close = stat.lastIndexOf(')');
    const f = stat.slice(close + 2).split(' ');
    return {
      pid,
      name: stat.slice(stat.indexOf('(') + 1, close),
      dead: f[0] === 'Z',
      parent: +f[1],
      cpu: (+f[11] + +f[12]) * TICK_MS,
      reapedCpu: (+f[13] + +f[14]) * TICK_MS,
      rss: f[6] & FORKED_NOT_EXECED ? 0 : f[21] * PAGE, // a fresh fork would count its parent twice
    };
  } catch {
    return null; // exited while we looked
  }
}
const everyProcess = () => readdirSync('/proc').map(Number).filter(Boolean).map(readProcess).filter(Boolean);
const isAgent = (p) => p.pid !== 1 && p.pid !== process.pid;
export const agentProcesses = () => everyProcess().filter((p) => isAgent(p) && !p.dead);
const agentCpu = () => everyProcess().reduce((sum, p) => sum + p.reapedCpu + (isAgent(p) ? p.cpu : 0), 0);

const portHex = SERVER_PORT.toString(16).toUpperCase();
const listening = () => readFileSync('/proc/net/tcp', 'latin1').includes(`:${portHex} 00000000:0000 0A`);

export function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

/** Polls until `test` is truthy and returns that value, or undefined after `ms`. */
export async function until(test, ms) {
  for (const end = performance.now() + ms; performance.now() < end; await sleep(20)) {
    const value = test();
    if (value) return value;
  }
}

/** A 4096-byte file, different for each n, with a unique first line and seeded random words. */
function fixture(n) {
  let seed = n * 7919;
  const word = () => {
    seed = (seed * 48271) % 2147483647;
    return seed.toString(36);
  };
  let text = `token_${n}_old\n`;
  while (text.length < 4096) text += `const ${word()} = compute(${word()}, ${word()}); // ${word()} ${word()}\n`;
  return `${text.slice(0, 4095)}\n`;
}

export async function createRig(agent, root, { sandbox = false } = {}) {
  if (process.ppid !== 1 || Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('not inside fresh PID and network namespaces: start this through compare.mjs');
  }
  const [home, workspace, tmp] = ['home', 'workspace', 'tmp'].map((name) => join(root, name));
  for (const dir of [home, workspace, tmp]) mkdirSync(dir, { recursive: true });
  const file = (n) => join(workspace, `file${n}.txt`);
  for (let n = 1; n <= 200; n++) writeFileSync(file(n), fixture(n));

  let peakRss = 0;
  const sample = () => {
    peakRss = Math.max(
      peakRss,
      agentProcesses().reduce((sum, p) => sum + p.rss, 0),
    );
  };
  const mock = await startMockModel({ tools: agent.tools, onRequest: sample });
  const run = { home, workspace, url: mock.url, sandbox };
  // Built from nothing, so no key or proxy of the caller's reaches an agent.
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    PWD: workspace,
    TMPDIR: tmp,
    XDG_CONFIG_HOME: join(home, '.config'),
    XDG_DATA_HOME: join(home, '.local/share'),
    XDG_STATE_HOME: join(home, '.local/state'),
    XDG_CACHE_HOME: join(home, '.cache'),
    LANG: 'C.UTF-8',
    DO_NOT_TRACK: '1',
    ...agent.setup(run),
  };
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=bench', '-c', 'user.email=bench@example.invalid', ...args], {
      cwd: workspace,
      env,
      stdio: 'ignore',
    });
  git('init');
  git('add', '.');
  git('commit', '-m', 'fixture');

  let server;
  function launch([command, ...args]) {
    const log = openSync(join(root, 'output.log'), 'a');
    const child = spawn(command, args, { cwd: workspace, env, detached: true, stdio: ['ignore', log, log] });
    closeSync(log);
    const exited = new Promise((resolve) =>
      child.on('exit', (code, sig) => resolve(code ?? sig)).on('error', (e) => resolve(e.code)),
    );
    return { pid: child.pid, exited };
  }

  /** Starts a turn without waiting for it. `how` is 'start', 'resume' or 'plan'. */
  async function begin(how, prompt, steps) {
    mock.play(steps);
    if (agent.serve && !listening()) {
      server = launch(agent.serve());
      if (!(await until(listening, 60_000))) throw new Error('the server never listened');
    }
    return launch(agent[how](prompt, run));
  }

  /** Runs a turn to its end and measures it; throws unless the whole script was played. */
  async function turn(how, prompt, steps) {
    peakRss = 0;
    const cpuBefore = agentCpu();
    const sampler = setInterval(sample, 25);
    const launched = performance.now();
    const child = await begin(how, prompt, steps);
    const limit = setTimeout(() => signal(child.pid, 'SIGKILL'), Number(process.env.BENCH_TIMEOUT_S ?? 300) * 1000);
    const status = await child.exited;
    const wallMs = performance.now() - launched;
    clearTimeout(limit);
    clearInterval(sampler);
    const { requests } = mock;
    if (process.env.BENCH_KEEP && requests.length)
      writeFileSync(join(root, `last-request-${how}.json`), requests.at(-1).raw);
    if (status !== 0 || requests.length < steps.length) {
      const output = readFileSync(join(root, 'output.log'), 'utf8').slice(-600);
      throw new Error(`${how}: exit ${status} after ${requests.length}/${steps.length} requests: ${output}`);
    }
    return { requests, wallMs, firstRequestMs: requests[0].arrived - launched, cpuMs: agentCpu() - cpuBefore, peakRss };
  }

  async function stop() {
    if (agent.stop) await launch(agent.stop()).exited;
    else if (server) signal(-server.pid, 'SIGTERM');
    else return;
    server = undefined;
    await until(() => agentProcesses().length === 0 && !listening(), 10_000);
  }

  /** Size of every file the agent could have written, by path. */
  function files(dirs = [home, workspace, tmp], sizes = new Map()) {
    for (const dir of dirs) {
      for (const entry of readdirSync(dir, { withFileTypes: true })) {
        const path = join(dir, entry.name);
        if (entry.isDirectory()) files([path], sizes);
        else if (entry.isFile())
          sizes.set(path.slice(root.length + 1), statSync(path, { throwIfNoEntry: false })?.size ?? 0);
      }
    }
    return sizes;
  }

  return {
    agent,
    daemon: Boolean(agent.stop ?? agent.serve),
    mock,
    root,
    env,
    workspace,
    file,
    begin,
    turn,
    stop,
    files,
  };
}
