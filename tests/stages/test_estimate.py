import random

from inferproof.stages.estimate import median, shift, slope


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    chance = random.Random(0)

    def noise():
        return [chance.expovariate(1 / 5) for _ in range(15)]

    held = {"median": 0, "shift": 0, "slope": 0}
    for _ in range(100):
        short, long = [(100, 10 + ms) for ms in noise()], [(900, 90 + ms) for ms in noise()]
        for name, estimate, truth in (
            ("median", median(noise()), 3.466),
            ("shift", shift(noise(), [20 + ms for ms in noise()]), 20),
            ("slope", slope(short, long), 0.1),
        ):
            held[name] += estimate.low <= truth <= estimate.high

    assert all(88 <= count <= 99 for count in held.values()), held


def test_there_is_no_slope_between_calls_of_one_size():
    assert slope([(32, 1.0)] * 5, [(33, 9.0)] * 5) is None
