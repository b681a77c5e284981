import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

interface Process {
  pid: number;
  parent: number;
  group: number;
  marked: boolean;
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    return ''; // It has exited, or is not ours.
  }
}

function linuxProcess(pid: number, mark: string): Process[] {
  const stat = readProc(pid, 'stat');
  const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (!state || state === 'Z') return [];
  return [{ pid, parent: Number(parent), group: Number(group), marked: readProc(pid, 'environ').includes(mark) }];
}

function listProcesses(mark: string, only?: number): Process[] {
  if (process.platform === 'linux') {
    return (only ? [only] : readdirSync('/proc').map(Number).filter(Boolean)).flatMap((pid) => linuxProcess(pid, mark));
  }
  const listing = execFileSync('/bin/ps', ['-axwwE', '-o', 'pid=,ppid=,pgid=,stat=,command='], { maxBuffer: 1 << 28 });
  return listing
    .toString('latin1')
    .split('\n')
    .flatMap((line) => {
      const [, pid, parent, group] = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+[^Z]/.exec(line)?.map(Number) ?? [];
      return pid && group ? [{ pid, parent: parent ?? 0, group, marked: line.includes(mark) }] : [];
    });
}

/**
 * The processes of one command, known by a variable that they inherit. No process id is stored, so a reused one is never
 * signalled, and any daemon can find them again. One that clears its environment is found through its group or parent.
 */
export class ProcessTree {
  private readonly mark: string;
  private witness?: number;

  constructor(readonly variable: string) {
    this.mark = `${variable}=`;
  }

  alive(): boolean {
    const holds = (process: Process): boolean => process.marked;
    this.witness =
      (this.witness && listProcesses(this.mark, this.witness).find(holds)?.pid) ||
      listProcesses(this.mark).find(holds)?.pid;
    return this.witness !== undefined;
  }

  /** TERM, then KILL for whatever is left after `graceMs`. Resolves when all have gone. */
  async kill(graceMs: number): Promise<void> {
    const groups = new Set<number>();
    const deadline = performance.now() + graceMs;
    for (const pid of this.members(groups)) signal(pid, 'SIGTERM');
    // A process in uninterruptible sleep can outlast even KILL.
    for (let pause = 5; performance.now() < deadline + 5000; pause = Math.min(pause * 2, 100)) {
      const members = this.members(groups);
      if (members.length === 0) return;
      if (performance.now() >= deadline) for (const pid of members) signal(pid, 'SIGKILL');
      await sleep(pause);
    }
  }

  /** `groups` gathers the process groups seen so far, whose members may outlive every marked one. */
  private members(groups: Set<number>): number[] {
    const all = listProcesses(this.mark).filter(({ pid }) => pid !== process.pid);
    const members = new Set<number>();
    for (let size = -1; size !== members.size; ) {
      size = members.size;
      for (const { pid, parent, group, marked } of all) {
        if (!marked && !groups.has(group) && !members.has(parent)) continue;
        members.add(pid);
        groups.add(group);
      }
    }
    return [...members];
  }
}

/** Returns whether the process, or with a negative id the group, exists. */
export function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}
