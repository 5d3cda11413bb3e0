// Hands Claude Code's events to the running server, which makes every decision. Whatever fails
// is logged, and the host goes on as if there were no plugin.
import { FAILURES } from './places.js'

const OUR_TOOLS = 'mcp__plugin_windowkeeper_wk__'
const PATIENCE_MS = { compact: 60_000, turn_ended: 30_000, paused: 30_000 }
const stored = new Set() // results that we handed back, which the host appends a second time
let settings, coldTimer

async function ask($, event, agent, facts = {}, withHistory = true) {
  let timer
  try {
    const link = await $.mcp.connect('wk')
    if (!link.isConnected) throw new Error(link.message)
    const session = { session: await $.session.id(), agent, project: await $.session.root() }
    if (withHistory) facts = { ...(await history($, agent, facts.rows)), ...facts, rows: undefined }
    const late = new Promise((_, reject) => {
      timer = $.clock.after(PATIENCE_MS[event] ?? 10_000, () => reject(new Error('timed out')))
    })
    const call = $.mcp.call(link.server, 'claude_code_mod', { event, ...session, ...facts }, { asApp: true })
    const { content, isError } = await Promise.race([call, late])
    if (isError) throw new Error(content[0].text)
    return JSON.parse(content[0].text)
  } catch (error) {
    const line = JSON.stringify([new Date(await $.clock.now()).toISOString(), event, error.message])
    const earlier = await $.fs.read(FAILURES).catch(() => '')
    await $.fs.write(FAILURES, [...earlier.split('\n').slice(-50, -1), line, ''].join('\n')).catch(
      () => $.ui.log(`${event} failed: ${error.message}`),
    )
    return {}
  } finally {
    timer?.cancel()
  }
}

// The API form has all that the model is sent. The rows tell what the host added to it.
async function history($, agentId, rows) {
  const messages = await $.session.messages({ as: 'api', agentId })
  rows ??= await $.session.messages({ agentId })
  if (messages.deny) throw new Error(messages.deny)
  const results = rows.flatMap((row) => row.toolResults ?? []).map((r) => [r.tool_use_id, r.text])
  const shown = rows.filter((row) => row.role === 'user' && row.text).map((row) => row.text)
  return { history: { messages, shown, results: Object.fromEntries(results) } }
}

// It also tells the server that the mod runs, so that the classic hooks stand aside.
const greet = ($) => (settings ??= ask($, 'hello', undefined, {}, false))

async function compactIf($, event, agent) {
  const { context, promptCache } = await $.session.usage()
  const { compact, watch_cache } = await ask($, event, agent, { tokens: context.tokens })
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
    if (e.command.includes('windowkeeper')) await ask($, 'prompting')
    return next(e)
  })

  on('tool.call', async ($, e, next) => {
    await greet($)
    if (e.tool.startsWith(OUR_TOOLS) && !e.tool.endsWith('claude_code_mod')) {
      await ask($, 'calling', e.agentId, { call: e.tool_use_id })
    }
    return next(e)
  })

  on('tool.check', async ($, e, next) => {
    const verdict = await next(e)
    const mayBeOurs = e.tool === 'Read' || e.tool === 'Grep' || e.tool.startsWith(OUR_TOOLS)
    if (!mayBeOurs || !e.tool_use_id || verdict.decision !== 'ask' || verdict.rule) return verdict
    const { allow } = await ask($, 'permission', e.agentId, { tool: e.tool, input: e.input }, false)
    return allow ? { decision: 'allow' } : verdict
  })

  on('session.append', { door: 'tool-result' }, async ($, e, next) => {
    const { bulky_chars, exact_tools } = await greet($)
    const [result, ...rest] = e.message.content
    if (!bulky_chars || exact_tools.includes(e.origin.tool)) return next(e)
    if (stored.has(result.tool_use_id) || JSON.stringify(result).length < bulky_chars) return next(e)
    const { shorter } = await ask($, 'result', e.agentId, { result })
    return next(shorter ? { ...e, message: { ...e.message, content: [shorter, ...rest] } } : e)
  })

  on('session.compact', async ($, e, next) => {
    if (e.trigger === 'precompute') return (await greet($)).bulky_chars ? { skip: 'no need' } : next(e)
    const facts = { rows: e.messages, focus: e.instructions }
    const { line, ...compacted } = await ask($, 'compact', e.agentId, facts)
    if (line && !e.agentId) $.ui.log(line)
    for (const row of compacted.messages ?? []) row.toolResults?.forEach((r) => stored.add(r.tool_use_id))
    if (compacted.messages) return compacted
    const summary = await next(e)
    if (!line || !summary.messages) return summary
    const { notice } = await ask($, 'summarized', e.agentId, {}, false)
    return notice ? { ...summary, messages: [...summary.messages, notice] } : summary
  })
}
