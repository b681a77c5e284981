import { homeOf } from '@tether/protocol';
import * as z from 'zod';
import { absolutePath, realPath } from '../files/paths.ts';
import { asCommandsSee } from '../jobs/sandbox/sandbox.ts';
import type { Call, CallResult, EventOf, ToolSpec } from '../session/events.ts';
import { oneLine } from '../session/text.ts';
import type { CallScope, FileAccess, Scope, Tool } from './interfaces.ts';

const specs = new WeakMap<Tool, ToolSpec>();

/** A tool as the model is told of it. */
export function specOf(tool: Tool): ToolSpec {
  let spec = specs.get(tool);
  if (!spec) {
    const { $schema, ...parameters } = z.toJSONSchema(tool.schema, {
      io: 'input',
      // The bounds of a safe integer tell the model nothing.
      override: ({ jsonSchema }) => {
        if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      },
    });
    spec = { name: tool.name, description: tool.description, parameters };
    specs.set(tool, spec);
  }
  return spec;
}

export function toolsOf(scope: Scope): Tool[] {
  return scope.host.features.tools.filter((tool) => tool.offered?.(scope) ?? true);
}

function toolNamed(scope: Scope, name: string): Tool | undefined {
  const { tools, toolSource } = scope.host.features;
  const named = (each: { name: string }): boolean => each.name === name;
  const spec = scope.session.state.surface.prefix?.tools.find(named);
  return tools.find(named) ?? (spec && toolSource.tool(spec, scope));
}

export function resolverFor(scope: Scope): (path: string) => string {
  const { cwd } = scope.session.state.settings;
  const resolved = new Map<string, string>();
  return (path) => {
    if (!resolved.has(path))
      resolved.set(path, realPath(asCommandsSee(absolutePath(cwd, homeOf(scope.env), path), scope)));
    return resolved.get(path) as string;
  };
}

export function fileAccess(kind: FileAccess['kind'], path: string, { resolve, session, env }: CallScope): FileAccess {
  return { kind, path: resolve(path), named: absolutePath(session.state.settings.cwd, homeOf(env), path) };
}

/** A call's tool and arguments, or the result that tells the model what was wrong with them. */
export function validate(
  scope: Scope,
  call: Call & { cut?: boolean; own?: boolean },
): { tool: Tool; args: unknown } | CallResult {
  const tool = toolNamed(scope, call.name);
  if (call.malformed !== undefined && call.cut) {
    const text =
      'Not run: the output limit cut this call short. Send it again in smaller pieces, such as a short write and then edits.';
    return { status: 'failed', code: 'CALL_CUT_SHORT', text };
  }
  if (!tool || (!call.own && tool.offered?.(scope) === false)) {
    const tools = scope.session.state.surface.prefix?.tools ?? [];
    const text = `There is no tool called "${call.name}". The tools are: ${tools.map(({ name }) => name).join(', ')}.`;
    return { status: 'failed', code: 'UNKNOWN_TOOL', text };
  }
  // Models often send null for an argument that they mean to leave out.
  const given = Object.entries(JSON.parse(call.arguments)).filter(([, value]) => value !== null);
  const parsed = tool.schema.safeParse(Object.fromEntries(given));
  if (parsed.success && call.malformed === undefined) return { tool, args: parsed.data };
  const problem =
    call.malformed === undefined
      ? parsed.error?.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; ')
      : `they are not one whole JSON object, and began: ${call.malformed}`;
  const text = `Not run: invalid arguments (${problem}).\nThe schema is: ${JSON.stringify(specOf(tool).parameters)}`;
  return { status: 'failed', code: 'INVALID_ARGUMENTS', text };
}

/** Adds what a client needs in order to show a call. */
export function labelled(scope: Scope, call: Call): EventOf<'step/replied'>['calls'][number] {
  const valid = validate(scope, call);
  const effect = toolNamed(scope, call.name)?.effect ?? 'read';
  try {
    const label = 'tool' in valid ? valid.tool.describe(valid.args, resolverFor(scope)) : { title: call.name };
    return { ...call, effect, ...label, title: oneLine(label.title, 200) };
  } catch {
    // A path that cannot be resolved fails the call itself, with a proper message.
    return { ...call, effect, title: call.name };
  }
}
