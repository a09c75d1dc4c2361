"""The event parser, on any bytes in any pieces, and against the official client's decoder."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai._streaming import SSEDecoder

from inferproof.api.reply import Reply
from inferproof.api.routes import CHAT
from inferproof.api.sse import BOM, parse_events

FRAGMENTS = ["data:", "data: ", "data", "event: e", "event:", ":", " ", "\n", "\n\n", "\r", "\r\n", "{}", "[DONE]"]
FRAGMENTS += ["x", "é", "🙂", "\u2028", "\x85", "\x0b", "\x00"]
TEXT_STREAMS = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map(lambda parts: "".join(parts).encode())
ANY_STREAMS = st.lists(TEXT_STREAMS | st.binary(max_size=6) | st.just(BOM), max_size=4).map(b"".join)
CUTS = st.lists(st.integers(0, 200), max_size=12)


def in_pieces(body, cuts):
    edges = [0, *sorted(cut % (len(body) + 1) for cut in cuts), len(body)]
    return [(float(at), body[start:end]) for at, (start, end) in enumerate(pairwise(edges))]


def content(stream):
    events = [(event.data, event.name, event.other_fields) for event in stream.events]
    return events, [text for _, text in stream.comments], stream.unfinished


@settings(max_examples=300)
@given(ANY_STREAMS, CUTS)
def test_where_the_network_cuts_changes_nothing(body, cuts):
    whole = content(parse_events([(0.0, body)]))
    assert content(parse_events(in_pieces(body, cuts))) == whole
    assert content(parse_events((0.0, bytes([byte])) for byte in body)) == whole


@settings(max_examples=400)
@given(TEXT_STREAMS, CUTS)
def test_events_are_those_of_the_official_client(body, cuts):
    reads = in_pieces(body, cuts)
    theirs = [(event.event or None, event.data) for event in SSEDecoder().iter_bytes(data for _, data in reads)]
    dispatched = [event for event in parse_events(reads).events if event.name or event.data is not None]
    assert [(event.name or None, event.data or "") for event in dispatched] == theirs


@given(ANY_STREAMS, CUTS, st.sampled_from(["", "text/event-stream", "application/json"]))
def test_a_reply_can_be_read_from_any_bytes(body, cuts, content_type):
    assert Reply(in_pieces(body, cuts), content_type, 500, CHAT.read).error is not None


def test_an_event_is_timed_by_the_read_that_ends_it():
    reads = [(1.0, b"data: 1\n"), (2.0, b"\ndata: 2\r"), (3.0, b"\n\r"), (4.0, b"\n")]
    assert [(event.at_s, event.data) for event in parse_events(reads).events] == [(2.0, "1"), (3.0, "2")]


@pytest.mark.parametrize(
    ("body", "rest"), [(b"data: 1\n", "data: 1"), (b"data: 1\n\ndat", "dat"), (b"data: 1\n\n: bye", "")]
)
def test_what_follows_the_last_blank_line_is_kept(body, rest):
    assert parse_events([(0.0, body)]).unfinished == rest
