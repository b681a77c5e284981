// The daemon's process: its arguments, its signals, and its report to whoever launched it.

import { closeSync, writeSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { type DaemonReport, messageOf, placesOf, TetherError } from '@tether/protocol';
import { Credentials } from '../platform/credentials/credentials.ts';
import type { LentEnvironments } from '../platform/environments.ts';
import { type DaemonOptions, startDaemon } from './daemon.ts';
import { reportEverywhere, storedSessions } from './report/everywhere.ts';
import { DaemonLog } from './server/daemon-log.ts';
import type { HeapTuner } from './server/heap.ts';

/** The launcher reads one report from this descriptor. */
const REPORT_FD = 3;
/** By this time, the client that launched the daemon has been served. */
const START_UP_MS = 250;

function failureReport(error: unknown): DaemonReport {
  const code = TetherError.codeOf(error);
  if (code) return { status: 'failed', code, message: messageOf(error) };
  return { status: 'failed', code: 'DAEMON_UNAVAILABLE', message: `The daemon could not start: ${messageOf(error)}` };
}

async function runDaemon([script = '', root = '', role]: string[], heap: HeapTuner): Promise<void> {
  const places = placesOf(root, process.env);
  const log = new DaemonLog(places.daemonLog, new Credentials());
  let reported = false;
  const report = (message: DaemonReport): void => {
    if (reported) return;
    reported = true;
    try {
      writeSync(REPORT_FD, `${JSON.stringify(message)}\n`);
      closeSync(REPORT_FD);
    } catch {
      // Whoever launched this daemon has gone.
    }
  };
  const takeOver = async (): Promise<LentEnvironments> => {
    report({ status: 'ready' });
    // The input is empty if the old daemon was killed first, which makes this an ordinary start after a crash.
    return text(process.stdin)
      .then(JSON.parse)
      .catch(() => ({}));
  };

  // Each session's state is in the log, so an uncaught exception is recorded and does not end the other sessions.
  process.on('uncaughtException', log.report).on('unhandledRejection', log.report);
  try {
    const options: DaemonOptions = {
      places,
      script,
      repair: role === '--repair',
      takeOver: role === '--successor' ? takeOver : undefined,
      onWork: (sessionId, working) => heap.setWorking(sessionId, working),
      onClosed: () => process.exit(0),
    };
    const daemon = await startDaemon(options, log);
    report(daemon ? { status: 'ready', repair: daemon.repair } : { status: 'busy' });
    if (!daemon) process.exit(0);
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => void daemon.dispose(signal));
    process.on('SIGHUP', () => {});
    setTimeout(() => heap.endStartUp(), START_UP_MS);
  } catch (error) {
    log.report(error);
    report(failureReport(error));
    process.exit(1);
  }
}

/** This serves `tether report`. No daemon is started. */
async function printReports(since: number): Promise<void> {
  process.stdout.write(JSON.stringify(await reportEverywhere(since, process.env)));
}

/** This serves the gateway's list of sessions. */
async function printSessions(stateDirs: string[]): Promise<void> {
  const answers = [];
  for (const stateDir of stateDirs)
    answers.push(
      await storedSessions(stateDir).then(
        (sessions) => ({ sessions }),
        (error) => ({ sessions: [], problem: messageOf(error) }),
      ),
    );
  process.stdout.write(JSON.stringify(answers));
}

export function main(heap: HeapTuner): void {
  if (process.argv[2] === '--report') void printReports(Number(process.argv[3]));
  else if (process.argv[2] === '--sessions') void printSessions(process.argv.slice(3));
  else void runDaemon(process.argv.slice(1), heap);
}
