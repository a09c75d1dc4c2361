"""What typed clients need of a response and its events, beyond what the official Python client does."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.values import as_dict, as_int, as_list, as_str
from inferproof.rules.fields import INDEX, NAME, OBJECT, OBJECTS, TEXT, Kind, exactly, misfit
from inferproof.rules.responses.body import ENDS, Json, output_of, response_of
from inferproof.rules.responses.events import events_of
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, shown, universal_rule
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage


def _or_null(kind: Kind) -> Kind:
    return Kind(f"{kind.description}, or null", lambda value: value is None or kind.fits(value))


def _one_of(*names: str) -> Kind:
    return Kind(f"one of {', '.join(names)}", lambda value: value in names)


_BOOLEAN = Kind("true or false", lambda value: type(value) is bool)
_NUMBER = Kind("a number", lambda value: type(value) in (int, float))
_OVER = _one_of("completed", "incomplete")
_OPTIONAL = {
    **dict.fromkeys(("error", "incomplete_details", "metadata", "reasoning", "text", "usage"), OBJECT),
    **dict.fromkeys(("temperature", "top_p", "completed_at"), _NUMBER),
    **dict.fromkeys(("previous_response_id", "user", "service_tier"), TEXT),
    **dict.fromkeys(("max_output_tokens", "max_tool_calls", "top_logprobs"), INDEX),
    **dict.fromkeys(("store", "background"), _BOOLEAN),
    "truncation": _one_of("auto", "disabled"),
}
_RESPONSE = {
    "id": NAME,
    "object": exactly("response"),
    "created_at": _NUMBER,
    "model": NAME,
    "output": OBJECTS,
    "tools": OBJECTS,
    "parallel_tool_calls": _BOOLEAN,
    "tool_choice": Kind(
        "a mode, or an object with a type",
        lambda value: value in ("none", "auto", "required") or bool(as_dict(value).get("type")),
    ),
    **{name: _or_null(kind) for name, kind in _OPTIONAL.items()},
}
_DETAILS = {"input_tokens_details": "cached_tokens", "output_tokens_details": "reasoning_tokens"}
_ITEMS = {
    "message": {"id": NAME, "role": exactly("assistant"), "content": OBJECTS, "status": NAME},
    "function_call": {"id": _or_null(NAME), "call_id": NAME, "name": NAME, "arguments": TEXT},
    "reasoning": {"id": NAME, "summary": OBJECTS, "content": _or_null(OBJECTS)},
}
_OUTPUT_TEXT = {"text": TEXT, "annotations": OBJECTS, "logprobs": _or_null(OBJECTS)}
_IN_ITEM = {"item_id": NAME, "output_index": INDEX}
_IN_PART = _IN_ITEM | {"content_index": INDEX}
_EVENTS = {
    **{f"output_item.{step}": {"output_index": INDEX, "item": OBJECT} for step in ("added", "done")},
    **{f"content_part.{step}": _IN_PART | {"part": OBJECT} for step in ("added", "done")},
    **{step: {"response": OBJECT} for step in ("created", "in_progress")},
    "output_text.delta": _IN_PART | {"delta": TEXT, "logprobs": OBJECTS},
    "output_text.done": _IN_PART | {"text": TEXT, "logprobs": OBJECTS},
    "reasoning_text.delta": _IN_PART | {"delta": TEXT},
    "reasoning_summary_text.delta": _IN_ITEM | {"summary_index": INDEX, "delta": TEXT},
    "function_call_arguments.delta": _IN_ITEM | {"delta": TEXT},
    "function_call_arguments.done": _IN_ITEM | {"arguments": TEXT},
}
_UNREADABLE = ("responses.shape", "responses.event-numbers", "responses.event-order", "responses.stream-end")


def _of_part(part: Any) -> Broken | None:
    return misfit(part, _OUTPUT_TEXT, "a text part") if as_dict(part).get("type") == "output_text" else None


def _of_item(item: Json) -> Iterator[Broken | None]:
    kind = as_str(item.get("type"))
    yield misfit(item, _ITEMS.get(kind, {}), f"a {kind} item")
    yield from map(_of_part, as_list(item.get("content")) if kind == "message" else [])


def _of_response(response: Json) -> Iterator[Broken | None]:
    yield misfit(response, _RESPONSE, "the response")
    for tool in map(as_dict, as_list(response.get("tools"))):
        yield misfit(tool, {"name": NAME} if tool.get("type") == "function" else {"type": NAME}, "a tool")
    if (wanted := as_dict(as_dict(response.get("text")).get("format"))).get("type") == "json_schema":
        yield misfit(wanted, {"name": NAME, "schema": OBJECT}, "text.format")
    if usage := as_dict(response.get("usage")):
        yield misfit(usage, dict.fromkeys(_DETAILS, OBJECT), "usage")
        yield from (misfit(as_dict(usage.get(name)), {count: INDEX}, name) for name, count in _DETAILS.items())
    for item in output_of(response):
        yield from _of_item(item)
        if response.get("status") == "completed":
            yield misfit(item, {"status": _or_null(_OVER)}, "an item of a completed response")


def _of_event(event: Json, *, completed: bool) -> Iterator[Broken | None]:
    kind = as_str(event.get("type"))
    yield misfit(event, _EVENTS.get(kind.removeprefix("response."), {}), kind)
    if kind in ("response.created", "response.in_progress"):
        yield from _of_response(as_dict(event.get("response")))
        yield misfit(as_dict(event.get("response")), {"status": _or_null(_one_of("in_progress", "queued"))}, kind)
    elif "item" in event:
        yield from _of_item(as_dict(event["item"]))
        if completed and kind.endswith(".done"):
            yield misfit(as_dict(event["item"]), {"status": _or_null(_OVER)}, kind)
    elif "part" in event:
        yield _of_part(event["part"])


@universal_rule(
    "responses.typed-fields",
    SHOULD,
    "A response, its items, its usage and each event have their required fields, and every field has its type.",
    why="Clients in typed languages, and those that validate, refuse the whole reply or drop the event.",
    source=spec("Response and ResponseStreamEvent"),
    stage=Stage.POSTPROCESS,
    explained_by=(*_UNREADABLE, "responses.usage"),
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
        if (step == "added" and not subject.endswith("annotation") and closed != count) or (
            step == "delta" and not closed
        ):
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
