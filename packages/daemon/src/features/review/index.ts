import { describeReview } from '@tether/protocol';
import type { Feature } from '../../core/feature.ts';
import { type SlashCommand, usageError } from '../../core/slash-command.ts';
import { editsToReview } from '../hunks/index.ts';
import { review } from './reviewer.ts';
import { reported } from './state.ts';
import { remindReviewer, reportFindings } from './tool.ts';

const reviewCommand: SlashCommand = {
  name: 'review',
  hint: '[BASE]',
  yieldsToUser: true,
  description: "Have a fresh agent review the session's changes, the uncommitted ones, or a branch",
  async run(args, { agent, signal }) {
    const { daemon, session, environment: env } = agent;
    const given = args.replace(/^--base\s+/, '') || undefined;
    if (given && /\s/.test(given)) throw usageError(this);
    const base = given ?? ((await editsToReview(agent, {})).edits.length > 0 ? undefined : 'HEAD');
    const result = await review({ sessionId: session.id, base }, { daemon, env, signal });
    const text = describeReview(result);
    // The agent gets the findings with the next prompt, so that the user can say which to fix. It does not get the
    // files that were left out, since a rule may hide them from it.
    if (result.findings.length > 0)
      agent.enqueue({
        delivery: 'inject',
        source: 'review',
        text: `The user had another agent review the changes. It found:\n${describeReview({ ...result, leftOut: undefined })}`,
      });
    return { text, review: result };
  },
};

/** A second opinion on changes, from an agent that did not make them. */
export default function createReview(): Feature {
  return {
    name: 'review',
    needs: ['hunks', 'permissions'],
    state: reported,
    tools: [reportFindings],
    commands: [reviewCommand],
    methods: { 'review/run': review },
    hooks: { beforeTurnEnd: remindReviewer },
  };
}
