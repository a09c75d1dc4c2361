from inferproof.results.growth import Growth, grown_stage

CALM = {"router": 1, "prefill": 20, "decode": 100}


def test_the_stage_that_grew_most_is_named_despite_a_stray_call():
    busy = CALM | {"router": 61, "decode": 120}

    growth = grown_stage([CALM] * 3, [busy, busy, CALM | {"prefill": 9000}, {"prefill+decode": 5}])

    assert growth == Growth(stage="router", before_ms=1, after_ms=61, share=0.75)


def test_nothing_is_named_for_a_small_change_or_without_calls():
    assert grown_stage([CALM], [CALM | {"router": 5}]) is None
    assert grown_stage([], [CALM]) is None
