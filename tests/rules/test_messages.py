"""What Anthropic's own service sends, and the reference pipeline does not."""

import pytest

from inferproof.api.exchange import Request
from inferproof.api.prompt import Prompt, user
from inferproof.api.route import named_event
from inferproof.api.routes import MESSAGES
from inferproof.rules.catalogue import universal_rules
from inferproof.rules.messages.official_client import official_client
from inferproof.rules.messages.requests import cache_counts
from inferproof.rules.rule import HELD, Broken
from tests.support.exchanges import exchange

HEAD = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}


def asked(**options):
    return Request.of(MESSAGES, Prompt([user("Hi")], "m", 64, **options))


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def test_hidden_thinking_and_a_servers_own_tool_break_no_rule():
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    events = [
        {"type": "message_start", "message": HEAD | {"usage": {"input_tokens": 9, "output_tokens": 4}}},
        *block(0, {"type": "redacted_thinking", "data": "c2VjcmV0"}),
        *block(1, search, {"type": "input_json_delta", "partial_json": '{"query": "tides"}'}),
        *block(2, {"type": "text", "text": ""}, {"type": "text_delta", "text": "At noon."}),
        {"type": "message_delta", "delta": {"stop_reason": "pause_turn"}, "usage": {"output_tokens": 30}},
        {"type": "message_stop"},
    ]
    streamed = exchange(list(map(named_event, events)), asked(stream=True))
    rules = [rule for rule in universal_rules() if rule.area == "messages"]
    assert [rule.id for rule in rules if isinstance(rule.judge(streamed), Broken)] == []
    assert official_client.judge(streamed) is HELD


@pytest.mark.parametrize(
    ("cold", "warm", "holds"),
    [
        ((10, 1400, 0), (10, 0, 1400), True),
        ((1410, 0, 0), (386, 0, 1024), True),
        ((1410, 0, 0), (1410, 0, 1024), False),
        ((1410, 1400, 0), (1410, 0, 1400), False),
    ],
)
def test_cache_counts_add_up_whether_or_not_writes_are_reported(cold, warm, holds):
    def billed(counts):
        names = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        return exchange(HEAD | {"usage": dict(zip(names, counts, strict=True))}, asked())

    judgement = cache_counts.judge(billed(cold), billed(warm))
    assert judgement is HELD if holds else isinstance(judgement, Broken)
