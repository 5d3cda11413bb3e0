"""What counts beside the messages: a schema for the reply, and the SDKs' reports of usage."""

import pytest
from anthropic.types import MessageDeltaUsage
from google.genai.types import GenerateContentConfig, GenerateContentResponseUsageMetadata

from support.chat import lines
from support.dialects import DIALECTS

SCHEMA = {"type": "object", "description": lines("field")}
FORMAT = {"type": "json_schema", "schema": SCHEMA}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("openai-responses", {"text": {"format": FORMAT}}),
        ("anthropic", {"output_config": {"format": FORMAT}}),
        ("gemini", {"generationConfig": {"responseSchema": SCHEMA}}),
        ("gemini", {"config": GenerateContentConfig(response_json_schema=SCHEMA)}),
    ],
)
def test_the_schema_of_the_reply_counts_against_the_budget(keeper, name, fields):
    request = DIALECTS[name].request(DIALECTS[name].user("Go."))
    assert keeper.prepare_request("c", request, format=name, budget_tokens=500).fits
    assert not keeper.prepare_request("c", request | fields, format=name, budget_tokens=500).fits


def second_count(keeper, name, usage):
    dialect, conversation = DIALECTS[name], repr(usage)
    history = dialect.user("Go.")
    for messages, report in ((history, None), (history + dialect.work("a"), usage)):
        options = {"format": name, "usage": report, "budget_tokens": 10**6}
        prepared = keeper.prepare_request(conversation, dialect.request(messages), **options)
    return prepared.tokens


@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("anthropic", MessageDeltaUsage(output_tokens=3)),
        ("gemini", GenerateContentResponseUsageMetadata(candidates_token_count=3)),
    ],
)
def test_a_report_from_the_middle_of_a_stream_changes_nothing(keeper, name, usage):
    assert second_count(keeper, name, usage) == second_count(keeper, name, None)


@pytest.mark.parametrize("name", ["openai-chat", "gemini"])
def test_langchains_report_suits_any_provider(keeper, name):
    usage = {"input_tokens": 5000, "input_token_details": {"cache_read": 4000}}
    own = DIALECTS[name].usage(5000)
    assert second_count(keeper, name, usage) == second_count(keeper, name, own) > 5000
