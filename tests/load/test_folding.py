from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inferproof.api.exchange import Request
from inferproof.api.prompt import Prompt, user
from inferproof.api.routes import ROUTES
from inferproof.load.outcome import outcome_of
from inferproof.load.sending.folding import fold_reply
from inferproof.load.sending.transport import Transport
from inferproof.target import Target
from inferproof.target.profile import Profile
from tests.support.exchanges import chunk, events, exchange, usage

TOKENS = {
    "chat": lambda text, _: chunk({"content": text}),
    "chat, padded": lambda text, number: chunk({"content": text}, obfuscation="x" * (number % 5)),
    "chat, reasoning": lambda text, _: chunk({"reasoning_content": text}),
    "chat, a tool call": lambda text, _: chunk({"tool_calls": [{"index": 0, "function": {"arguments": text}}]}),
    "completions": lambda text, _: chunk(choices=[{"index": 0, "text": text}]),
    "responses": lambda text, number: {"type": "response.output_text.delta", "sequence_number": number, "delta": text},
    "messages": lambda text, _: {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
}
ODD = [
    chunk({"content": "a", "refusal": "b"}),
    chunk({"content": "a"}, usage=usage()),
    chunk({"content": "a"}, "stop"),
    {"error": {"message": "Dead."}},
    {"type": "response.output_text.done", "text": "a"},
    events(chunk({"content": "a"}))[0] * 2,
    events(chunk({"content": "a"}))[0][:-20],
    events(chunk({"content": "a"}))[0].replace(b'"a"', b'"a","b"'),
    events(chunk({"content": "a"}))[0].replace(b'"a"', b'"\xff"'),
    events(chunk({"content": "a"}))[0].replace(b'"a"', b'"a\\"'),
    b": ping\n\n",
]


def stream(kind, items):
    request = Request.of(ROUTES[kind.partition(",")[0]], Prompt([user("Hi")], cap=64, stream=True))
    bodies = [TOKENS[kind](item, number) if isinstance(item, str) else item for number, item in enumerate(items)]
    named = [f"event: {body['type']}\n".encode() if "type" in str(body)[:8] else b"" for body in bodies]
    return exchange([name + data for name, data in zip(named, events(*bodies), strict=True)], request)


def reading(one):
    return one.reply.choices, one.reply.token_times_s, one.reply.error, outcome_of(one, 0, 0, states_finish=False)


@pytest.mark.parametrize("kind", TOKENS)
def test_every_route_folds(kind):
    one = stream(kind, [f' "{number}" é\n' for number in range(40)])
    assert (fold_reply(one), len(one.reply.events)) == (39, 1)
    assert reading(one) == reading(replace(one))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_read_of_many_events_folds(line_end):
    one = stream("chat", ["", *"abcdef", "", *"ghi"])
    one = replace(one, reads=((0.1, one.body.replace(b"\n", line_end)),))
    assert (fold_reply(one), one.reply.text) == (7, "abcdefghi")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(list(TOKENS)), st.lists(st.text('a"\\,:\n😀', max_size=3) | st.sampled_from(ODD), max_size=12))
def test_a_folded_reply_reads_as_the_full_one(kind, items):
    one = stream(kind, [item for item in items for _ in range(3)])
    blocks = [(at / 1e4, one.body[at : at + 1000]) for at in range(0, len(one.body), 1000)]
    threes = [(at / 100, b"".join(data for _, data in one.reads[at : at + 3])) for at in range(1, len(one.reads), 3)]
    with_crlf = [(at_s, data.replace(b"\n", b"\r\n")) for at_s, data in threes]
    for reads in (one.reads, blocks, threes, with_crlf):
        version = replace(one, reads=tuple(reads))
        fold_reply(version)
        assert reading(version) == reading(replace(version))


@pytest.mark.parametrize("route", ROUTES.values(), ids=str)
def test_a_gateways_streams_fold_on_every_route(route, pipeline):
    transport = Transport(Target(Profile(**pipeline.profile), pipeline.env))
    prompt = Prompt([user("Write a long story.")], model=pipeline.profile["model"], cap=40, stream=True)
    one = transport.send(Request.of(route, prompt))
    transport.close()
    assert fold_reply(one) > 20
    assert one.answered and reading(one) == reading(replace(one))
