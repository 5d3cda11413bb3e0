"""The line that `run` ends with."""

from __future__ import annotations

from contextlib import suppress

from windowkeeper import Savings, Tally, WindowKeeper, WindowKeeperError, counted


def summary(tally: Tally, keeper: WindowKeeper) -> str:
    if not tally.managed and not tally.unmanaged:
        return "No model call came through the proxy."
    sentences = [f"{counted(tally.managed, 'model call')} managed, {counted(tally.cuts, 'cut')}."]
    if tally.managed:
        saved = tally.whole_tokens - tally.sent_tokens
        sentences.append(f"Saved {saved:,} of {tally.whole_tokens:,} prompt tokens.")
        with suppress(WindowKeeperError):  # a conversation may have been forgotten meanwhile
            each = (keeper.stats(conversation).total for conversation in tally.conversations)
            sentences.append(sum(each, Savings()).verdict)
    if tally.unmanaged:
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in tally.unmanaged.most_common())
        sentences.append(f"Forwarded unchanged: {reasons}.")
    return " ".join(sentences)
