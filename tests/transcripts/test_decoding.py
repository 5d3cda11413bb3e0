import gzip
import json

import pytest
import pyzstd

from support import chat
from support.sessions import Codex, save, save_json, worked
from windowkeeper import InputError
from windowkeeper.transcripts import decoding, read_transcript

TEXT = "naïve 日本\u2028語"
MESSAGES = [chat.user(TEXT), *chat.step("ls", "a\nb")]
SAVINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: f"\n{text}".replace("\n", "\n \n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "Zstandard": lambda text: pyzstd.compress(text.encode()),
}


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saving):
    path, rows = tmp_path / "file", worked(Codex(), [TEXT]).rows
    for text in (json.dumps(MESSAGES, indent=2, ensure_ascii=False), as_lines(MESSAGES)):
        path.write_bytes(SAVINGS[saving](text))
        assert read_transcript(path).messages == MESSAGES
    path.write_bytes(SAVINGS[saving](as_lines(rows)))
    assert read_transcript(path) == read_transcript(save(tmp_path / "clean", rows))


def test_a_sessions_rows_may_be_one_array(tmp_path):
    rows = worked(Codex(), ["ok"]).rows
    as_array, clean = save_json(tmp_path / "array", rows), save(tmp_path / "clean", rows)
    assert read_transcript(as_array) == read_transcript(clean)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"# Notes\n", "it is not JSON: .*line 1 column 1"),
        (b'[\n{"role": "user", "content": "a"},\n{"role": "user", "content": "b"}\n', "line 4"),
        (b'{\n"messages": [\n{"role": "user", "content": "b"}\n', "it is not JSON"),
        (b'{"role": "user", "content": "a"}\n{"role": \n', "line 2 is not JSON"),
        ('[{"role": "user", "content": "é"}]'.encode("cp1252"), "save the file as UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (gzip.compress(b"[]")[:-4], "cannot be read"),
        (pyzstd.compress(b"[]")[:-1], "cannot be read"),
        (b"\x28\xb5\x2f\xfd and then no Zstandard", "cannot be read"),
        (as_lines(MESSAGES).replace("\n", "\r").encode(), "lines end in a bare CR"),
        (as_lines(worked(Codex(), []).rows).replace("\n", "\r", 2).encode(), "a bare CR"),
        (b'{"theme": "dark"}', "holds no conversation"),
        (b"[1, 2]", "holds no conversation"),
        (b'{"messages": [{"role": "user"}]}\n' * 2, "a conversation on each line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, data, cause):
    (path := tmp_path / "bad.json").write_bytes(data)
    with pytest.raises(InputError, match=rf"bad\.json: .*{cause}"):
        read_transcript(path)


def test_the_size_limit_applies_once_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "LARGEST_FILE", 10_000)
    (path := tmp_path / "big.json.gz").write_bytes(gzip.compress(b" " * 20_000 + b"[]"))
    with pytest.raises(InputError, match="larger than 10,000 bytes"):
        read_transcript(path)
