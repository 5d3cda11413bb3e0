// The mod's line to the server. A failure is logged, and its answer is empty.
import { FAILURES, MOD_TOOL, PATIENCE_MS, SERVER } from './settings.js'

const sent = new Map() // for each loop, the last call that the server was told of
const callIn = (message) => message.content.find((block) => block.type === 'tool_use')?.id

export async function ask($, event, agent, facts) {
  try {
    const link = await $.mcp.connect(SERVER)
    if (!link.isConnected) throw new Error(link.message)
    const input = { ...facts, event, agent, session: await $.session.id(), project: await $.session.root() }
    const { content, isError } = await new Promise((resolve, reject) => {
      const timer = $.clock.after(PATIENCE_MS[event] ?? PATIENCE_MS.other, () => reject(new Error('timed out')))
      $.mcp.call(link.server, MOD_TOOL, input, { asApp: true }).then(resolve, reject).finally(() => timer.cancel())
    })
    if (isError) throw new Error(content[0].text)
    return JSON.parse(content[0].text)
  } catch (error) {
    return log($, event, error)
  }
}

// Asks with the conversation: all of it for a compaction, else from the last call that was sent.
// The API form has all that the model gets, and the rows tell what the host added to it.
export async function tell($, event, agentId, facts, allRows) {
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

async function log($, event, error) {
  const line = JSON.stringify([new Date(await $.clock.now()).toISOString(), event, error.message])
  const earlier = (await $.fs.read(FAILURES).catch(() => '')).split('\n').slice(-50, -1)
  const text = [...earlier, line, ''].join('\n')
  await $.fs.write(FAILURES, text).catch(() => $.ui.log(`${event} failed: ${error.message}`))
  return {}
}
