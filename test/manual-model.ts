// `npm run manual-model`: a model server whose replies you write yourself.
import { ScriptedModel } from './support/scripted-model.ts';
import { openSeat } from './support/seat.ts';

const model = await ScriptedModel.start();
const seat = await openSeat(model);
console.log(`Start a task:    TETHER_BASE_URL=${model.url} TETHER_MODEL=manual tether run --detach "…"
See the request: curl -s ${seat.url}
Make calls:      curl -s ${seat.url} -d '{"calls": [["read", {"file_path": "README.md"}]]}'
Answer:          curl -s ${seat.url} -d '{"text": "Done."}'`);
