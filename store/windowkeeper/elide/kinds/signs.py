"""The words and marks by which programs say that something failed, or passed."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from windowkeeper.elide.kinds.shape import ALARM, NOTABLE, PLAIN

READ = 300  # characters of a line in which a sign counts

# These only rank what stands out anyway. A language that is missing is found by `oddness`.
ERROR_WORDS = (
    "error|erreur|erro|errore|fehler|fout|błąd|chyba|hata|ошибка|помилка|错误|錯誤|エラー|오류"
)
_FAILURE_WORDS = "fehlgeschlagen|échec|échoué|falha|falló|не удалось|失败|失敗|실패"
_TROUBLE = re.compile(
    r"(?<![/.])\b(?:error|fatal|panic(?:ked)?|exception|traceback|fail(?:ed|ure|ing)?|denied"
    r"|refused|forbidden|not found|timed out|segmentation fault|critical|severe)\b(?!/|\.\w)"
    r"|[a-z](?:error|exception)\b|^e {2,}|err!|\bfailures:$"
    rf"|(?<![a-z/._])(?:{ERROR_WORDS}|{_FAILURE_WORDS})(?![a-z0-9/_]|\.\w)"
)
# Every line with a sign of trouble has one of these, which are found many times as fast.
_HINTS = (
    *("err", "fail", "fatal", "fault", "panic", "exception", "traceback", "denied", "refused"),
    *("forbidden", "not found", "timed out", "critical", "severe", "\ne  "),
    *(word for word in f"{ERROR_WORDS}|{_FAILURE_WORDS}".split("|") if "err" not in word),
)
_ASCII_HINTS = tuple(filter(str.isascii, _HINTS))
_HINT = re.compile("|".join(_HINTS))
# A program's own report of a failure, as against text that mentions one.
_DIAGNOSTIC = re.compile(
    rf"(?:(?<![a-z])(?i:{ERROR_WORDS}|fatal|panic)|Error|Exception)"
    r"(?: ?\[\w+\]| \w+\d| ?)(?:: \S|：)"  # noqa: RUF001
    rf"|\b(?:{ERROR_WORDS.upper()}|FATAL|FAIL|FAILED|FAILURE|CRITICAL|SEVERE)\b(?<=[A-ZА-Я])"  # noqa: RUF001
    r"|^E {2,}\S|npm ERR!|Segmentation fault|panicked at|\*\*\*Failed|<(?:failure|error)\b"
    r"|\b[1-9]\d* (?:\w+ )?(?:failed|failing)\b|\d  +error  "
)
# The line that names a failed test, with the details under it.
FAILED_TEST = re.compile(
    r"(?:--- )?FAIL(?:ED)?\b|ERROR: \w+ \(|not ok\b|[●✕✗✘✖×] |\[ +FAILED +\]|\d+\) \S"  # noqa: RUF001
    r"|# +Failed test|Failed \S+ \[|.{0,200}<<< (?:FAILURE|ERROR)|.{0,200} FAILED$"
)
_PASSED = re.compile(
    r"(?:ok|(?:--- )?PASS(?:ED)?|Passed|=== (?:RUN|CONT|PAUSE)|# Subtest)\b(?!=)"
    r"|\[ +(?:OK|RUN) +\]|[✓✔√✅]"
)
_PASSED_LATER = re.compile(
    r"(?:\.\.\. ?|\.\. )ok$|\sPASSED(?: +\[|$)|\s Passed +\d|\[(?:PASS|PASSED|OK)\] "
    r'|<testcase [^<>]*(?:/>|>\s*</testcase>)\s*$|": ?"(?:passed|pass)"|Failures: 0, Errors: 0'
)
_PASSING_HINTS = ("pass", ".ok", " ok", "[ok", "<testcase ", "failures: 0")


class Signs:
    """What each of some lines says. All are searched at once, which is far faster."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        lowered = [line[:READ].lower() for line in lines]
        self._text = "\n" + "\n".join(lowered)
        self._starts = list(accumulate((len(line) + 1 for line in lowered), initial=0))

    def lines_with(self, needles: Iterable[str]) -> list[int]:
        """In order. The needles are in lower case."""
        found = set()
        for needle in needles:
            at = self._text.find(needle)
            while at >= 0:
                found.add(line := bisect_right(self._starts, at) - 1)
                at = self._text.find(needle, self._starts[line + 1])
        return sorted(found)

    def troubles(self) -> dict[int, float]:
        """The rating of each line that has a sign of trouble."""
        hinted = self.lines_with(_ASCII_HINTS if self._text.isascii() else _HINTS)
        return {i: rating for i in hinted if (rating := _rating(self._lines[i])) > PLAIN}

    def passing(self, bodies: Sequence[str]) -> set[int]:
        """`bodies` are the lines less their prefixes and indentation."""
        passing = {index for index, body in enumerate(bodies) if _PASSED.match(body)}
        return passing.union(
            index
            for index in self.lines_with(_PASSING_HINTS)
            if index not in passing and _PASSED_LATER.search(self._lines[index])
        )


def trouble_rating(line: str) -> float:
    return _rating(line) if _HINT.search("\n" + line[:READ].lower()) else PLAIN


def _rating(line: str) -> float:
    if not _TROUBLE.search(line[:READ].lower()):
        return PLAIN
    return ALARM if _DIAGNOSTIC.search(line, 0, READ) else NOTABLE
