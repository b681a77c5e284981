#!/usr/bin/env node
import { load } from '@tether/protocol/boot';

load('./cli.cjs');
