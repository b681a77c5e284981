import { load } from '@tether/protocol/boot';
import type * as server from './main.ts';
import { HeapTuner } from './server/heap.ts';

const heap = new HeapTuner();
(load('./server.cjs', heap.withDefaultFlags) as typeof server).main(heap);
