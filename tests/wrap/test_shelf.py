import math

from support.wrapping import LOG, original, text_result
from windowkeeper_mcp.wrap.results import Size
from windowkeeper_mcp.wrap.shelf import Shelf


def cut(shelf, text):
    result = text_result(text)
    assert shelf.cut("shop", "run", {}, result, None)
    return result["content"][0]["text"]


def test_a_long_lived_wrapper_moves_on_to_new_conversations(keeper, monkeypatch):
    monkeypatch.setattr("windowkeeper_mcp.wrap.shelf.MOST_RESULTS", 2)
    shelf = Shelf(Size(200, math.inf), [])
    texts = [f"run {n}\n{LOG[:3000]}" for n in range(5)]
    excerpts = [cut(shelf, text) for text in texts]
    assert list(map(original, excerpts)) == texts
    stored = [found.conversation for found in keeper.list_conversations().conversations]
    assert sorted(len(keeper.export(name)) for name in stored) == [2, 4, 4]


def test_forgetting_its_conversation_does_not_stop_a_wrapper(keeper):
    shelf = Shelf(Size(200, math.inf), [])
    cut(shelf, LOG)
    assert len(keeper.forget_older_than(0)) == 1
    assert original(cut(shelf, LOG.upper())) == LOG.upper()
