// Hands Claude Code's events to the running server, which makes every decision. Whatever fails
// is logged, and the host goes on as if there were no plugin. plugin_files.py writes settings.js.
import { BULKY_CHARS, CHECKED_TOOLS, EXACT_TOOLS, MOD_TOOL, OUR_TOOLS } from './settings.js'
import { ask, tell } from './link.js'
import { compactAt } from './trigger.js'

const handedBack = new Set() // results of our compaction, which the host appends a second time
let greeting, coldTimer

// The classic hooks stand aside once the server has heard from the mod.
const greet = ($) => (greeting ??= hello($))

async function hello($) {
  const answer = await ask($, 'hello')
  await compactAt($, answer.compact_at)
  return answer
}

async function compactIf($, event, agent) {
  const { context, promptCache } = await $.session.usage()
  const { compact, watch_cache } = await tell($, event, agent, { tokens: context.tokens })
  if (compact) $.command.run({ command: 'compact' }).catch(() => {})
  if (!watch_cache || !promptCache?.expiresAt) return
  const wait = Math.max(0, promptCache.expiresAt - (await $.clock.now()))
  coldTimer = $.clock.after(wait, () => compactIf($, 'paused'))
}

export function register(on) {
  on('turn.start', ($, e, next) => {
    coldTimer?.cancel()
    greeting = undefined // the server may have been restarted
    return next(e)
  })

  on('turn.complete', async ($, e, next) => {
    const result = await next(e)
    await compactIf($, 'turn_ended', e.agentId)
    return result
  })

  on('command.run', { command: /windowkeeper/ }, ($, e, next) => tell($, 'prompting').then(() => next(e)))

  on('tool.call', async ($, e, next) => {
    if (!e.tool.endsWith(MOD_TOOL)) await greet($)
    if (e.tool.match(OUR_TOOLS)) await tell($, 'calling', e.agentId, { call: e.tool_use_id })
    const path = { Write: e.file_path, NotebookEdit: e.notebook_path }[e.tool]
    const { deny } = path ? await tell($, 'overwriting', e.agentId, { path }) : {}
    return deny ? { deny } : next(e)
  })

  on('tool.check', async ($, e, next) => {
    const verdict = await next(e)
    if (!e.tool.match(CHECKED_TOOLS) || !e.tool_use_id || verdict.decision !== 'ask' || verdict.rule) return verdict
    const { allow } = await ask($, 'permission', e.agentId, { tool: e.tool, input: e.input })
    return allow ? { decision: 'allow' } : verdict
  })

  on('session.append', { door: 'tool-result' }, async ($, e, next) => {
    const [result, ...rest] = e.message.content
    if (EXACT_TOOLS.includes(e.origin.tool) || handedBack.has(result.tool_use_id)) return next(e)
    if (JSON.stringify(result).length < BULKY_CHARS || !(await greet($)).is_up) return next(e)
    const { shorter } = await tell($, 'result', e.agentId, { result })
    return next(shorter ? { ...e, message: { ...e.message, content: [shorter, ...rest] } } : e)
  })

  on('session.compact', async ($, e, next) => {
    if (e.trigger === 'precompute') return (await greet($)).is_up ? { skip: 'no need' } : next(e)
    const facts = { focus: e.instructions, tokens: (await $.session.usage()).context.tokens }
    const { line, compact_at, ...compacted } = await tell($, 'compact', e.agentId, facts, e.messages)
    // A compaction that only the budget brought on must not end in the host's summary.
    const isEarly = await compactAt($, compact_at)
    if (isEarly && e.trigger === 'auto' && !compacted.messages) return { skip: 'too little to gain' }
    if (line && !e.agentId) $.ui.log(line)
    for (const row of compacted.messages ?? []) row.toolResults?.forEach((r) => handedBack.add(r.tool_use_id))
    if (compacted.messages) return compacted
    const summary = await next(e)
    const { notice } = line && summary.messages ? await ask($, 'summarized', e.agentId) : {}
    return notice ? { ...summary, messages: [...summary.messages, notice] } : summary
  })
}
