"""Numbers and short phrases, written the same way in every format."""

import math

ABSENT = "–"


def number(value: float | None, most_decimals: int = 9) -> str:
    """Three significant digits, or all of those before the point."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ABSENT
    if isinstance(value, int):
        return f"{value:,}"
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(digits, 0), most_decimals)}f}"


def measure(value: float | None, unit: str, most_decimals: int = 9) -> str:
    return ABSENT if (shown := number(value, most_decimals)) == ABSENT else f"{shown} {unit}".strip()


def ms(value: float | None) -> str:
    return measure(value, "ms", 2)


def percent(share: float | None) -> str:
    return ABSENT if share is None else f"{number(share * 100.0, 2)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: list[str], most: int = 3) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def clipped(text: str, most: int) -> str:
    """Shortened in the middle: how a reply ends matters as much as how it begins."""
    if len(text) <= most + 60:
        return text
    return f"{text[: most // 2]} [... {len(text) - most:,} characters left out ...] {text[-(most // 2) :]}"
