"""The cost of a call, in exact decimals."""

import decimal
import time
from decimal import Decimal

from inferproof_reference.call import Call, Charge, Outcome, Usage
from inferproof_reference.config import Prices

# Wide enough for any price times any count; rounding would be an error.
EXACT = decimal.Context(prec=60, traps=[decimal.Inexact])
FREE_OUTCOMES = ("blocked", "failed")


def cost_of(usage: Usage, prices: Prices, *, batch: bool) -> Decimal:
    cached_price = prices.input if prices.cached_input is None else prices.cached_input
    prompt = EXACT.fma(usage.prompt - usage.cached, prices.input, EXACT.multiply(usage.cached, cached_price))
    return EXACT.divide(EXACT.fma(usage.completion, prices.output, prompt), 2_000_000 if batch else 1_000_000)


def format_cost(cost: Decimal) -> str:
    """Without an exponent or trailing zeros."""
    return f"{cost.normalize(EXACT):f}"


def charge_for(call: Call, usage: Usage, prices: Prices, outcome: Outcome) -> Charge:
    cost = Decimal(0) if outcome in FREE_OUTCOMES else cost_of(usage, prices, batch=call.batch_id is not None)
    who = (call.id, call.account.name, int(time.time()), call.route, call.model, call.batch_id)
    return Charge(*who, outcome, usage.prompt, usage.cached, usage.completion, format_cost(cost))
