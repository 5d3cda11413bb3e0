"""`fits` means that the provider's limits on bytes and images hold too."""

import json
from pathlib import Path

import pytest

from support import providers
from support.chat import lines, spans
from support.dialects import DIALECTS, Anthropic, Blocks, Responses, b64, png, texts
from windowkeeper import FORMATS

CLAUDE, ROOMY = Anthropic(), 10**6


def shots(dialect, how_many, picture):
    steps = (dialect.exchange("look", Blocks((f"page {n}", picture))) for n in range(how_many))
    return dialect.user("Look.") + [message for step in steps for message in step]


def prepare(keeper, dialect, history, **policy):
    request = dialect.request(history)
    prepared = keeper.prepare_request("c", request, **policy or {"budget_tokens": ROOMY})
    return prepared, prepared.request[dialect.messages_key]


def images_in(window):
    return len(providers.sources(window, "image"))


@pytest.fixture
def one_megabyte(monkeypatch):
    for format in FORMATS.values():
        monkeypatch.setattr(type(format), "limits", format.limits._replace(bytes=10**6))


def test_screenshots_stay_under_32_megabytes(keeper):
    picture = png(1000, 1000) + bytes(2 * 10**6)  # 4 MB in base64
    prepared, window = prepare(keeper, CLAUDE, history := shots(CLAUDE, 8, picture))
    assert prepared.fits and providers.faults("anthropic", window) == []
    assert prepared.record.reason == "over the provider's limit on bytes"
    assert images_in(window) == 3 and window[-6:] == history[-6:]
    assert all(f"page {n}" in texts(window) for n in range(8))
    assert Path(spans(texts(window[2]))[0]).read_bytes() == picture


@pytest.mark.parametrize("dialect", list(DIALECTS.values())[1:], ids=list(DIALECTS)[1:])
def test_bytes_are_counted_in_every_format(keeper, one_megabyte, dialect):
    history = shots(dialect, 6, png(400, 400))  # each is 214 kB in base64
    assert prepare(keeper, dialect, history[:9])[1] == history[:9]
    prepared, window = prepare(keeper, dialect, history[:11])
    assert prepared.fits and len(spans(texts(window))) == 3
    # The cut was deep, so the next step costs the cache nothing.
    assert prepare(keeper, dialect, history)[1] == window + history[11:]


@pytest.mark.parametrize(
    ("how_many", "picture", "left"),
    [
        (100, png(8, 8), 100),
        (101, png(8, 8), 50),
        (20, png(2001, 1), 20),
        (21, png(2001, 1), 10),
        (21, png(2000, 1), 21),
        (1, png(8001, 1), 0),
    ],
    ids=lambda value: value if isinstance(value, int) else "png",
)
def test_anthropic_takes_100_images_or_20_large_ones(keeper, how_many, picture, left):
    prepared, window = prepare(keeper, CLAUDE, shots(CLAUDE, how_many, picture))
    assert prepared.fits and images_in(window) == left


def test_markers_for_tiny_images_do_not_break_the_budget(keeper):
    history = shots(CLAUDE, 101, png(8, 8))
    budget = keeper.append_messages("whole", history).tokens + 10
    prepared, window = prepare(keeper, CLAUDE, history, budget_tokens=budget)
    assert prepared.fits and prepared.tokens <= budget and images_in(window) <= 100


def test_the_users_pictures_go_after_the_tools(keeper):
    asked = CLAUDE.user(CLAUDE.content(Blocks(("Like these.", *[png(9, 9)] * 60))))
    history = asked + CLAUDE.step("Yes.") + shots(CLAUDE, 41, png(8, 8))
    prepared, window = prepare(keeper, CLAUDE, history)
    assert prepared.fits and window[0] == asked[0] and images_in(window) == 61


def test_screenshots_in_the_users_name_are_cut_as_deeply(keeper, one_megabyte):
    chat, history = DIALECTS["openai-chat"], []
    for n in range(5):
        history += chat.step("Next.") + chat.picture(png(400, 400), f"Screen {n}.")
    prepared, window = prepare(keeper, chat, history)
    assert prepared.fits and len(spans(texts(window))) == 3 and window[-4:] == history[-4:]


def test_text_alone_may_be_over_the_limit(keeper, one_megabyte):
    steps = (CLAUDE.exchange("read", f"{n} {' ' * 300_000} end") for n in range(4))
    keeper.append_messages("c", CLAUDE.user("Go.") + [m for step in steps for m in step])
    assert keeper.compact_window("c", budget_tokens=ROOMY).fits
    assert len(json.dumps(keeper.get_window("c").messages)) < 10**6


def test_a_request_that_is_itself_over_the_limit_does_not_fit(keeper):
    history = CLAUDE.user(CLAUDE.content(Blocks(("Sort these.", *[png(8, 8)] * 101))))
    for _ in range(2):
        prepared, window = prepare(keeper, CLAUDE, history)
        assert not prepared.fits and window == history
        assert prepared.record.note == "what must stay is over the provider's limit on images"


@pytest.mark.parametrize(
    "policy",
    [
        {"strategy": "token_budget", "budget_tokens": ROOMY},
        {"strategy": "summarize_oldest", "budget_tokens": ROOMY, "summarizer": lambda _: "Seen."},
    ],
)
@pytest.mark.parametrize(("recent", "fits"), [(6, True), (200, False)])
def test_other_strategies_drop_what_nothing_holds(keeper, policy, recent, fits):
    history = shots(CLAUDE, 101, png(8, 8))
    prepared, window = prepare(keeper, CLAUDE, history, keep_recent_turns=recent, **policy)
    assert prepared.fits == fits == (providers.faults("anthropic", window) == [])
    assert prepared.record.reason == "over the provider's limit on images"


def computer_step():
    return Responses().screenshot(png(400, 400))


def citable_step():
    return CLAUDE.exchange("fetch", [CLAUDE.source("pdf", "%PDF-" + "x" * 160_000)])


def gateway_step():
    link = {"image_url": {"url": f"data:image/png;base64,{b64(png(400, 400))}"}}
    step, result = DIALECTS["openai-chat"].exchange("draw", "ok")
    return [step | {"images": [link]}, result]


@pytest.mark.parametrize(
    ("dialect", "step"),
    [
        (Responses(), computer_step),
        (CLAUDE, citable_step),
        (DIALECTS["openai-chat"], gateway_step),
    ],
)
def test_media_that_no_marker_can_replace_leave_with_their_turns(
    keeper, one_megabyte, dialect, step
):
    history = dialect.user("Go.") + [message for _ in range(5) for message in step()]
    prepared, window = prepare(keeper, dialect, history)
    assert prepared.fits and len(json.dumps(window)) < 10**6 / 2
    assert window[1:] == history[-4:] and "[... 3 turns" in texts(window[0])


def test_a_repeated_page_stays_folded_when_its_first_copy_loses_its_picture(keeper, one_megabyte):
    history = CLAUDE.user("Go.")
    for _ in range(5):
        history += CLAUDE.exchange("look", Blocks((lines("page"), png(400, 400))))
        prepared, window = prepare(keeper, CLAUDE, history)
    assert prepared.fits and images_in(window) == 2 and texts(window).count("page-0030") == 1
