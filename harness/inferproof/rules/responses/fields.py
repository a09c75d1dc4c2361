"""What typed clients need of a response and its events, beyond what the official Python client does."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.routes import RESPONSES
from inferproof.api.routes.responses import ENDS
from inferproof.api.values import as_dict, as_int, as_list, as_str
from inferproof.rules.fields import Index, Name, Object, Objects, fields, misfit, one_of, optional
from inferproof.rules.responses.body import output_of, response_of
from inferproof.rules.responses.events import events_of
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, shown, universal_rule
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

_OVER = fields(status=optional(one_of("completed", "incomplete", "failed")))  # a hosted tool's call can fail
_BEGUN = fields(status=optional(one_of("in_progress", "queued")))
_OPTIONAL = {
    **dict.fromkeys(("error", "incomplete_details", "metadata", "reasoning", "text", "usage"), Object),
    **dict.fromkeys(("temperature", "top_p", "completed_at"), float),
    **dict.fromkeys(("previous_response_id", "user", "service_tier"), str),
    **dict.fromkeys(("max_output_tokens", "max_tool_calls", "top_logprobs"), Index),
    **dict.fromkeys(("store", "background"), bool),
    "truncation": one_of("auto", "disabled"),
}
_RESPONSE = fields(
    id=Name,
    object=one_of("response"),
    created_at=float,
    model=Name,
    output=Objects,
    tools=Objects,
    parallel_tool_calls=bool,
    **{name: optional(kind) for name, kind in _OPTIONAL.items()},
)
_MODE = fields(tool_choice=one_of("none", "auto", "required"))
_TYPED, _NAMED = fields(type=Name), fields(name=Name)
_FORMAT = fields(name=Name, schema=Object)
_DETAILS = {
    "input_tokens_details": fields(cached_tokens=Index),
    "output_tokens_details": fields(reasoning_tokens=Index),
}
_USAGE = fields(**dict.fromkeys(_DETAILS, Object))
_ITEMS = {
    "message": fields(id=Name, role=one_of("assistant"), content=Objects, status=Name),
    "function_call": fields(id=optional(Name), call_id=Name, name=Name, arguments=str),
    "reasoning": fields(id=Name, summary=Objects, content=optional(Objects)),
}
_OUTPUT_TEXT = fields(text=str, annotations=Objects, logprobs=optional(Objects))
_IN_ITEM = {"item_id": Name, "output_index": Index}
_IN_PART = _IN_ITEM | {"content_index": Index}
_EVENTS = {
    **{f"output_item.{step}": fields(output_index=Index, item=Object) for step in ("added", "done")},
    **{f"content_part.{step}": fields(**_IN_PART, part=Object) for step in ("added", "done")},
    **{step: fields(response=Object) for step in ("created", "in_progress")},
    "output_text.delta": fields(**_IN_PART, delta=str, logprobs=Objects),
    "output_text.done": fields(**_IN_PART, text=str, logprobs=Objects),
    "reasoning_text.delta": fields(**_IN_PART, delta=str),
    "reasoning_summary_text.delta": fields(**_IN_ITEM, summary_index=Index, delta=str),
    "function_call_arguments.delta": fields(**_IN_ITEM, delta=str),
    "function_call_arguments.done": fields(**_IN_ITEM, arguments=str),
}
_UNREADABLE = ("responses.shape", "responses.event-numbers", "responses.event-order", "responses.stream-end")


def _of_part(part: Any) -> Broken | None:
    return misfit(part, _OUTPUT_TEXT, "a text part") if as_dict(part).get("type") == "output_text" else None


def _of_item(item: Json) -> Iterator[Broken | None]:
    kind = as_str(item.get("type"))
    yield misfit(item, _ITEMS.get(kind), f"a {kind} item")
    yield from map(_of_part, as_list(item.get("content")) if kind == "message" else [])


def _of_response(response: Json) -> Iterator[Broken | None]:
    yield misfit(response, _RESPONSE, "the response")
    choice = response.get("tool_choice")
    yield misfit(choice, _TYPED, "tool_choice") if isinstance(choice, dict) else misfit(response, _MODE, "the response")
    for tool in map(as_dict, as_list(response.get("tools"))):
        yield misfit(tool, _NAMED if tool.get("type") == "function" else _TYPED, "a tool")
    if (wanted := as_dict(as_dict(response.get("text")).get("format"))).get("type") == "json_schema":
        yield misfit(wanted, _FORMAT, "text.format")
    if usage := as_dict(response.get("usage")):
        yield misfit(usage, _USAGE, "usage")
        yield from (misfit(as_dict(usage.get(name)), owed, name) for name, owed in _DETAILS.items())
    for item in output_of(response):
        yield from _of_item(item)
        if response.get("status") == "completed":
            yield misfit(item, _OVER, "an item of a completed response")


def _of_event(event: Json, *, completed: bool) -> Iterator[Broken | None]:
    kind = as_str(event.get("type"))
    yield misfit(event, _EVENTS.get(kind.removeprefix("response.")), kind)
    if kind in ("response.created", "response.in_progress"):
        yield from _of_response(as_dict(event.get("response")))
        yield misfit(as_dict(event.get("response")), _BEGUN, kind)
    elif "item" in event:
        yield from _of_item(as_dict(event["item"]))
        if completed and kind.endswith(".done"):
            yield misfit(as_dict(event["item"]), _OVER, kind)
    elif "part" in event:
        yield _of_part(event["part"])


@universal_rule(
    "responses.typed-fields",
    SHOULD,
    "A response, its items, its usage and each event have their required fields, and every field has its type.",
    why="Clients in typed languages, and those that validate, refuse the whole reply or drop the event.",
    source=spec("Response and ResponseStreamEvent"),
    stage=Stage.POSTPROCESS,
    explained_by=(*_UNREADABLE, "usage.adds-up"),
    on=(RESPONSES,),
)
def typed_fields(exchange: Exchange) -> Judgement:
    if not (response := response_of(exchange)):
        return None
    completed = response.get("status") == "completed"
    flaws = (flaw for event in events_of(exchange) for flaw in _of_event(event, completed=completed))
    return next(filter(None, _of_response(response)), None) or next(filter(None, flaws), HELD)


def _identity(item: Json) -> str:
    return shown({name: item[name] for name in ("type", "id", "call_id", "name") if item.get(name)}, 300)


def _unclosed(events: list[Json]) -> Broken | None:
    steps = Counter((as_str(event.get("type")), as_int(event.get("output_index"))) for event in events)
    for (kind, index), count in steps.items():
        subject, _, step = kind.rpartition(".")
        closed = steps[f"{subject}.done", index]
        opens = step == "added" and not subject.endswith("annotation")
        if (opens and closed != count) or (step == "delta" and not closed):
            return Broken(f"one {subject}.done for what {kind} began at output_index {index}", str(closed))
    return None


@universal_rule(
    "responses.item-course",
    SHOULD,
    "A streamed item is added and done once, and keeps its place, `id`, `call_id` and name to the final response.",
    why="Clients match events to items by these, so they show an item twice, or answer a call that nobody made.",
    source=spec("ResponseStreamEvent", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=(*_UNREADABLE, "responses.deltas-add-up"),
    on=(RESPONSES,),
)
def item_course(exchange: Exchange) -> Judgement:
    events, response = events_of(exchange), response_of(exchange)
    if not (events and response and response.get("status") == "completed"):
        return None
    final, done = dict(enumerate(output_of(response))), set()
    for event in (one for one in events if "output_index" in one and one.get("type") not in ENDS):
        kind, index = as_str(event.get("type")), as_int(event["output_index"])
        item = final.get(-1 if index is None else index)
        if item is None:
            return Broken(f"an output_index of one of the {len(final)} final items", shown(event))
        if index in done:
            return Broken("no event for an item that is done", shown(event))
        if "item" in event and _identity(as_dict(event["item"])) != _identity(item):
            return Broken(
                f"{_identity(item)}, as in the final response", f"{_identity(as_dict(event['item']))} in {kind}"
            )
        if "item_id" in event and event["item_id"] != item.get("id"):
            return Broken(f"the item_id {shown(item.get('id'))}", f"{shown(event['item_id'])} in {kind}")
        if kind == "response.output_item.done":
            done.add(index)
    if unannounced := final.keys() - done:
        return Broken("response.output_item.done for every item", f"none for {_identity(final[unannounced.pop()])}")
    return _unclosed(events) or HELD
