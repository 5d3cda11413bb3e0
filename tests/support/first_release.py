"""Writes tests/ledger/format_1.tar.gz, a home of release 0.1.0, with all that it shows of it.

Run it with that release on the path, and a new folder to serve as the home:

    PYTHONPATH=RELEASE/store:RELEASE/server:tests python -m support.first_release HOME ARCHIVE
"""

import base64
import json
import sys
import tarfile
import tempfile
from dataclasses import asdict
from pathlib import Path

from support import incident
from support.chat import lines, spans, step, user
from support.dialects import DIALECTS, png, texts
from support.sessions import Codex, save, worked
from windowkeeper import NotFoundError, WindowKeeper
from windowkeeper.importing import import_file


def everything_in(keeper):
    """What a user can see of a home, as JSON."""
    seen = {}
    for listed in keeper.list_conversations(limit=100).conversations:
        name = listed.conversation
        records = keeper.list_window_records(name, limit=1000).records
        windows = [_window(keeper, name, at) for at in (None, *(record.id for record in records))]
        lost = keeper.list_dropped_tools(name, limit=1000)
        places = {*spans(texts(windows)), *(result.recover_at for result in lost.results)} - {None}
        if name == "discarding":  # its earlier windows point at what was erased
            places = set()
        seen[name] = {
            "listed": asdict(listed),
            "messages": keeper.export(name),
            "records": list(map(asdict, records)),
            "windows": windows,
            "lost": asdict(lost),
            "originals": {place: keeper.read_original(place) for place in sorted(places)},
            "savings": asdict(keeper.stats(name).total),
        }
    seen["found"] = asdict(keeper.search_history("a-0007", all_conversations=True))
    return json.loads(json.dumps(seen, default=lambda raw: base64.b64encode(raw).decode()))


def _window(keeper, name, at):
    try:
        return asdict(keeper.get_window(name, at=at))
    except NotFoundError:
        return None


def _write(keeper):
    from windowkeeper_mcp.hosts.claude_code.bridge import Bridge

    incident.run(keeper, "loop", 14, budget_tokens=4000)
    for name, dialect in DIALECTS.items():
        opening = dialect.system("Be brief.") if name.startswith("openai") else []
        keeper.append_messages(name, opening + dialect.picture(png(300, 200), "Go \ud800."))
        for tool in "abcd":
            work = dialect.exchange(tool, lines(tool, 40), "sealed")
            keeper.append_messages(name, work, usage=dialect.usage(1200))
            keeper.compact_window(name, budget_tokens=1500)
        second_step = len(opening) + 1 + len(work)
        keeper.append_messages(name, dialect.user("Again."), at=second_step, rewind=True)
    work = [user("Go."), *(message for tool in "abc" for message in step(tool, lines(tool, 20)))]
    for name, options in {
        "summarised": {"strategy": "summarize_oldest"},
        "discarding": {"strategy": "token_budget", "retention": "discard"},
    }.items():
        keeper.append_messages(name, work)
        held = {"keep_recent_turns": 1, "keep_last_tool_results": 0}
        keeper.compact_window(name, budget_tokens=400, **held, **options)
    keeper.shorten_result("wrapped", "fetch", {}, lines("w", 100), 200)
    keeper.label("wrapped", host="wrap")
    with tempfile.TemporaryDirectory() as folder:
        log = worked(Codex(), [lines("a", 20), lines("b", 20)])
        (imported,) = import_file(keeper, save(Path(folder, "s.jsonl"), log.rows))
        keeper.compact_window(imported.conversation, budget_tokens=300)

        (spilt := Path(folder, "s1", "tool-results", "out.txt")).parent.mkdir(parents=True)
        spilt.write_text(lines("huge", 400))
        anthropic = DIALECTS["anthropic"]
        call, answer = anthropic.exchange("Bash", f"<persisted-output>\nIt is saved to: {spilt}")
        history = {"messages": [user("Go."), call], "shown": ["Go."], "results": {}}
        facts = {"session": "s1", "history": history | {"is_tail": False}}
        facts |= {"event": "result", "result": answer["content"][0]}
        assert Bridge(keeper).answer("claude_code_mod", facts)["shorter"]
        keeper.append_messages("claude-code:s1:live", anthropic.step("Done."))


def main(home, archive):
    with WindowKeeper(home, summarizer=lambda _: "It weighed crates.") as keeper:
        _write(keeper)
        seen = everything_in(keeper)
    with tarfile.open(archive, "w:gz") as tar, tempfile.NamedTemporaryFile("w") as file:
        json.dump({"home": str(home), "seen": seen}, file)
        file.flush()
        tar.add(home, "wk")
        tar.add(file.name, "seen.json")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
