// Brings Claude Code's auto compaction forward, which is the only kind that runs within a turn.
// It fires RESERVE short of its window, or at a percentage of that window less OUTPUT.
const SMALLEST_WINDOW = 100000
const RESERVE = 33000
const OUTPUT = 20000

let ownTrigger // where the host would have compacted

// Says whether that is still ahead.
export async function compactAt($, tokens) {
  if (!tokens) return false
  const { context } = await $.session.usage(ownTrigger ? {} : { breakdown: 'summary' })
  ownTrigger ??= context.breakdown?.autoCompactThreshold ?? Infinity
  const trigger = Math.min(tokens, ownTrigger, context.window - RESERVE)
  const window = Math.max(SMALLEST_WINDOW, trigger + RESERVE)
  await $.env.set('CLAUDE_CODE_AUTO_COMPACT_WINDOW', String(window))
  await $.env.set('CLAUDE_AUTOCOMPACT_PCT_OVERRIDE', String((100 * trigger) / (window - OUTPUT)))
  return trigger === tokens
}
