import pytest

DELAYS = {"gateway": 15, "balancer": 7, "tokenizer": 11, "router": 13, "prefill": 100, "postprocess": 17, "billing": 19}
LIES = {
    "more than the call": {"prefill": 10},
    "next to nothing": dict.fromkeys([*DELAYS, "decode"], 0.01),
    "decode shown as prefill": {"prefill": 1.5, "decode": 0.1},
    "prefill shown as billing": {"prefill": 0.2, "billing": 5.4},
}


def by_name(report):
    return {entry.name: entry for entry in report.stages}


@pytest.mark.parametrize("streams", [True, False])
def test_true_headers_split_what_probes_cannot(played, streams):
    report = played(delays_ms=DELAYS, prefill_ms=0.05, decode_ms=2.0, timing={}, streams=streams).report
    entries = by_name(report)

    assert {entry.basis for entry in report.stages[3:]} == {"reported"}
    assert list(entries)[-4:] == ["prefill", "decode", "postprocess", "billing"]
    assert [entries[name].ms for name in ("balancer", "router", "billing")] == [7, 13, 19]
    assert [entries[name].per_token_ms for name in ("prefill", "decode")] == pytest.approx([0.05, 2.0])
    assert report.latency.cross_check.unexplained_ms == pytest.approx(0, abs=0.1)
    assert not report.latency.cross_check.disagreements


@pytest.mark.parametrize("lie", LIES.values(), ids=LIES)
def test_false_headers_give_way_to_the_clients_clock(played, lie):
    report = played(delays_ms=DELAYS, prefill_ms=0.05, decode_ms=2.0, timing=lie).report

    assert report.latency.cross_check.disagreements
    assert by_name(report)["router+prefill"].ms == pytest.approx(123, abs=1)
    assert by_name(report)["decode"].ms == pytest.approx(62, abs=0.1)
    assert by_name(report)["router+prefill"].basis == "inferred"


def test_time_that_the_headers_leave_out_is_shown_and_placed(played):
    report = played(delays_ms=DELAYS | {"gateway": 60}, timing={"gateway": 0.1}).report
    gateway = by_name(report)["gateway"]

    assert report.latency.cross_check.unexplained_ms == pytest.approx(54, abs=0.1)
    assert (gateway.basis, gateway.ms) == ("inferred", 60)
    assert by_name(report)["router"].basis == "reported"
