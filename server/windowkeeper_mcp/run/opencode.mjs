// The plugin that opencode is given for one `windowkeeper run`.
import { home, relayModelCalls } from './fetch.mjs'

// A conversation's originals are in a numbered folder. The database and the tokens are not.
const ORIGINALS = Object.fromEntries([...'123456789'].map((digit) => [`${home}/${digit}*/*`, 'allow']))

relayModelCalls()

export const windowkeeper = async () => ({
  // Lets the file tools follow a marker without asking. The last rule that matches wins.
  config(config) {
    const permission = (config.permission ??= {})
    const given = permission.external_directory
    const rules = typeof given === 'string' ? { '*': given } : given
    permission.external_directory = { ...rules, ...ORIGINALS }
  },
})
