import base64
import ssl
import sys
import threading
import time
from dataclasses import replace

import gevent
import pytest
import trustme

from inferproof.api.exchange import Ending
from inferproof.load.sending.transport import Transport
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.client import Client
from tests.support.exchanges import chat_request
from tests.support.loading import wait_for
from tests.support.scripted_endpoint import scripted_endpoint

STREAM = chat_request(stream=True, max_tokens=5)


def target(url, **profile):
    return Target(Profile(base_url=url, **profile), {"INFERPROOF_API_KEY": "sk-load-test"})


def send(url, request=STREAM, timeout_s=None, **profile):
    transport = Transport(target(url, **profile), timeout_s)
    exchange = transport.send(request)
    transport.close()
    return exchange


@pytest.fixture(scope="module")
def private_ca(tmp_path_factory):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    bundle = tmp_path_factory.mktemp("ca") / "ca.pem"
    authority.cert_pem.write_to_path(bundle)
    return context, str(bundle)


@pytest.mark.parametrize("framing", ["chunked", "close", "gzip"])
@pytest.mark.parametrize("script", [{}, {"status": 503}, {"fault": "cut"}, {"fault": "end"}], ids=str)
@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_records_what_the_checks_client_does(framing, script, secure, private_ca):
    with scripted_endpoint(framing=framing, tls=private_ca[0] if secure else None, **script) as endpoint:
        ours = send(endpoint.url, ca_bundle=private_ca[1])
        with Client(target(endpoint.url, ca_bundle=private_ca[1])) as client:
            theirs = client.send(STREAM)
    seen = [(x.ending, x.status, x.headers, x.reply.text, len(x.reply.events)) for x in (ours, theirs)]
    assert seen[0] == seen[1]
    assert 0 < ours.connected_s <= (ours.secured_s if secure else ours.connected_s) <= ours.headers_s <= ours.ended_s


def test_sends_the_key_the_headers_and_the_query():
    with scripted_endpoint() as endpoint:
        send(endpoint.url, headers={"X-Team": "blue"}, query={"api-version": "2 b"})
    [(line, headers)] = endpoint.heads
    assert line == "POST /v1/chat/completions?api-version=2+b HTTP/1.1"
    assert (headers["authorization"], headers["x-team"]) == ("Bearer sk-load-test", "blue")


def test_a_request_has_its_own_headers_and_place_for_the_key():
    with scripted_endpoint() as endpoint:
        transport = Transport(target(endpoint.url))
        for request in (STREAM, replace(STREAM, key_header="x-api-key", headers=(("anthropic-version", "1"),))):
            transport.send(request)
        transport.close()
    sent = [[head[name] for name in ("authorization", "x-api-key", "anthropic-version")] for _, head in endpoint.heads]
    assert sent == [["Bearer sk-load-test", None, None], [None, "sk-load-test", "1"]]


def test_an_unknown_certificate_gets_no_key(private_ca):
    with scripted_endpoint(tls=private_ca[0]) as endpoint:
        exchange = send(endpoint.url)
    assert (exchange.ending, endpoint.heads) == (Ending.NO_CONNECTION, [])
    assert "CERTIFICATE" in exchange.problem


@pytest.mark.parametrize("secure", [False, True], ids=["forwarded", "tunnelled"])
def test_goes_through_a_proxy(secure, private_ca):
    with scripted_endpoint(tls=private_ca[0] if secure else None) as endpoint, scripted_endpoint() as proxy:
        address = proxy.url.removesuffix("/v1").replace("//", "//ann:p%40ss@")
        assert send(endpoint.url, proxy=address, ca_bundle=private_ca[1]).answered
    [(line, headers)] = proxy.heads
    assert line.startswith("CONNECT 127.0.0.1:" if secure else f"POST {endpoint.url}/chat/completions")
    assert headers["proxy-authorization"] == "Basic " + base64.b64encode(b"ann:p@ss").decode()
    assert all("proxy-authorization" not in headers for _, headers in endpoint.heads)


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_a_large_body_arrives_whole_and_the_connection_is_used_again(secure, private_ca):
    request = STREAM.with_fields(user="x" * 6_000_000)
    with scripted_endpoint(tls=private_ca[0] if secure else None) as endpoint:
        transport = Transport(target(endpoint.url, ca_bundle=private_ca[1]))
        assert all(transport.send(one).answered for one in (request, STREAM))
        transport.close()
    assert (endpoint.bodies[0], endpoint.connections) == (request.json, 1)


def test_the_timeout_is_for_the_whole_call():
    with scripted_endpoint(gap_s=0.1) as endpoint:
        assert send(endpoint.url, STREAM.with_fields(max_tokens=500), timeout_s=0.4).ending is Ending.TIMEOUT


def test_nothing_listens():
    with scripted_endpoint() as endpoint:
        pass
    assert send(endpoint.url).ending is Ending.NO_CONNECTION


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux stamps the reads of a TCP socket")
def test_a_token_keeps_its_time_while_the_generator_is_busy():
    with scripted_endpoint(lambda number, _: number == 2 and {"ttft_s": 0.1, "gap_s": 60}) as endpoint:
        transport = Transport(target(endpoint.url))
        transport.send(STREAM)
        call = gevent.spawn(transport.send, STREAM)
        wait_for(lambda: len(endpoint.bodies) == 2)
        while endpoint.tokens < 6:
            time.sleep(0.01)
        threading.Event().wait(1.0)  # the event loop stands still
        woke_s = time.monotonic()
        gevent.sleep(0.05)
        call.kill()
    exchange = call.get()
    assert exchange.ending is Ending.LEFT
    assert exchange.started_s + exchange.reply.token_times_s[0] < woke_s - 0.5
