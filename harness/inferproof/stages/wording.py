"""Figures as they appear in sentences."""

from inferproof.stages.estimate import Estimate


def number(value: float) -> str:
    """Three digits or so, without an exponent."""
    size = abs(value)
    return f"{value:,.{0 if size >= 100 or size == 0 else 1 if size >= 1 else 2 if size >= 0.1 else 3}f}"


def ms(value: float) -> str:
    return f"{number(value)} ms"


def with_interval(time: Estimate) -> str:
    return f"{ms(time.value)} ({number(time.low)} to {number(time.high)})"
