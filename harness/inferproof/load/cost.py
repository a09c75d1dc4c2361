"""What a load cost, by the profile's prices."""

from collections.abc import Mapping
from typing import Literal

from inferproof.results.load import Cost
from inferproof.target.profile import Prices


def token_cost(prices: Prices, input_tokens: float, cached_tokens: float, output_tokens: float) -> float | None:
    if prices.input is None and prices.output is None:
        return None
    cached_price = prices.input if prices.cached_input is None else prices.cached_input
    bought = (
        (input_tokens - cached_tokens, prices.input),
        (cached_tokens, cached_price),
        (output_tokens, prices.output),
    )
    return sum(tokens * float(price or 0) for tokens, price in bought) / 1e6


def costs(prices: Prices | None, counts: Mapping[str, int], duration_s: float) -> list[Cost]:
    if prices is None:
        return []
    inputs, outputs = counts["input_tokens"], counts["output_tokens"]
    totals: dict[Literal["tokens", "gpu-hour"], float | None] = {
        "tokens": token_cost(prices, inputs, counts["cached_tokens"], outputs),
        "gpu-hour": None if prices.gpu_hour is None else float(prices.gpu_hour) * duration_s / 3600,
    }

    def each(total: float, units: float) -> float | None:
        return float(f"{total / units:.6g}") if units else None

    return [
        Cost(
            basis=basis,
            currency=prices.currency,
            total=round(total, 10),
            per_request=each(total, counts["requests"] - counts["errors"]),
            per_million_tokens=each(total, (inputs + outputs) / 1e6),
            per_million_output_tokens=each(total, outputs / 1e6),
        )
        for basis, total in totals.items()
        if total is not None
    ]
