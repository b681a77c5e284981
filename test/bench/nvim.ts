import { Nvim } from '../support/nvim.ts';
import { World } from '../support/world.ts';
import { fillSession, percentile } from './measure.ts';

/** A timer of 1 ms notes how long each wait for the main loop really took. */
const WATCH = `GAPS = {} local last = vim.uv.hrtime()
  vim.uv.new_timer():start(1, 1, function() local now = vim.uv.hrtime() table.insert(GAPS, (now - last) / 1e6) last = now end)`;

export async function nvim() {
  const w = await World.create();
  try {
    const session = await fillSession(w, 10_000);
    const editor = await Nvim.start(w);
    await editor.lua(WATCH);
    const stalls = async (work) => {
      await editor.lua('GAPS = {}');
      await work();
      const gaps = await editor.lua('GAPS');
      return {
        'p99, ms': percentile(gaps, 0.99),
        'longest, ms': Number(gaps.reduce((a, b) => Math.max(a, b)).toFixed(1)),
      };
    };
    const line = (at, text) =>
      editor.until(
        `SHOWN('tether') and table.concat(vim.api.nvim_buf_get_lines(SHOWN('tether'), ${at}, false)):find(..., 1, true)`,
        text,
      );
    return {
      attaching: await stalls(async () => {
        await editor.command('Tether');
        await line('-9, -1', 'done');
      }),
      '1,000 deltas a second': await stalls(async () => {
        await session.turn({
          text: `${Array.from({ length: 700 }, (_, n) => `Line **${n}** with \`code\`, and 中文 too.`).join('\n ')} Finished.`,
          wordMs: 1,
        });
        await line('-9, -1', 'Finished.');
      }),
      'paging 10,000 items in': await stalls(async () => {
        await editor.keys('<Esc><C-w>k');
        while (
          !(await editor.lua(`table.concat(vim.api.nvim_buf_get_lines(0, 0, 9, false)):find('Step **0**', 1, true)`))
        )
          await editor.keys('3G').then(() => editor.keys('gg'));
      }),
    };
  } finally {
    await w.close();
  }
}
