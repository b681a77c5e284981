// `npm run chaos -- [KILLS] [SEED]`
import { chaos } from './support/chaos.ts';

const [kills = 1000, seed = 1] = process.argv.slice(2).map(Number);
const tally = await chaos(kills, seed, (sofar) => sofar.kills % 100 === 0 && console.error(`${sofar.kills} kills`));
console.log(`Seed ${seed}: nothing was lost, repeated or torn.`, tally);
