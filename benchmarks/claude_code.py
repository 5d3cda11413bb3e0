"""What the plugin adds to a tool call inside the real Claude Code, as ratios in one run.

A second mod, above ours, times the host's own events. "A warm MCP call" is only the
running of a tool. A mod's idle call, which reads one row, also has what the host does around any
call that a mod makes: no result can take less. Needs `bash .ci/tools/claude-code.sh`.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.claude_code import OURS, Machine, use

CALLS = 15
STOPWATCH = """
const times = []
async function timed(name, run) {
  const start = performance.now()
  const result = await run()
  times.push([name, performance.now() - start])
  return result
}
export function register(on) {
  on('session.append', { door: 'tool-result' }, ($, e, next) => timed('result', () => next(e)))
  on('classic.PostToolUse', ($, e, next) => timed('hook', () => next(e)))
  on('tool.run', ($, e, next) => timed('run', () => next(e)))
  on('mcp.call', ($, e, next) => timed(e.args.event + ' call', () => next(e)))
  on('session.compact', ($, e, next) => timed('compact', () => next(e)))
  on('command.run', async ($, e, next) => {
    const result = await next(e)
    await $.fs.write('times.json', JSON.stringify(times.splice(0)))
    return result
  })
}
"""


def bulky(number):
    """About 10 KB: 100 lines that differ, then 100 that do not."""
    rows = f"seq -f 'batch {number}: order %g was shipped from the north warehouse' 100"
    return use(
        "Bash", command=f"{rows}; seq -f 'retrying the lock on shard {number} %.0e' 1e9 1000000099"
    )


def measure(machine, terminal, event, steps):
    """The median milliseconds of one event over these steps."""
    terminal.type("/usage")  # any command makes the stopwatch report and start again
    terminal.type("go on", *steps) if steps else terminal.type("/compact")
    if steps:
        terminal.type("/usage")
    times = json.loads((machine.project / "times.json").read_text())
    assert not machine.failures(), machine.failures()
    return median(ms for name, ms in times if name == event)


def python_start():
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], check=True)
    return 1000 * (time.perf_counter() - start)


def main(root):
    machine = Machine(root)
    stopwatch = machine.mod("stopwatch", STOPWATCH)
    small = [use("Bash", command=f"echo {number}") for number in range(2 * CALLS)]
    figures = {"python -c pass": median(python_start() for _ in range(CALLS))}
    machine.plug_in(above=stopwatch)
    with machine.terminal() as terminal:
        terminal.type("warm up", bulky(0), use(OURS + "list_dropped_tools"))
        calls = [use(OURS + "list_dropped_tools") for _ in range(CALLS)]
        figures["a warm MCP call"] = measure(machine, terminal, "run", calls)
        calls = [use(OURS + "list_dropped_tools") for _ in range(CALLS)]
        figures["a mod's idle MCP call"] = measure(machine, terminal, "permission call", calls)
        figures["mod, small result"] = measure(machine, terminal, "result", small[:CALLS])
        for label, first in (("mod, bulky result", 1), ("the same, 60 results later", 61)):
            steps = [bulky(first + number) for number in range(CALLS)]
            figures[label] = measure(machine, terminal, "result", steps)
            if first == 1:
                terminal.type("more", *map(bulky, range(CALLS + 1, 61)))
        figures["mod, /compact"] = measure(machine, terminal, "compact", [])
        print(*terminal.lines)
    with machine.plug_in(mod=False, above=stopwatch).terminal() as terminal:
        terminal.type("warm up", bulky(0))
        figures["classic hook, small result"] = measure(machine, terminal, "hook", small[CALLS:])
    print(f"{'':28}{'ms':>8}{'/ MCP call':>12}{'/ idle call':>12}{'/ python':>12}")
    bases = ["a warm MCP call", "a mod's idle MCP call", "python -c pass"]
    for label, ms in figures.items():
        print(f"{label:28}{ms:8.1f}", *(f"{ms / figures[base]:11.2f}" for base in bases))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
