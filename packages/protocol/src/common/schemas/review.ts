import * as z from 'zod';
import { Count, InSession, method, openEnum } from './base.ts';
import { FileSummary } from './view.ts';

const HunkScope = InSession.extend({
  turn: z.int().min(1).optional().describe('Only what this turn changed.'),
  scope: z
    .enum(['session', 'worktree'])
    .optional()
    .describe(
      'All that the session has changed, or all in its worktree that has not landed. The second is the default if it has one.',
    ),
});

const Hunk = z.object({
  id: z.string().describe('It stays the same for as long as the lines of the hunk do.'),
  line: Count.describe('The number that its first line has in the file as it is now.'),
  lines: z.array(z.string()).describe('Each starts with `+`, `-`, a space, or `\\` for a remark.'),
});
export type Hunk = z.infer<typeof Hunk>;

const LeftOut = z
  .array(z.string())
  .optional()
  .describe('Files that may have changed and could not be compared, each with the reason.');

const HunkFile = FileSummary.pick({ path: true, status: true }).extend({
  mixed: z.boolean().optional().describe("Its hunks may hold someone else's edits too."),
  hunks: z.array(Hunk),
});
export type HunkFile = z.infer<typeof HunkFile>;

const LineComment = z.object({
  path: z.string().max(4096),
  line: z.int().min(1),
  text: z.string().max(65_536).regex(/\S/, 'must not be blank'),
});
export type LineComment = z.infer<typeof LineComment>;

export const SEVERITIES = ['high', 'medium', 'low'] as const;

export const Review = z
  .object({
    findings: z.array(
      z.object({
        file: z.string().describe('Relative to `root`.'),
        line: Count,
        severity: openEnum(SEVERITIES),
        text: z.string(),
      }),
    ),
    root: z.string(),
    reviewerId: z.string().optional().describe("The reviewer's session. There is none if there was nothing to review."),
    leftOut: LeftOut,
  })
  .meta({ id: 'Review' });
export type Review = z.infer<typeof Review>;

export const reviewMethods = {
  'hunk/list': method.read(
    'Gives changes hunk by hunk, as they stand in the files now.',
    HunkScope,
    z.object({
      root: z.string(),
      files: z.array(HunkFile),
      truncated: z.boolean().optional().describe('Later files are left out, because the changes are too large.'),
      leftOut: LeftOut,
    }),
  ),
  'hunk/review': method.act(
    'Takes hunks out of the files, tells the agent so, and sends it the comments as one prompt. `checkpoint/rewind` with `undo` brings the hunks back.',
    HunkScope.extend({
      drop: z.array(z.string()).max(10_000).optional().describe('The ids of hunks.'),
      comments: z.array(LineComment).max(1000).optional().describe('Lines are numbered as in `hunk/list`.'),
    }),
    z.object({ dropped: Count, inputId: z.string().optional() }),
  ),
  'review/run': method.act(
    'Has a fresh read-only agent review changes, and answers when it has. Without `base` or `sessionId`, these are the uncommitted changes.',
    z.object({
      base: z
        .string()
        .min(1)
        .max(500)
        .optional()
        .describe('Review all that differs since the branch left this commit.'),
      sessionId: z.string().optional().describe("Review this session's changes."),
      model: z.string().optional(),
      requestId: z.string().max(200).optional().describe('A repeated `requestId` is the same review.'),
    }),
    Review,
  ),
  'session/ask': method.act(
    "Answers a side question from the session's conversation, even during a turn. No tool runs, and the conversation does not keep it.",
    InSession.extend({ question: z.string().max(65_536).regex(/\S/, 'must not be blank') }),
    z.object({ text: z.string() }),
  ),
};
