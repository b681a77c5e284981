import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  closeSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { connect, isOpen, placesOf, TetherError, View } from '@tether/protocol';
import { stringify } from 'smol-toml';
import { openSqlite } from '../../packages/daemon/src/platform/store/sqlite.ts';
import { DEFAULT_SETTINGS } from './defaults.ts';
import { UnreadFailures } from './failures.ts';
import { Handle } from './handle.ts';
import { ScriptedModel } from './scripted-model.ts';
import { brief, eventually, PATIENCE_SECONDS, TIMEOUT, waitFor, waitUntil } from './waiting.ts';

export const ROOT = process.env.TETHER_CHECKOUT ?? join(import.meta.dirname, '../..');
export const BIN = join(ROOT, 'dist/tether.cjs');
export const KEY = 'sk-scripted-0123456789abcdef';

export { eventually };

/** An id that a sandboxed command gave must first go through `World.hostPid`. */
export function isAlive(pid) {
  if (!(Number(pid) > 0)) throw new Error(`${pid} is not a process id.`);
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8', ...TIMEOUT })
      .trim()
      .startsWith('Z');
  } catch (error) {
    // This is how ps says that there is no such process. Any other failure says nothing about it.
    if (error.status === 1 && !error.stderr) return false;
    throw error;
  }
}

/** A file of /proc, which is empty if the process has gone or belongs to another user. */
function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EACCES', 'EPERM'].includes(error.code)) return '';
    throw error;
  }
}

/** For `catch`: lets every error through but those which say that no daemon runs. */
function ignoreAbsentDaemon(error) {
  // A daemon that is there but does not answer has the same error code, so only the message can tell.
  if (!/No daemon is running|daemon was stopped|daemon was lost during/.test(error.message)) throw error;
}

/** A throwaway home, a workspace and a scripted model, with the built `tether` pointed at them. */
export class World {
  /** Run first when the world closes. */
  closers = [];
  /** How long a silent request, program or git command may take. Benchmarks on large inputs raise it. */
  patienceSeconds = PATIENCE_SECONDS;
  failures = new UnreadFailures();
  #clients = [];
  /** The latest few, for describing a hang. */
  #handles = [];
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
    const db = openSqlite(join(this.places.stateDir, 'log.db'));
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
    const options = { ...TIMEOUT, timeout: this.patienceSeconds * 1000 };
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.invalid'];
    return execFileSync('git', [...identity, ...args], {
      cwd: this.workspace,
      env: this.env,
      encoding: 'utf8',
      ...options,
    });
  }

  /** A point at which a command stops until the test lets it go on. */
  gate(folder = '.') {
    const [arrive, leave] = ['arrive', 'leave'].map((name) => this.path(`${folder}/.${name}-${this.#gates}`));
    this.#gates++;
    execFileSync('mkfifo', [leave]);
    const release = () => {
      try {
        // A blocking open could never be given up if the command did not come.
        closeSync(openSync(leave, constants.O_WRONLY | constants.O_NONBLOCK));
        return true;
      } catch (error) {
        if (error.code === 'ENXIO') return false;
        throw error;
      }
    };
    return {
      shell: `touch '${arrive}'; cat '${leave}'`,
      reached: () => eventually(() => existsSync(arrive), 'a command to reach its gate', this.#watch()),
      open: () => eventually(release, 'a command to be at the gate that is opened', this.#watch()),
    };
  }

  /** What a wait in this world counts as progress, and what it reports when there is none. */
  #watch({ state = () => '', progress = () => 0 } = {}) {
    return {
      seconds: this.patienceSeconds,
      progress: () => this.model.received + progress(),
      state: () => [state(), this.#describe()].join('\n').trim(),
    };
  }

  /** It asks the daemon nothing, since the daemon may be what hangs. */
  #describe() {
    const commandOf = (pid) => procFile(pid, 'cmdline').replaceAll('\0', ' ').slice(0, 160);
    return [
      ...this.#handles.map((handle) => handle.describe()),
      this.model.describe(),
      ...this.processes().map((pid) => `Process ${pid}: ${commandOf(pid)}`),
      `The daemon's log ends: ${this.#daemonLog().slice(-600)}`,
    ].join('\n');
  }

  #daemonLog() {
    return existsSync(this.places.daemonLog) ? readFileSync(this.places.daemonLog, 'utf8') : '';
  }

  /**
   * Starts `tether`. `done` resolves with its exit code and output, and `printed` when its output matches.
   * A test that waits for `done` must read the `code` or `stderr` of a run that fails.
   */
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
    const name = `\`tether ${args.join(' ').slice(0, 200)}\``;
    const watch = this.#watch({
      progress: () => output.stdout.length + output.stderr.length,
      state: () => `Its stdout ends: ${output.stdout.slice(-600)}\nIts stderr ends: ${output.stderr.slice(-600)}`,
    });
    let exit;
    const closed = once(child, 'close').then(([code, signal]) => {
      exit = code ?? signal;
      child.emit('output');
    });
    const result = () => {
      const ended = { code: exit, ...output };
      const foundApproval = exit === 3 && args.includes('--attention');
      if (exit === 0 || foundApproval || child.killed) return ended;
      return this.failures.track(ended, ['code', 'stderr'], `${name} ended with ${exit}: ${output.stderr.slice(-600)}`);
    };
    // This is a getter because the time must run only once a test waits. A server may be silent for as long as it likes.
    let done;
    Object.defineProperty(child, 'done', {
      get: () => (done ??= waitFor(`${name} to end`, closed, watch).then(result)),
    });
    child.printed = (pattern) => {
      const hasPrinted = () => {
        if (pattern.test(output.stdout + output.stderr)) return true;
        if (exit !== undefined)
          throw new Error(`${name} ended with ${exit} before it printed ${pattern}:\n${output.stderr}`);
      };
      return waitUntil(`${name} to print ${pattern}`, child, 'output', hasPrinted, watch);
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

  /** A real client, whose requests fail if they hang. */
  async client(options = {}) {
    const connecting = connect({
      cwd: this.workspace,
      env: this.env,
      daemon: join(dirname(this.bin), 'daemon.cjs'),
      ...options,
    });
    const client = await waitFor('a connection to the daemon', connecting, this.#watch());
    let notifications = 0;
    client.onAny(() => notifications++);
    const request = client.request.bind(client);
    client.request = (method, params, ...rest) =>
      waitFor(
        `the answer to ${method} ${brief(params)}`,
        request(method, params, ...rest),
        this.#watch({ progress: () => notifications }),
      );
    this.#clients.push(client);
    return client;
  }

  /** A new session on a client of its own. It has a user's defaults, with the sandbox on, unless the settings differ. */
  async session(settings = {}, options = {}) {
    const client = await this.client(options);
    const { sessionId } = await client.request('session/create', { ...DEFAULT_SETTINGS, ...settings });
    return this.#hold(client, sessionId);
  }

  async attach(sessionId, options) {
    return this.#hold(await this.client(options), sessionId);
  }

  async #hold(client, sessionId) {
    const handle = await Handle.attach(client, sessionId, this.model, this.failures);
    this.#handles = [...this.#handles.slice(-2), handle];
    return handle;
  }

  /** Plays one turn in a new session, and gives the results that the model was sent. */
  async results(...steps) {
    return (await this.session()).results(...steps);
  }

  async daemonPid() {
    const client = await this.client({ start: false }).catch(ignoreAbsentDaemon);
    const status = await client?.request('daemon/status', {}).catch(ignoreAbsentDaemon);
    client?.close();
    return status?.pid;
  }

  detachAll() {
    for (const client of this.#clients.splice(0)) client.close();
  }

  /** `kill -9`. Clients that are left attached start a new daemon by themselves. */
  async crash({ detach = true } = {}) {
    const pid = await this.daemonPid();
    if (!pid) throw new Error('There is no daemon to crash.');
    if (detach) this.detachAll();
    process.kill(pid, 'SIGKILL');
    await eventually(() => !isAlive(pid), 'the killed daemon to go');
  }

  /** The processes that carry this world's home: its daemon, clients and commands. Linux only. */
  processes() {
    const mark = `HOME=${this.env.HOME}\0`;
    return (existsSync('/proc/self') ? readdirSync('/proc') : [])
      .filter(Number)
      .map(Number)
      .filter((pid) => procFile(pid, 'environ').includes(mark));
  }

  /** The sandbox numbers its processes anew. This gives the machine's id for the live process that a command knows as `pid`. */
  hostPid(pid) {
    if (!existsSync('/proc/self')) return Number(pid);
    const innermostId = (each) => Number(/^NSpid:.*\s(\d+)$/m.exec(procFile(each, 'status'))?.[1]);
    const find = () => this.processes().filter((each) => innermostId(each) === Number(pid));
    // A process shows no environment while it is in the middle of an `exec`, and so is not found.
    const deadline = Date.now() + 2000;
    let found = find();
    while (found.length === 0 && Date.now() < deadline) found = find();
    if (found.length !== 1) throw new Error(`${found.length} live processes have the id ${pid}.`);
    return found[0];
  }

  /** A daemon is started if need be, because only a daemon ends the jobs that a crashed one left. */
  async #stopDaemon() {
    const start = !this.spawnOptions && this.processes().length > 0;
    // Some tests leave a store or settings with which no daemon starts. One that stays regardless is caught in `close`.
    const daemon = await this.client({ start }).catch((error) => {
      if (!TetherError.codeOf(error)) throw error;
    });
    if (!daemon) return;
    const stopped = daemon.request('daemon/stop', {}).then(() => daemon.closed, ignoreAbsentDaemon);
    await waitFor('the daemon to stop', stopped, this.#watch());
  }

  /** After a crash a client and the watchdog both start a daemon, and the slower one can arrive after the stop. */
  async #isAllEnded() {
    if (this.processes().length === 0) return true;
    const late = await this.client({ start: false }).catch(() => undefined);
    await late?.request('daemon/stop', {}).catch(ignoreAbsentDaemon);
    this.detachAll();
    return false;
  }

  /**
   * Stops everything. It throws if a request was invalid, a failure went unnoticed, the daemon had a fault or a process
   * was left behind.
   */
  async close() {
    const problems = this.failures.descriptions;
    // A step that fails must not keep the later ones from cleaning up.
    const attempt = async (step) => {
      try {
        await step();
      } catch (error) {
        problems.push(error.message);
      }
    };
    for (const close of this.closers) await attempt(() => waitFor(`the clean-up ${close}`, close()));
    for (const child of this.#children) child.kill('SIGKILL');
    this.detachAll();
    await attempt(() => this.#stopDaemon());
    this.detachAll();
    this.model.close();
    if (!this.expectFaults) problems.push(...(this.#daemonLog().match(/fault: .*(\n +at .*)*/g) ?? []));
    await attempt(() => eventually(() => this.#isAllEnded(), 'the processes that were left to end', this.#watch()));
    for (const pid of this.processes()) await attempt(() => process.kill(pid, 'SIGKILL'));
    await attempt(() => this.beforeRemoval?.());
    rmSync(this.dir, { recursive: true, force: true });
    rmSync(this.places.socket, { force: true });
    problems.push(...this.model.violations);
    if (problems.length > 0) throw new Error(problems.join('\n'));
  }
}
