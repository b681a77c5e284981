import { messageOf, type Result, TetherError, VERSION } from '@tether/protocol';
import type { Command } from 'commander';
import type { Context } from '../context.ts';
import { EXIT } from '../exit.ts';
import { jsonOption } from '../options.ts';
import { stdout } from '../output.ts';

type Check = Result<'config/check'>['checks'][number];

const STYLES = { ok: 'green', warning: 'yellow', error: 'red' } as const;

async function examine(context: Context, offline: boolean | undefined): Promise<Check[]> {
  try {
    const client = await context.connect();
    const { version, pid, workspace } = await client.request('daemon/status', {});
    const daemon: Check = { name: 'daemon', status: 'ok', text: `${version}, process ${pid}, serves ${workspace}` };
    if (version !== VERSION)
      Object.assign(daemon, { status: 'warning', remedy: `This client is ${VERSION}. Run \`tether daemon restart\`.` });
    return [daemon, ...(await client.request('config/check', { offline })).checks];
  } catch (error) {
    const [name, remedy] =
      TetherError.codeOf(error) === 'INVALID_CONFIG'
        ? ['configuration', 'Correct the file. No daemon starts until then.']
        : ['daemon', 'Read `tether daemon logs`.'];
    return [{ name, status: 'error', text: messageOf(error), remedy }];
  }
}

export function addDoctorCommand(program: Command, context: Context): void {
  program
    .command('doctor')
    .description('check the daemon, model, sandbox, git, configuration and MCP servers')
    .option('--offline', 'send the model no request, and start no MCP server')
    .addOption(jsonOption())
    .action(async ({ offline, json }: { offline?: boolean; json?: boolean }) => {
      const checks = await examine(context, offline);
      if (checks.some(({ status }) => status === 'error')) process.exitCode = EXIT.error;
      if (json) return stdout.json(checks);
      const margin = ' '.repeat(9);
      for (const { name, status, text, remedy } of checks) {
        stdout.write(status.padEnd(margin.length), STYLES[status]);
        stdout.line(`${name}: ${text}${remedy ? `\n→ ${remedy}` : ''}`.replaceAll('\n', `\n${margin}`));
      }
    });
}
