import { merge } from '../agents/merge.ts';
import type { Tool } from '../loop/interfaces.ts';
import { interruptAgent, sendMessage, subagent, waitAgent } from './agents.ts';
import { askUserQuestion } from './ask.ts';
import { bash } from './bash.ts';
import { diagnostics } from './diagnostics.ts';
import { edit } from './edit.ts';
import { glob } from './glob.ts';
import { createGoal, getGoal, updateGoal } from './goal.ts';
import { grep } from './grep.ts';
import { jobKill, jobList, jobOutput } from './jobs.ts';
import { memory } from './memory.ts';
import { exitPlanMode } from './plan.ts';
import { read } from './read.ts';
import { sessionEventRead, sessionSearch } from './sessions.ts';
import { skill } from './skill.ts';
import { todoWrite } from './todos.ts';
import { webFetch } from './web-fetch.ts';
import { write } from './write.ts';

export const tools: readonly Tool[] = [
  read,
  write,
  edit,
  glob,
  grep,
  bash,
  jobOutput,
  jobList,
  jobKill,
  askUserQuestion,
  exitPlanMode,
  skill,
  todoWrite,
  createGoal,
  getGoal,
  updateGoal,
  subagent,
  sendMessage,
  waitAgent,
  interruptAgent,
  merge,
  memory,
  webFetch,
  diagnostics,
  sessionSearch,
  sessionEventRead,
];
