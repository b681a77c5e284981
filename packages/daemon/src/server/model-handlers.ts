import { type MethodName, TetherError } from '@tether/protocol';
import { offeredBy } from '../model/catalogue.ts';
import { resolveEndpoint } from '../model/endpoint.ts';
import { ModelFailure } from '../model/failure.ts';
import { probe } from '../model/probe.ts';
import { KNOWN_PROVIDERS } from '../model/profiles.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { Handlers } from './peer.ts';

export function modelHandlers({ configuration, home }: Workspace): Handlers<Extract<MethodName, `model/${string}`>> {
  return {
    'model/current'({ model }, { env = {} }) {
      configuration.reload();
      return { model: resolveEndpoint({ model }, configuration.current, env).selection.label };
    },

    async 'model/list'({ model }, { env = {} }) {
      const endpoint = resolveEndpoint({ model }, configuration.current, env);
      return { model: endpoint.selection.label, models: await offeredBy(endpoint, home.secrets) };
    },
    'model/providers': () => ({
      providers: Object.entries(KNOWN_PROVIDERS).map(([name, { title, defaultModel, api_key_env }]) => ({
        name,
        title,
        defaultModel,
        needsKey: api_key_env !== undefined,
      })),
    }),

    async 'model/setup'({ provider, model: name, baseUrl, key }, { env = {}, signal }) {
      if (key) home.secrets.add(key);
      const model = `${provider}/${name}`;
      const given = { ...(baseUrl && { base_url: baseUrl }), ...(key && { api_key: key }) };
      // Only what was typed is tried: the environment lends its proxy, and no key or address.
      const proxies = Object.fromEntries(Object.entries(env).filter(([variable]) => /_proxy$/i.test(variable)));
      const endpoint = resolveEndpoint(
        { model },
        { ...configuration.current, providers: { [provider]: given } },
        proxies,
      );
      await probe({ ...endpoint, keySource: 'what you typed' }, signal).catch((error) => {
        throw error instanceof ModelFailure ? new TetherError('MODEL_NOT_CONFIGURED', error.message) : error;
      });
      const file = configuration.saveModel(model, provider, given);
      const source = configuration.explained().find(({ keys }) => keys[0] === 'model')?.file;
      const overriddenBy =
        ['TETHER_BASE_URL', 'TETHER_MODEL'].find((variable) => env[variable]) ?? (source === file ? undefined : source);
      return { model, file, overriddenBy };
    },
  };
}
