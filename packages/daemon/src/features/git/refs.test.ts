import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Folder, fileOf } from './folder.ts';
import { importRefs } from './refs.ts';
import { Scanner } from './scanner.ts';

const ID = 'a'.repeat(40);
const OTHER = 'b'.repeat(40);

function scratchFolder() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'tether-refs-')));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

test.runIf(process.platform === 'linux')(
  'other work runs while many refs are imported, and a packed ref can be in the way of one',
  async () => {
    const dir = scratchFolder();
    writeFileSync(join(dir, 'packed-refs'), `${ID} refs/tags/file\n${ID} refs/tags/folder/a/b\n`);
    const blocked = ['refs/tags/file/a/b', 'refs/tags/folder'];
    const names = [...blocked, ...Array.from({ length: 500 }, (_, n) => `refs/tags/file${n}`)];
    const transfer = { real: new Folder(dir), git: { resolve: async () => [] }, notes: [], madeInSandbox: new Set() };
    let hasOtherWorkRun = false;
    setImmediate(() => {
      hasOtherWorkRun = true;
    });
    const refs = names.map((name) => ({ name, to: ID }));
    expect(await importRefs(refs, transfer)).toEqual(blocked);
    expect([hasOtherWorkRun, transfer.madeInSandbox.size]).toEqual([true, 500]);
  },
);

test.runIf(process.platform === 'linux')(
  'deleted refs leave the packed ones in one write, unless they were moved',
  async () => {
    const dir = scratchFolder();
    const names = ['refs/tags/a', 'refs/tags/中文', 'refs/tags/loose', 'refs/tags/repacked'];
    const kept = `${OTHER} refs/tags/repacked\n`;
    writeFileSync(join(dir, 'packed-refs'), `${ID} refs/tags/a\n^${OTHER}\n${kept}${ID} refs/tags/中文\n`);
    const real = new Folder(dir);
    real.put('refs/tags/loose', fileOf(`${OTHER}\n`));
    real.put('logs/refs/tags/a', fileOf(''));
    const update = vi.spyOn(real, 'update');
    const transfer = { real, git: { resolve: async () => [] }, notes: [], madeInSandbox: new Set() };
    const refs = names.map((name) => ({ name, from: ID }));
    expect(await importRefs(refs, transfer)).toEqual(names.slice(2));
    expect(update.mock.calls.filter(([name]) => name === 'packed-refs')).toHaveLength(1);
    expect([readFileSync(join(dir, 'packed-refs'), 'utf8'), real.has('logs/refs/tags/a')]).toEqual([kept, false]);
  },
);

test.runIf(process.platform === 'linux')('other work runs while many files are listed and compared', async () => {
  const folder = new Folder(scratchFolder());
  for (let n = 0; n < 3000; n++) writeFileSync(join(folder.path, `tag${n}`), ID);
  const scanner = new Scanner(folder, { enters: () => true });
  const order = [];
  setImmediate(() => order.push('other'));
  const listing = await scanner.list();
  order.push('listed');
  setImmediate(() => order.push('other'));
  const changes = await scanner.changes(listing.keys(), listing, new Folder(scratchFolder()));
  expect([order, changes.size]).toEqual([['other', 'listed', 'other'], 3000]);
});
