// Node would load these two by itself later, when the heap's flags keep it from using its compiled code.
import 'node:cluster';
import 'node:perf_hooks';
import { load } from '@tether/protocol/boot';
import type * as server from './main.ts';
import { HeapTuner } from './server/heap.ts';

const heap = new HeapTuner();
(load('./server.cjs', heap.withDefaultFlags) as typeof server).main(heap);
