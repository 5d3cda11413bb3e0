"""Running the caller's summariser, which may fail in any way or never return."""

from __future__ import annotations

import threading
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import asdict

from windowkeeper.ledger.bodies import valid_text
from windowkeeper.strategies.summarize import Answer
from windowkeeper.window.policy import SummarizeOldest, Summary


def ask_summarizer(policy: SummarizeOldest, prompt: str) -> Answer:
    future: Future[object] = Future()

    def run() -> None:
        try:
            future.set_result(policy.summarizer(prompt))
        except BaseException as error:
            future.set_exception(error)

    # A daemon, since an executor's thread that hangs would keep the process from ending.
    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    limit = policy.summarizer_timeout_seconds
    if not wait([future], limit).done:
        return _answer(failure=f"the summariser timed out (the limit is {limit:g} s)")
    if error := future.exception():
        return _answer(failure=f"the summariser failed: {type(error).__name__}: {error!s:.300}")
    match reply := future.result():
        case Summary(text=str()):
            return _answer(reply)
        case str() | None:
            return _answer(Summary(reply or ""))
    return _answer(failure=f"the summariser returned {type(reply).__name__}, not text")


def _answer(summary: Summary | None = None, failure: str | None = None) -> Answer:
    cost = asdict(summary or Summary(""))
    return Answer(valid_text(cost.pop("text")), cost, failure and valid_text(failure))
