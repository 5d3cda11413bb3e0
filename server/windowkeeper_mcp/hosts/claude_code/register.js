// Hands Claude Code's events to the running server, which makes every decision. Whatever fails
// is logged, and the host goes on as if there were no plugin.
import { FAILURES } from './places.js'

const MOD_TOOL = 'claude_code_mod'
const isOurs = (tool) => tool.startsWith('mcp__plugin_windowkeeper_wk__') && !tool.endsWith(MOD_TOOL)
const PATIENCE_MS = { compact: 60_000, turn_ended: 30_000, paused: 30_000 }
const stored = new Set() // results that we handed back, which the host appends a second time
const sent = new Map() // for each loop, the last call that the server was told of
let settings, coldTimer

async function ask($, event, agent, facts = {}) {
  let timer
  try {
    const link = await $.mcp.connect('wk')
    if (!link.isConnected) throw new Error(link.message)
    const input = { event, session: await $.session.id(), agent, project: await $.session.root() }
    const late = new Promise((_, reject) => {
      timer = $.clock.after(PATIENCE_MS[event] ?? 10_000, () => reject(new Error('timed out')))
    })
    const call = $.mcp.call(link.server, MOD_TOOL, { ...input, ...facts }, { asApp: true })
    const { content, isError } = await Promise.race([call, late])
    if (isError) throw new Error(content[0].text)
    return JSON.parse(content[0].text)
  } catch (error) {
    return log($, event, error)
  } finally {
    timer?.cancel()
  }
}

async function log($, event, error) {
  const line = JSON.stringify([new Date(await $.clock.now()).toISOString(), event, error.message])
  const earlier = (await $.fs.read(FAILURES).catch(() => '')).split('\n').slice(-50, -1)
  const text = [...earlier, line, ''].join('\n')
  await $.fs.write(FAILURES, text).catch(() => $.ui.log(`${event} failed: ${error.message}`))
  return {}
}

// Asks with the conversation: all of it for a compaction, else from the last call that was sent.
// The API form has all that the model gets, and the rows tell what the host added to it.
async function tell($, event, agentId, facts, allRows) {
  try {
    const all = await $.session.messages({ as: 'api', agentId })
    if (all.deny) throw new Error(all.deny)
    const from = allRows ? -1 : all.findLastIndex((m) => callIn(m) && callIn(m) === sent.get(agentId))
    const messages = all.slice(Math.max(0, from))
    const last = from < 0 ? 4096 : Math.min(4096, 2 * messages.flatMap((m) => m.content).length + 8)
    const rows = allRows ?? (await $.session.messages({ agentId, last }))
    const results = rows.flatMap((row) => row.toolResults ?? []).map((r) => [r.tool_use_id, r.text])
    const shown = rows.filter((row) => row.role === 'user' && row.text).map((row) => row.text)
    const history = { messages, shown, results: Object.fromEntries(results), is_tail: from >= 0 }
    const answer = await ask($, event, agentId, { ...facts, history })
    sent.set(agentId, answer.resend ? undefined : messages.map(callIn).findLast(Boolean))
    return answer.resend ? tell($, event, agentId, facts) : answer
  } catch (error) {
    return log($, event, error)
  }
}

const callIn = (message) => message.content.find((block) => block.type === 'tool_use')?.id

// It also tells the server that the mod runs, so that the classic hooks stand aside.
const greet = ($) => (settings ??= ask($, 'hello'))

async function compactIf($, event, agent) {
  const { context, promptCache } = await $.session.usage()
  const { compact, watch_cache } = await tell($, event, agent, { tokens: context.tokens })
  if (compact) $.command.run({ command: 'compact' }).catch(() => {})
  else if (watch_cache && promptCache?.expiresAt) {
    const wait = Math.max(0, promptCache.expiresAt - (await $.clock.now()))
    coldTimer = $.clock.after(wait, () => compactIf($, 'paused'))
  }
}

export function register(on) {
  on('turn.start', ($, e, next) => {
    coldTimer?.cancel()
    settings = undefined // the server may have been restarted
    return next(e)
  })

  on('turn.complete', async ($, e, next) => {
    const result = await next(e)
    await compactIf($, 'turn_ended', e.agentId)
    return result
  })

  on('command.run', async ($, e, next) => {
    if (e.command.includes('windowkeeper')) await tell($, 'prompting')
    return next(e)
  })

  on('tool.call', async ($, e, next) => {
    if (e.tool.endsWith(MOD_TOOL)) return next(e)
    await greet($)
    if (isOurs(e.tool)) await tell($, 'calling', e.agentId, { call: e.tool_use_id })
    return next(e)
  })

  on('tool.check', async ($, e, next) => {
    const verdict = await next(e)
    const mayBeOurs = e.tool === 'Read' || e.tool === 'Grep' || isOurs(e.tool)
    if (!mayBeOurs || !e.tool_use_id || verdict.decision !== 'ask' || verdict.rule) return verdict
    const { allow } = await ask($, 'permission', e.agentId, { tool: e.tool, input: e.input })
    return allow ? { decision: 'allow' } : verdict
  })

  on('session.append', { door: 'tool-result' }, async ($, e, next) => {
    const { bulky_chars, exact_tools } = await greet($)
    const [result, ...rest] = e.message.content
    if (!bulky_chars || exact_tools.includes(e.origin.tool)) return next(e)
    if (stored.has(result.tool_use_id) || JSON.stringify(result).length < bulky_chars) return next(e)
    const { shorter } = await tell($, 'result', e.agentId, { result })
    return next(shorter ? { ...e, message: { ...e.message, content: [shorter, ...rest] } } : e)
  })

  on('session.compact', async ($, e, next) => {
    if (e.trigger === 'precompute') return (await greet($)).bulky_chars ? { skip: 'no need' } : next(e)
    const facts = { focus: e.instructions }
    const { line, ...compacted } = await tell($, 'compact', e.agentId, facts, e.messages)
    if (line && !e.agentId) $.ui.log(line)
    for (const row of compacted.messages ?? []) row.toolResults?.forEach((r) => stored.add(r.tool_use_id))
    if (compacted.messages) return compacted
    const summary = await next(e)
    if (!line || !summary.messages) return summary
    const { notice } = await ask($, 'summarized', e.agentId)
    return notice ? { ...summary, messages: [...summary.messages, notice] } : summary
  })
}
