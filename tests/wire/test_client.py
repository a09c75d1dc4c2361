import itertools

import httpx
import pytest

from inferproof.api.exchange import Ending
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget, BudgetSpent
from inferproof.wire.client import MAX_REPLY_BYTES, Client
from inferproof.wire.retries import send_with_retries
from inferproof_base.progress import Progress
from tests.support.exchanges import chat_request, chunk, completion, events

BASE = "http://127.0.0.1:1/v1"


def client(budget=None):
    return Client(Target(Profile(base_url=BASE), {"INFERPROOF_API_KEY": "the-key"}), budget)


@pytest.fixture
def route(respx_mock):
    return respx_mock.post(f"{BASE}/chat/completions")


def test_a_stream_keeps_its_reads_apart(route):
    reads = events(chunk({"content": "Hel"}), chunk({"content": "lo"}, "stop"), "[DONE]")
    route.respond(200, stream=reads, content_type="text/event-stream")
    exchange = client().send(chat_request(stream=True))
    assert [data for _, data in exchange.reads] == reads
    assert (exchange.reply.text, exchange.reply.done, exchange.ok) == ("Hello", True, True)


@pytest.mark.parametrize("piece", [events(chunk({"content": "x"}))[0], b"x" * 65536], ids=["events", "one line"])
def test_a_reply_without_end_is_cut_off(route, piece):
    route.respond(200, stream=itertools.repeat(piece), content_type="text/event-stream")
    exchange = client().send(chat_request(stream=True, max_tokens=4))
    assert exchange.ending is Ending.OVERRUN
    assert len(exchange.body) <= MAX_REPLY_BYTES


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (httpx.ConnectError, Ending.NO_CONNECTION),
        (httpx.ReadTimeout, Ending.TIMEOUT),
        (httpx.RemoteProtocolError, Ending.BROKEN),
    ],
)
def test_a_transport_failure_is_recorded_not_raised(route, error, ending):
    route.side_effect = error
    assert client().send(chat_request()).ending is ending


def test_a_redirect_is_not_followed_and_a_cookie_not_returned(route):
    route.respond(307, headers={"location": "http://127.0.0.2:1/v1/chat/completions", "set-cookie": "a=cookie-value"})
    sender = client()
    assert [sender.send(chat_request()).status for _ in range(2)] == [307, 307]
    assert "cookie" not in route.calls.last.request.headers
    assert "cookie-value" not in sender.target.redactor.text("cookie-value")


def test_the_budget_is_never_exceeded(route):
    route.respond(200, json=completion())
    sender = client(Budget(tokens=300))
    with pytest.raises(BudgetSpent):
        for _ in range(100):
            sender.send(chat_request(max_tokens=8))
    assert sender.budget.tokens == 12 * route.call_count <= 300


def test_a_refused_call_counts_as_a_request_only(route):
    route.respond(400, json={"error": {"message": "No."}})
    sender = client()
    sender.send(chat_request(max_tokens=8))
    assert (sender.budget.requests, sender.budget.tokens) == (1, 0)


@pytest.mark.parametrize(("headers", "calls"), [({}, 1), ({"retry-after-ms": "5"}, 2)])
def test_a_call_over_the_whole_token_limit_is_not_waited_for(route, headers, calls):
    route.respond(429, json={"error": {"message": "Request too large for this limit."}}, headers=headers)
    sender = client()
    send_with_retries(lambda: sender.send(chat_request()), Progress())
    assert route.call_count == calls


@pytest.mark.parametrize(("code", "calls"), [("rate_limit_exceeded", 2), ("insufficient_quota", 1)])
def test_a_429_is_waited_out_unless_waiting_cannot_help(route, code, calls):
    refusal = httpx.Response(429, json={"error": {"message": "No.", "code": code}}, headers={"retry-after-ms": "5"})
    route.side_effect = [refusal, httpx.Response(200, json=completion())]
    sender = client()
    send_with_retries(lambda: sender.send(chat_request()), Progress())
    assert route.call_count == calls
