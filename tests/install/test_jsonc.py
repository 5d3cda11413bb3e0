import json

from hypothesis import given, settings, strategies as st

from windowkeeper_mcp.install.jsonc import JsonDocument

GAPS = st.sampled_from(["", "", " ", "\n", "\n\t", ' // a "note", }\n', " /* ], */ ", "//\n  "])
WORDS = st.sampled_from(["a", "b", "http://x", "/*", ",}", 'é"\\', ""])
VALUES = st.recursive(
    WORDS | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


def written(draw, value):
    """The value as JSON with comments, odd spacing and trailing commas."""
    if isinstance(value, dict):
        items = [
            f"{json.dumps(k)}{draw(GAPS)}:{draw(GAPS)}{written(draw, v)}" for k, v in value.items()
        ]
    elif isinstance(value, list):
        items = [written(draw, item) for item in value]
    else:
        return json.dumps(value)
    inside = ",".join(draw(GAPS) + item + draw(GAPS) for item in items)
    inside += "," * (bool(items) and draw(st.booleans())) + draw(GAPS)
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def notes(text):
    return text.count('"note"'), text.count("/* ], */")


@settings(deadline=None, max_examples=200)
@given(st.data(), st.dictionaries(WORDS, VALUES, max_size=3), st.lists(WORDS, max_size=3), VALUES)
def test_edits_change_one_value_and_keep_the_comments(data, table, words, new):
    text = written(data.draw, {"table": table, "words": words})
    document = JsonDocument(text)

    document.set(["table", "new"], new)
    document.prepend(["words"], "first")
    assert document.value() == {"table": {**table, "new": new}, "words": ["first", *words]}

    document.delete(["table", "new"])
    document.delete(["words", 0])
    assert document.value() == {"table": table, "words": words}
    assert notes(document.text) == notes(text)

    for key in data.draw(st.permutations(list(table))):
        document.delete(["table", key])
        del table[key]
        assert document.value()["table"] == table
