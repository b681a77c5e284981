import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Folder } from './folder.ts';
import { importRefs } from './refs.ts';

const ID = 'a'.repeat(40);

test.runIf(process.platform === 'linux')(
  'other work runs while many refs are imported, and a packed ref can be in the way of one',
  async () => {
    const dir = realpathSync(mkdtempSync(join(tmpdir(), 'tether-refs-')));
    onTestFinished(() => rmSync(dir, { recursive: true }));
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
