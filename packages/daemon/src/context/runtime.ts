import type { ContextSource } from '../loop/interfaces.ts';

export const runtimeFacts: ContextSource = {
  name: 'runtime',
  read({ session, host }) {
    const { cwd } = session.state.settings;
    const { workspace } = host.places;
    return [
      `Working folder, where relative paths start: ${cwd}`,
      ...(cwd === workspace ? [] : [`Workspace root: ${workspace}`]),
      `Platform: ${process.platform} ${process.arch}`,
    ].join('\n');
  },
};
