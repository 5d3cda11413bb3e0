import io
import struct
from pathlib import Path

import pypdf
import pytest

from support import providers
from support.chat import lines, spans
from support.dialects import DIALECTS, Anthropic, Chat, Gemini, Responses, b64, png, texts
from windowkeeper import count_tokens

CLAUDE = Anthropic()


def price(keeper, messages, format=None):
    """To within the few tokens that a message costs anyway."""
    return pytest.approx(keeper.append_messages("c", messages, format=format).tokens, abs=40)


def pdf(pages):
    writer, file = pypdf.PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(200, 200)
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("dialect", "side", "tokens"),
    [
        ("anthropic", 560, 400),
        ("anthropic", 2500, 4784),
        ("openai-chat", 512, 256),
        ("openai-responses", 1024, 1024),
        ("gemini", 300, 1120),
        ("gemini-snake-case", 900, 1120),
    ],
)
def test_an_image_is_priced_as_its_provider_prices_it(keeper, dialect, side, tokens):
    assert price(keeper, DIALECTS[dialect].picture(png(side, side), "See.")) == tokens


def test_a_tall_screenshot_is_priced_as_anthropic_scales_it_down(keeper):
    assert price(keeper, CLAUDE.picture(png(560, 5152), "See.")) == 10 * 92


def test_low_detail_is_cheaper(keeper):
    (message,) = Chat().picture(png(900, 900), "See.")
    message["content"][1]["image_url"]["detail"] = "low"
    assert price(keeper, [message]) == 85


def test_geminis_resolution_sets_the_price(keeper):
    (message,) = Gemini().picture(png(900, 900), "See.")
    message["parts"][1]["mediaResolution"] = {"level": "MEDIA_RESOLUTION_LOW"}
    assert price(keeper, [message]) == 280


@pytest.mark.parametrize(
    "source", [{"type": "url", "url": "a.png"}, CLAUDE.image(b"?" * 90_000)["source"]]
)
def test_an_image_of_unknown_size_is_priced_as_a_usual_one(keeper, source):
    assert price(keeper, CLAUDE.user([{"type": "image", "source": source}])) == 1521


def test_a_document_is_priced_by_its_pages(keeper):
    source = {"type": "base64", "media_type": "application/pdf", "data": b64(pdf(3))}
    assert price(keeper, CLAUDE.user([{"type": "document", "source": source}])) == 3 * 2300


def test_an_image_in_a_block_that_the_format_lacks_is_not_priced_by_its_length(keeper):
    assert price(keeper, CLAUDE.user([CLAUDE.image(png(560, 560))]), "openai-chat") == 400


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_an_old_picture_leaves_as_an_image_file(keeper, dialect):
    picture = png(900, 900)
    messages = dialect.picture(picture, "What is this?") + dialect.step("A square.")
    keeper.append_messages("c", messages + dialect.user("Thanks."))
    assert keeper.compact_window("c", budget_tokens=300).fits
    window = keeper.get_window("c").messages
    (path,) = spans(texts(window))
    assert providers.faults(dialect.name, window) == [] and "What is this?" in texts(window)
    assert path.endswith(".png") and Path(path).read_bytes() == picture
    assert keeper.read_elided(path).media == picture


def test_an_image_in_a_dropped_result_is_reached_through_the_archive(keeper):
    picture = png(900, 900)
    shot = CLAUDE.exchange("screenshot", [CLAUDE.image(picture)])
    keeper.append_messages("c", CLAUDE.user("Go.") + shot + CLAUDE.work("last"))
    keeper.compact_window(
        "c", strategy="sliding_window", keep_recent_turns=1, keep_last_tool_results=0
    )
    archived = keeper.read_elided(*spans(keeper.get_window("c").messages[0]["content"])).text
    assert Path(*spans(archived)).read_bytes() == picture


@pytest.mark.parametrize(("size", "tokens"), [((3840, 2160), 120 * 68), ((6400, 6400), 10_000)])
def test_original_detail_is_priced_by_its_patches(keeper, size, tokens):
    header = png(1, 1).replace(struct.pack(">II", 1, 1), struct.pack(">II", *size))
    image = Responses().image(header) | {"detail": "original"}
    assert price(keeper, Responses().user([image])) == tokens


@pytest.mark.parametrize("mime", ["application/json", "application/x-yaml", "text/csv"])
@pytest.mark.parametrize("rows", [100, 8000])
def test_a_file_of_text_is_priced_by_its_text(keeper, mime, rows):
    text = lines("row", rows)
    data = b64(text.encode())
    for name, message in {
        "url": Responses().user(
            [{"type": "input_file", "file_data": f"data:{mime};base64,{data}"}]
        ),
        "bare": Chat().user([{"type": "file", "file": {"file_data": data}}]),
        "inline": [{"role": "user", "parts": [{"inlineData": {"mimeType": mime, "data": data}}]}],
    }.items():
        tokens = keeper.append_messages(name, message).tokens
        assert tokens == pytest.approx(count_tokens(text), rel=0.01)


SEALED = "A" * 40_000
DETAILS = [{"type": "reasoning.encrypted", "data": SEALED}]


@pytest.mark.parametrize(
    ("on_step", "on_call"),
    [
        ({"reasoning_details": DETAILS}, {}),
        ({"thinking_blocks": [{"type": "thinking", "signature": SEALED}]}, {}),
        ({}, {"extra_content": {"google": {"thought_signature": SEALED}}}),
        ({"reasoning_details": DETAILS}, {"provider_specific_fields": {"signature": SEALED}}),
    ],
)
def test_what_a_gateway_has_sealed_is_counted_once(keeper, on_step, on_call):
    step, _ = Chat().work("a")
    step["tool_calls"][0] |= on_call
    assert price(keeper, [step | on_step]) == 7500
