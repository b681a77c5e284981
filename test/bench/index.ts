// `npm run bench -- [NAME…]`: how Tether behaves at sizes that the tests do not reach.
import { checkpoints } from './checkpoints.ts';
import { search } from './search.ts';

const BENCHES = { search, checkpoints };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHES)) {
  console.log(`\n${name}`);
  console.table(await BENCHES[name]());
}
