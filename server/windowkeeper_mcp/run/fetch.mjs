// The host chooses each model call's address and key as ever. The call then goes there by way of
// the proxy, whose address `windowkeeper run` gives in WINDOWKEEPER_RUN.
const MODEL_CALL = /(\/chat\/completions|\/responses|:\w*(generateContent|rawPredict))$/i
const CONVERSATION = 'x-windowkeeper-conversation'
const { relay, restore, home } = JSON.parse(process.env.WINDOWKEEPER_RUN)
export { home }

// MCP servers have a path /messages too.
const isModelCall = ({ pathname }, headers) =>
  MODEL_CALL.test(pathname) || (pathname.endsWith('/messages') && headers.has('anthropic-version'))

// `conversation` names the current call's, for a host that sends no id of its own.
export function relayModelCalls(conversation = () => {}) {
  const direct = globalThis.fetch
  const relayed = async (input, options) => {
    const url = URL.canParse(input) && new URL(input)
    const headers = new Headers(options?.headers)
    if (!url || url.username || !isModelCall(url, headers)) return direct(input, options)
    if (conversation() && !headers.has(CONVERSATION)) headers.set(CONVERSATION, conversation())
    const onward = `${url.protocol.slice(0, -1)}/${url.host}${url.pathname}${url.search}`
    return direct(`${relay}/${onward}`, { ...options, headers })
  }
  globalThis.fetch = Object.assign(relayed, direct)

  // What was set only to get this far must not reach the commands that the model runs.
  for (const [name, value] of Object.entries(restore)) {
    if (value === null) delete process.env[name]
    else process.env[name] = value
  }
}
