"""Against the documented rules of cmd.exe and the C runtime, since the tests run on Linux."""

import re

import pytest
from hypothesis import example, given, strategies as st

from windowkeeper_mcp.wrap.batch_files import batch_command_line

VARIABLES = {"cd": r"C:\work", "a": "EXPANDED"}


def through_cmd(line):
    """What cmd.exe passes on. On a command line, a `%` that starts no known name stays."""
    line = line.partition(" /s /c ")[2][1:-1]
    names = "|".join(VARIABLES)
    line = re.sub(rf"%({names})(:~,)?%", lambda m: "" if m[2] else VARIABLES[m[1]], line)
    assert not re.search(r"[&|<>^()]", "".join(line.split('"')[::2]))
    return line


def as_argv(line):
    words, word, quoted = [], None, False
    while line:
        if match := re.match(r'(\\*)"', line):
            pairs, escapes = divmod(len(match[1]), 2)
            word, line = (word or "") + "\\" * pairs, line[match.end() :]
            if escapes or (quoted and line.startswith('"')):
                word, line = word + '"', line if escapes else line[1:]
            else:
                quoted = not quoted
        elif line[0] in " \t" and not quoted:
            words, word, line = [*words, word], None, line[1:]
        else:
            word, line = (word or "") + line[0], line[1:]
    return [*words, word]


@given(st.lists(st.text('a%"\\&|^<(! \t$é', max_size=8), max_size=4))
@example(["postgres://h/db?sslmode=require&schema=x", "%a%", '{"a": "b & c"}', "C:\\a b\\", ""])
def test_the_program_behind_a_batch_file_gets_the_arguments_as_given(arguments):
    command = [r"C:\Program Files (x86)\nodejs\npx.cmd", *arguments]
    assert as_argv(through_cmd(batch_command_line(command))) == command


def test_a_line_break_is_refused_since_the_rest_would_be_lost():
    with pytest.raises(OSError, match="line break"):
        batch_command_line(["npx.cmd", "two\nlines"])
