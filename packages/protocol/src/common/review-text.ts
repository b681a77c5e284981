import type { Review } from './schemas/index.ts';

/** A sentence that names the files which a review lacks, if there are any. */
export function describeLeftOut({ leftOut }: Pick<Review, 'leftOut'>): string | undefined {
  return leftOut && `Left out of the review: ${leftOut.join(', ')}.`;
}

/** One finding a line, in the form that editors and terminals turn into links. */
export function describeReview({ findings, reviewerId, leftOut }: Review): string {
  const lines = findings.map(
    ({ file, line, severity, text }) => `${file}:${line}: ${severity}: ${text.trim().replaceAll('\n', '\n  ')}`,
  );
  if (lines.length === 0 && reviewerId) lines.push('The reviewer found no problem.');
  return [...lines, describeLeftOut({ leftOut })].filter(Boolean).join('\n') || 'There are no changes to review.';
}
