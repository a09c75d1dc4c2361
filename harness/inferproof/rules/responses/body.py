"""What a response object owes, whether it is the whole reply or the end of a stream."""

from collections.abc import Iterator

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.prompt import Json
from inferproof.api.routes import RESPONSES
from inferproof.api.routes.responses import ENDS
from inferproof.api.values import as_dict, as_list, as_str
from inferproof.rules.fields import Name, Object, Objects, Seconds, fields, misfit, one_of, optional
from inferproof.rules.json_text import json_problem
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, shown, universal_rule
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

_STATUSES = ("completed", "incomplete", "failed", "in_progress", "queued", "cancelled")
_REASONS = ("max_output_tokens", "content_filter", "max_messages", "steered", "reasoning_deadline_exceeded")
_RESPONSE = fields(
    id=Name,
    object=one_of("response"),
    created_at=Seconds,
    model=Name,
    status=optional(one_of(*_STATUSES)),
    output=Objects,
)
_ITEMS = {
    "message": fields(id=Name, role=one_of("assistant"), content=Objects),
    "function_call": fields(call_id=Name, name=Name, arguments=str),
}
_ITEM = fields(type=Name)
_TEXT_PART, _OTHER_PART = fields(text=str), fields(type=one_of("output_text", "refusal"))


def is_response(exchange: Exchange) -> bool:
    request = exchange.request
    return request.route is RESPONSES and request.legal and exchange.accepted and exchange.ending is Ending.COMPLETE


def response_of(exchange: Exchange) -> Json | None:
    if not is_response(exchange):
        return None
    reply = exchange.reply
    if reply.streamed:
        return next((as_dict(one.get("response")) for one in reversed(reply.chunks) if one.get("type") in ENDS), None)
    body = as_dict(reply.json)
    return None if reply.error and "status" not in body else body  # a bare error is another rule's finding


def id_of(exchange: Exchange) -> str:
    return as_str(as_dict(response_of(exchange)).get("id"))


def output_of(response: Json | None) -> list[Json]:
    return [as_dict(item) for item in as_list(as_dict(response).get("output"))]


def _misfits(response: Json) -> Iterator[Broken | None]:
    yield misfit(response, _RESPONSE, "the response")
    for name in ("id", "call_id"):
        ids = [found for item in output_of(response) if (found := as_str(item.get(name)))]
        yield Broken(f"a different `{name}` for each item", shown(ids)) if len(set(ids)) < len(ids) else None
    for item in output_of(response):
        kind = as_str(item.get("type"))
        yield misfit(item, _ITEMS.get(kind, _ITEM), f"a {kind or 'new'} item")
        for part in map(as_dict, as_list(item.get("content")) if kind == "message" else []):
            yield misfit(part, _TEXT_PART if part.get("type") == "output_text" else _OTHER_PART, "a message's part")


@universal_rule(
    "responses.shape",
    MUST,
    'A response has `id`, `object: "response"`, `created_at`, `model`, well-formed `output`, and no unknown `status`.',
    why="The official client's `output_text` comes out empty, and typed clients refuse the reply.",
    source=spec("Response"),
    stage=Stage.POSTPROCESS,
    on=(RESPONSES,),
)
def shape(exchange: Exchange) -> Judgement:
    response = response_of(exchange)
    return None if response is None else next(filter(None, _misfits(response)), HELD)


@universal_rule(
    "responses.status-details",
    SHOULD,
    "A response that is over says so: `incomplete` with a reason, `failed` with an `error`, or `completed`.",
    why="The client cannot tell a token limit, which it can raise, from a filter or a fault.",
    source=spec("Response.incomplete_details"),
    stage=Stage.POSTPROCESS,
    explained_by=("responses.shape",),
    on=(RESPONSES,),
)
def status_details(exchange: Exchange) -> Judgement:
    response = response_of(exchange) or {}
    status, details = response.get("status"), response.get("incomplete_details")
    if status == "incomplete":
        known = as_dict(details).get("reason") in _REASONS
        return expect(known, "a documented incomplete_details.reason, such as 'max_output_tokens'", shown(details))
    if status == "completed" and as_dict(details).get("reason"):
        return Broken("'incomplete', or no reason for being so", f"'completed', with {shown(details)}")
    if status == "failed":
        return misfit(response, fields(error=Object), "a failed response") or HELD
    if status in ("in_progress", "queued") and not exchange.request.json.get("background"):
        return Broken("a final status", shown(status))
    return None


@universal_rule(
    "responses.cut-item",
    SHOULD,
    "The message or call that `max_output_tokens` cuts short does not have the status `completed`.",
    why="A client that goes by the item's status stores or acts on half an answer.",
    source=spec("OutputMessage.status", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("responses.shape", "responses.status-details"),
    optional=True,
    on=(RESPONSES,),
)
def cut_item(exchange: Exchange) -> Judgement:
    response = response_of(exchange)
    if not output_of(response) or exchange.reply.finish_reason != "length":
        return None
    last, usage = output_of(response)[-1], exchange.reply.usage
    # With tools, the cap may have fallen after the message, in a call that was then left out.
    cut_text = last.get("type") == "message" and exchange.reply.text and not exchange.request.json.get("tools")
    cut_call = last.get("type") == "function_call" and json_problem(as_str(last.get("arguments")) or "{}")
    if not (usage and usage.completion == exchange.request.cap and (cut_text or cut_call) and last.get("status")):
        return None
    return expect(last["status"] != "completed", "'incomplete', like the response that holds it", "'completed'")
