// Node loads this before Gemini CLI, for one `windowkeeper run`.
import { readFileSync, realpathSync } from 'node:fs'
import path from 'node:path'
import { pathToFileURL } from 'node:url'

import { home, relayModelCalls } from './fetch.mjs'

// Gemini CLI starts itself a second time, and that process is the one that calls the model.
if (process.env.GEMINI_CLI_NO_RELAUNCH) {
  try {
    const core = await loadCore()
    allowReadingOriginals(core.WorkspaceContext.prototype)
    relayModelCalls(conversationIn(core.promptIdContext))
  } catch (error) {
    relayModelCalls()
    console.error(`windowkeeper: this Gemini CLI can follow markers only with its shell (${error})`)
  }
}

// The package @google/gemini-cli-core, which the CLI's bundle has under a name of its own.
function loadCore() {
  const entry = realpathSync(process.argv[1])
  const [, file] = readFileSync(entry, 'utf8').match(/import\("(\.\/dist-\w+\.js)"\)/)
  return import(new URL(file, pathToFileURL(entry)))
}

// There is no setting for a folder that is only to be read. An included directory would not do:
// every search of the project would find other conversations, and send them to the provider.
function allowReadingOriginals(workspace) {
  const isReadable = workspace.isPathReadable
  workspace.isPathReadable = function (file) {
    // A conversation's originals are in a numbered folder. The database and the tokens are not.
    const [folder] = path.relative(home, this.fullyResolvedPath(file)).split(path.sep)
    return /^\d+$/.test(folder) || isReadable.call(this, file)
  }
}

// A resumed history differs from the one that was sent, so only an id can tell that it goes on.
// A prompt's id is that of its session or subagent, and then a count.
function conversationIn(promptIds) {
  return () => {
    const agent = promptIds?.getStore()?.split('#')[0]
    return agent && `gemini:${agent}:proxy`
  }
}
