// `npm start -- ARGS` is `tether ARGS`, in the folder that npm was called from.
import { createRequire } from 'node:module';

await import('./setup.mjs');
process.chdir(process.env.INIT_CWD ?? '.');
createRequire(import.meta.url)('../dist/tether.cjs');
