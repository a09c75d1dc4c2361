"""Milliseconds in an HdrHistogram: any number of values, mergeable, to a fixed relative precision."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from hdrh.histogram import HdrHistogram

from inferproof.results.load import Percentiles

_LARGEST_US = 86_400_000_000
_LARGEST_MS = _LARGEST_US / 1000
_MOST_PENDING = 128


class Distribution:
    def __init__(self, digits: int = 3) -> None:
        self._digits = digits
        self._histogram: HdrHistogram | None = None
        self._packed: bytes | None = None
        self._pending: list[float] = []  # counted, and not yet in the histogram or the sums
        self.count, self._sum, self._least, self._most = 0, 0.0, math.inf, 0.0

    def _unpacked(self) -> HdrHistogram:
        if self._histogram is None:
            packed, self._packed = self._packed, None
            self._histogram = HdrHistogram.decode(packed) if packed else HdrHistogram(1, _LARGEST_US, self._digits)
        if self._pending:
            self._record_pending(self._histogram)
        return self._histogram

    def _record_pending(self, histogram: HdrHistogram) -> None:
        """The library's `record_value` takes five times as long, and each call has a dozen values."""
        values, self._pending = sorted(self._pending), []
        if values[0] < 0 or values[-1] > _LARGEST_MS:
            values = [min(max(ms, 0.0), _LARGEST_MS) for ms in values]
        self._sum += sum(values)
        self._least, self._most = min(self._least, values[0]), max(self._most, values[-1])
        counts, mask, bits = histogram.counts, histogram.sub_bucket_mask, histogram.sub_bucket_half_count_magnitude
        for ms in values[1:-1]:
            us = round(ms * 1000)
            bucket = (us | mask).bit_length() - bits - 1
            counts[(bucket << bits) + (us >> bucket)] += 1
        histogram.total_count += len(values[1:-1])
        for ms in values[:1] + values[1:][-1:]:  # so that it knows its least and its most
            histogram.record_value(round(ms * 1000))

    def pack(self) -> None:
        """Shrink to a few hundred bytes until it is next used."""
        if self._histogram is not None or self._pending:
            self._packed, self._histogram = self._unpacked().encode(), None

    def add(self, ms: float) -> None:
        self.count += 1
        self._pending.append(ms)
        if len(self._pending) >= _MOST_PENDING:
            self._unpacked()

    def merge(self, other: "Distribution") -> None:
        if other.count:
            self._unpacked().add(other._unpacked())
            self.count, self._sum = self.count + other.count, self._sum + other._sum
            self._least, self._most = min(self._least, other._least), max(self._most, other._most)

    def at(self, percentiles: Sequence[float]) -> list[float]:
        """By nearest rank. The library's own walk over the buckets would hold up the event loop for too long."""
        histogram = self._unpacked()
        first, last = (histogram._counts_index_for(round(ms * 1000)) for ms in (self._least, self._most))
        running = list(accumulate(histogram.counts[first : last + 1]))
        values = []
        for percentile in percentiles:
            rank = max(1, math.ceil(round(percentile / 100 * self.count, 6)))
            low = histogram.get_value_from_index(first + bisect_left(running, rank))
            middle = (low + histogram.get_highest_equivalent_value(low)) / 2000
            values.append(round(min(max(middle, self._least), self._most), 3))
        return values

    def percentiles(self, *, with_histogram: bool = False) -> Percentiles | None:
        if not self.count:
            return None
        p50, p90, p95, p99 = self.at((50, 90, 95, 99))
        return Percentiles(
            count=self.count,
            mean=round(self._sum / self.count, 3),
            min=round(self._least, 3),
            p50=p50,
            p90=p90,
            p95=p95,
            p99=p99,
            max=round(self._most, 3),
            histogram=self._unpacked().encode().decode() if with_histogram else None,
        )
