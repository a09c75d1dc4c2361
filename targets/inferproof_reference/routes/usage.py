"""GET /v1/usage: a key's own charges."""

from aiohttp import web

from inferproof_reference.billing.ledger import Ledger
from inferproof_reference.call import Call, Json
from inferproof_reference.routes.paging import page, page_size

FILTERS = ("request_id", "batch_id", "model", "outcome")


async def usage(ledger: Ledger, currency: str, request: web.Request, call: Call) -> Json:
    filters = {name: request.query[name] for name in FILTERS if name in request.query}
    size = page_size(request, 100, 10_000)
    charges, totals = await ledger.statement(call.account.name, filters, request.query.get("after"), size + 1)
    return page(charges, size, "request_id") | {"totals": totals, "currency": currency}
