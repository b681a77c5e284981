import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, isOpen, placesOf, View } from '@tether/protocol';
import Database from 'better-sqlite3';
import { stringify } from 'smol-toml';
import { Handle } from './handle.ts';
import { ScriptedModel } from './scripted-model.ts';

export const ROOT = process.env.TETHER_CHECKOUT ?? join(import.meta.dirname, '../..');
export const BIN = join(ROOT, 'dist/tether.cjs');
export const KEY = 'sk-scripted-0123456789abcdef';

/** For the few things that raise no event, such as a process going away. */
export async function eventually(check, what = String(check)) {
  for (const deadline = performance.now() + 30_000; performance.now() < deadline; await sleep(10)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`Never happened: ${what}`);
}

export function isAlive(pid) {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' })
      .trim()
      .startsWith('Z');
  } catch {
    return false;
  }
}

/** A throwaway home, a workspace and a scripted model, with the built `tether` pointed at them. */
export class World {
  /** Run first when the world closes. */
  closers = [];
  #clients = [];
  #children = [];
  #gates = 0;

  /** `files` fill the workspace, `config` is the user's config.toml, and `env` is added to the clients' environment. */
  static async create({ files = {}, config = {}, env = {}, home = 'home/.tether', bin = BIN, base = tmpdir() } = {}) {
    const world = new World();
    world.bin = bin;
    world.dir = realpathSync(mkdtempSync(join(base, 'tether-test-')));
    world.workspace = join(world.dir, 'project');
    world.model = await ScriptedModel.start();
    world.env = {
      PATH: `${join(world.dir, 'bin')}:${process.env.PATH}`,
      HOME: join(world.dir, 'home'),
      LANG: 'C.UTF-8',
      npm_config_update_notifier: 'false',
      TETHER_HOME: join(world.dir, home),
      TETHER_BASE_URL: world.model.url,
      TETHER_MODEL: 'deepseek-scripted',
      TETHER_API_KEY: KEY,
      ...env,
    };
    for (const dir of [world.workspace, world.env.HOME, world.env.TETHER_HOME]) mkdirSync(dir, { recursive: true });
    world.places = placesOf(world.workspace, world.env);
    world.git('init', '--quiet');
    world.configure(config);
    for (const [name, content] of Object.entries(files)) world.write(name, content);
    return world;
  }

  configure(config) {
    const retry = { first_delay_seconds: 0.005, outage_seconds: 0, ...config.retry };
    writeFileSync(join(this.env.TETHER_HOME, 'config.toml'), stringify({ ...config, retry }));
  }

  path(name) {
    return join(this.workspace, name);
  }

  write(name, content) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
  }

  read(name, encoding = 'utf8') {
    return readFileSync(this.path(name), encoding);
  }

  has(name) {
    return existsSync(this.path(name));
  }

  /** Puts a shell script on the PATH. */
  program(name, script) {
    mkdirSync(join(this.dir, 'bin'), { recursive: true });
    writeFileSync(join(this.dir, 'bin', name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }

  /** The mode and content of everything under these paths of the workspace. */
  fingerprint(...names) {
    const describe = (name) => {
      const stats = lstatSync(this.path(name));
      if (stats.isDirectory())
        return [
          `${name}/`,
          ...readdirSync(this.path(name))
            .sort()
            .flatMap((entry) => describe(join(name, entry))),
        ];
      const content = stats.isSymbolicLink()
        ? readlinkSync(this.path(name))
        : stats.isFile()
          ? this.read(name, 'latin1')
          : '';
      return [`${name} ${stats.mode.toString(8)} ${content}`];
    };
    return names.flatMap(describe);
  }

  /** Every file in the workspace's state folder. */
  stored() {
    return readdirSync(this.places.stateDir, { recursive: true })
      .map((name) => ({ name, path: join(this.places.stateDir, name) }))
      .filter(({ path }) => statSync(path).isFile())
      .map((file) => ({ ...file, bytes: readFileSync(file.path) }));
  }

  /** Works on the store while no daemon runs. */
  database(work) {
    const db = new Database(join(this.places.stateDir, 'log.db'));
    try {
      return work(db);
    } finally {
      db.close();
    }
  }

  /** Leaves the only session's store as a crash just after event `seq` would have. */
  cutLogAfter(events, seq) {
    const view = new View();
    const last = new Map();
    for (const event of events.slice(0, seq)) {
      view.apply(event);
      for (const item of event.items ?? []) last.set(item.id, event.seq);
    }
    this.database((db) => {
      db.prepare('DELETE FROM events WHERE seq > ?').run(seq);
      db.prepare('DELETE FROM items WHERE first > ?').run(seq);
      db.prepare('UPDATE sessions SET seq = ?, status = ?, state = ?').run(
        seq,
        view.state.status,
        JSON.stringify(view.state),
      );
      for (const item of view.ordered())
        db.prepare('UPDATE items SET open = ?, last = ? WHERE id = ?').run(
          Number(isOpen(item)),
          last.get(item.id),
          item.id,
        );
    });
  }

  /** The address of a model server that has been shut down. */
  async closedUrl() {
    const model = await ScriptedModel.start();
    model.close();
    return model.url;
  }

  git(...args) {
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.invalid'];
    return execFileSync('git', [...identity, ...args], { cwd: this.workspace, env: this.env, encoding: 'utf8' });
  }

  /** A point at which a command stops until the test lets it go on. */
  gate(folder = '.') {
    const [arrive, leave] = ['arrive', 'leave'].map((name) => this.path(`${folder}/.${name}-${this.#gates}`));
    this.#gates++;
    execFileSync('mkfifo', [leave]);
    return {
      shell: `touch '${arrive}'; cat '${leave}'`,
      reached: () => eventually(() => existsSync(arrive), 'the command reached its gate'),
      open: () => writeFile(leave, ''),
    };
  }

  /** Starts `tether`. `done` resolves with its exit code and output, and `printed` when its output matches. */
  spawn(args, { env = {}, cwd = this.workspace, input, ...options } = {}) {
    const child = spawn(process.execPath, [this.bin, ...args], {
      cwd,
      env: { ...this.env, ...env },
      ...this.spawnOptions,
      ...options,
    });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
        child.emit('output');
      });
    }
    child.stdin.on('error', () => {});
    if (input !== undefined) child.stdin.end(input);
    child.done = once(child, 'close').then(([code, signal]) => ({ code: code ?? signal, ...output }));
    child.printed = async (pattern) => {
      while (!pattern.test(output.stdout + output.stderr)) {
        const { code } = await Promise.race([once(child, 'output'), child.done]);
        if (code !== undefined)
          throw new Error(`tether ended with ${code} before it printed ${pattern}:\n${output.stderr}`);
      }
    };
    this.#children.push(child);
    return child;
  }

  tether(...args) {
    return this.spawn(args).done;
  }

  async json(...args) {
    const { code, stdout, stderr } = await this.tether(...args, '--json');
    if (code !== 0) throw new Error(`tether ${args.join(' ')} exited with ${code}: ${stderr}`);
    return JSON.parse(stdout);
  }

  async client(options = {}) {
    const client = await connect({
      cwd: this.workspace,
      env: this.env,
      daemon: join(dirname(this.bin), 'daemon.cjs'),
      ...options,
    });
    this.#clients.push(client);
    return client;
  }

  /** A new session on a client of its own. Nothing asks, and nothing is confined, unless the settings say so. */
  async session(settings = {}, options = {}) {
    const client = await this.client(options);
    const { sessionId } = await client.request('session/create', { autoApprove: 'all', sandbox: 'off', ...settings });
    return Handle.attach(client, sessionId, this.model);
  }

  async attach(sessionId, options) {
    return Handle.attach(await this.client(options), sessionId, this.model);
  }

  /** Plays one turn in a new session, and gives the results that the model was sent. */
  async results(...steps) {
    const { outcome, reason } = await (await this.session()).turn(...steps);
    if (outcome !== 'completed') throw new Error(`The turn ended as ${outcome}: ${reason}`);
    return this.model.last.results;
  }

  async daemonPid() {
    const client = await this.client({ start: false }).catch(() => undefined);
    const status = await client?.request('daemon/status', {}).catch(() => undefined);
    client?.close();
    return status?.pid;
  }

  detachAll() {
    for (const client of this.#clients.splice(0)) client.close();
  }

  /** `kill -9`. Clients that are left attached start a new daemon by themselves. */
  async crash({ detach = true } = {}) {
    const pid = await this.daemonPid();
    if (detach) this.detachAll();
    process.kill(pid, 'SIGKILL');
    await eventually(() => !isAlive(pid));
  }

  /** The processes that carry this world's home: its daemon, clients and commands. Linux only. */
  processes() {
    const mark = `HOME=${this.env.HOME}\0`;
    return (existsSync('/proc/self') ? readdirSync('/proc') : [])
      .filter(Number)
      .map(Number)
      .filter((pid) => {
        try {
          return readFileSync(`/proc/${pid}/environ`, 'utf8').includes(mark);
        } catch {
          return false;
        }
      });
  }

  /** Stops everything, and throws if a request was invalid, the daemon had a fault or a process was left behind. */
  async close() {
    for (const close of this.closers) await close();
    for (const child of this.#children) child.kill('SIGKILL');
    this.detachAll();
    const daemon = await this.client({ start: !this.spawnOptions && this.processes().length > 0 }).catch(
      () => undefined,
    );
    await daemon?.request('daemon/stop', {}).then(
      () => daemon.closed,
      () => {},
    );
    this.detachAll();
    this.model.close();
    const faults = existsSync(this.places.daemonLog)
      ? readFileSync(this.places.daemonLog, 'utf8').match(/fault: .*(\n +at .*)*/g)
      : null;
    const left = await eventually(() => this.processes().length === 0).then(
      () => [],
      () => this.processes(),
    );
    for (const pid of left) process.kill(pid, 'SIGKILL');
    await this.beforeRemoval?.();
    rmSync(this.dir, { recursive: true, force: true });
    rmSync(this.places.socket, { force: true });
    const problems = [
      ...this.model.violations,
      ...((!this.expectFaults && faults) || []),
      ...left.map((pid) => `process ${pid} was left`),
    ];
    if (problems.length > 0) throw new Error(problems.join('\n'));
  }
}
