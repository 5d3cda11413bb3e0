// The host chooses each model call's address and key as ever. The call then goes there by way of
// the proxy, whose address `windowkeeper run` gives in WINDOWKEEPER_RUN.
const MODEL_CALL = /(\/chat\/completions|\/responses|\/messages|:\w*(generateContent|rawPredict))$/i
const CONVERSATION = 'x-windowkeeper-conversation'
export const { relay, home, restore } = JSON.parse(process.env.WINDOWKEEPER_RUN)

// `conversation` names the current call's, for a host that sends no id of its own.
export function relayModelCalls(conversation = () => {}) {
  const direct = globalThis.fetch
  const relayed = (input, options) => {
    const url = URL.canParse(input) && new URL(input)
    if (!url || !MODEL_CALL.test(url.pathname) || url.username) return direct(input, options)
    const headers = new Headers(options?.headers)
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
