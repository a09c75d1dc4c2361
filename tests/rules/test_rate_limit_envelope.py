"""The judgement of a history, against limiters that run on a simulated clock."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferproof.rules.rate_limit.envelope import Charge, Envelope
from inferproof_planted import meters

WINDOWS = [meters.FixedWindow, meters.FirstCallWindow, meters.SlidingLog]
CORRECT = st.sampled_from([*WINDOWS, meters.SlidingCounter, meters.TokenBucket, meters.SlicedWindow])
PHASES = st.floats(0, 1000)
WINDOWS_S = st.sampled_from([1.0, 60.0, 86_400.0])
SHARES = st.floats(0, 1)
# A pause, how many calls come at once, their size, and how blurred their timing is, as shares of a window or quota.
TRAFFIC = st.lists(st.tuples(SHARES, st.integers(1, 12), SHARES, SHARES), min_size=1, max_size=25)


def admitted(meter, phase_s, traffic, *, tokens=False):
    now, charges = phase_s, []
    for pause, count, size, blur in traffic:
        now += pause**3 * 1.5 * meter.window_s
        amount, blur_s = max(1, int(size**2 * meter.limit)) if tokens else 1, blur**4 * meter.window_s
        for position in range(count):
            if meter.fits(now, amount):
                meter.charge(now, amount)
                charges.append(Charge(now - blur_s * position / count, now + blur_s, amount))
    return charges


def bursts(meter, phase_s, starts, size):
    """Quick bursts that start these many windows in."""
    charges = []
    for start in starts:
        for position in range(size):
            now = phase_s + start + position * 1e-5
            if meter.fits(now, 1):
                meter.charge(now, 1)
                charges.append(Charge(now - 1e-4, now + 1e-4))
    return charges


@given(CORRECT, st.integers(1, 30), WINDOWS_S, PHASES, TRAFFIC)
def test_no_correct_request_limiter_is_accused(meter, limit, window_s, phase_s, traffic):
    assert Envelope(limit, window_s).explains(admitted(meter(limit, window_s), phase_s, traffic))


@given(CORRECT, st.integers(50, 10**7), WINDOWS_S, PHASES, TRAFFIC, st.booleans())
def test_no_correct_token_limiter_is_accused(meter, limit, window_s, phase_s, traffic, late):
    assert Envelope(limit, window_s, late).explains(admitted(meter(limit, window_s), phase_s, traffic, tokens=True))


@given(CORRECT, st.integers(50, 10**5), PHASES, TRAFFIC)
def test_no_limiter_that_charges_after_the_reply_is_accused(kind, limit, now, traffic):
    meter, charges, running = kind(limit, 1.0), [], []
    for pause, count, size, duration in traffic:
        now += pause**3
        for call in sorted((one for one in running if one.latest_s <= now), key=lambda one: one.latest_s):
            meter.charge(call.latest_s, call.amount)
            running.remove(call)
        if meter.fits(now, 1):
            wave = [Charge(now, now + duration**2 + 1e-6, 1 + int(size * limit))] * count
            charges, running = charges + wave, running + wave
    assert Envelope(limit, 1.0, late=True).explains(charges)


@given(st.sampled_from([*WINDOWS, meters.TokenBucket]), st.integers(1, 40), PHASES)
def test_one_call_too_many_shows_in_two_bursts(meter, limit, phase_s):
    charges = bursts(meter(limit + 1, 1.0), phase_s, [0, 1.3], 2 * limit + 3)
    assert not Envelope(limit, 1.0).explains(charges)


@given(st.sampled_from([*WINDOWS, meters.TokenBucket]), st.integers(2, 40), PHASES)
def test_a_window_of_a_third_shows(meter, limit, phase_s):
    charges = bursts(meter(limit, 1 / 3), phase_s, [0, 0.4, 0.8], limit + 1)
    assert not Envelope(limit, 1.0).explains(charges)


@pytest.mark.parametrize(("count", "explained"), [(20, True), (21, False)])
def test_one_burst_may_span_the_end_of_a_fixed_window(count, explained):
    assert Envelope(10, 60).explains([Charge(n / 100, n / 100 + 0.1) for n in range(count)]) is explained


def test_slow_replies_widen_what_is_allowed():
    quick = [Charge(0, 0.1)] * 30
    assert not Envelope(10, 1).explains(quick)
    assert Envelope(10, 1).explains([replace(charge, latest_s=1.1) for charge in quick])


def test_late_charging_excuses_calls_that_overlap_but_not_calls_in_turn():
    envelope = Envelope(1000, 60, late=True)
    assert envelope.explains([Charge(0, 1, 600)] * 10)
    assert not envelope.explains([Charge(n, n + 0.5, 600) for n in range(5)])


def test_an_absurd_usage_is_judged_in_bounded_memory():
    assert not Envelope(1000, 60, late=True).explains([Charge(n, n + 0.5, 10**18) for n in range(5)])
