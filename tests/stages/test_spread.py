import pytest

from inferproof.wire.budget import Budget


@pytest.mark.parametrize(
    ("stage", "timing", "named"),
    [
        ("gateway", None, "gateway"),
        ("tokenizer", None, "balancer+tokenizer"),
        ("prefill", None, "router+prefill"),
        ("decode", None, "decode"),
        ("billing", None, "postprocess+billing"),
        ("billing", {}, "billing"),
    ],
)
def test_the_tail_is_traced_to_its_stage(played, stage, timing, named):
    tail = played(budget=Budget(), sometimes=(stage, 0.08, 150), jitter_ms=0.3, timing=timing).report.latency.tail

    assert tail.stage == named
    assert tail.p99_ms - tail.p50_ms == pytest.approx(150, abs=5)


def test_two_clusters_show_as_two_modes(played):
    modes = played(sometimes=("prefill", 0.4, 40), jitter_ms=1).report.latency.modes

    assert modes.groups[1].ms - modes.groups[0].ms == pytest.approx(40, abs=2)
    assert "several clusters or replicas; they differ in router+prefill" in modes.summary


@pytest.mark.parametrize("jitter_ms", [0, 3, 30])
def test_plain_noise_is_one_mode(played, jitter_ms):
    latency = played(jitter_ms=jitter_ms).report.latency

    assert len(latency.modes.groups) == 1
    assert (latency.tail.stage is None) == (jitter_ms == 0)
