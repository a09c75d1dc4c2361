"""A stream that ends by closing cannot show a cut that the server never saw."""

import pytest

from inferproof.chaos.invariants.replies import cut_shows
from tests.support.exchanges import chunk, events, exchange

START = chunk({"role": "assistant", "content": "Once upon a time"})
FAILED_UPSTREAM = exchange(events(START, {"error": {"message": "Out of memory.", "type": "server_error"}}))


@pytest.mark.parametrize(
    ("headers", "attempts", "tolerance"),
    [({}, [], "unframed-stream"), ({"transfer-encoding": "chunked"}, [], None), ({}, [FAILED_UPSTREAM], None)],
    ids=["cut on the way", "ended in good order", "the gateway knew"],
)
def test_only_a_cut_on_the_way_is_tolerated(headers, attempts, tolerance):
    call = exchange(events(START), headers=headers)
    assert cut_shows.judge(call, *attempts, faithful=True).tolerance == tolerance
