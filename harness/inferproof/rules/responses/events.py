"""The events of a streamed response."""

import warnings
from collections import defaultdict

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.routes import RESPONSES
from inferproof.api.routes.responses import ENDS
from inferproof.api.values import as_dict, as_int, as_list, as_str
from inferproof.rules.responses.body import is_response, output_of, response_of
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, rule, shown, universal_rule
from inferproof.rules.scope import BAD_FRAMING, content_events
from inferproof.rules.sources import sdk, spec
from inferproof.rules.streaming import official_client as helper
from inferproof.vocabulary import Stage

_HELPER = sdk("lib/streaming/responses/_responses.py#L431")
_BROKEN_STREAM = (
    *BAD_FRAMING,
    "responses.event-numbers",
    "responses.event-order",
    "responses.stream-end",
    "responses.shape",
)
_TEXT, _ARGUMENTS = "response.output_text", "response.function_call_arguments"
_ITEM_OF = {f"{_TEXT}.delta": "message", f"{_ARGUMENTS}.delta": "function_call"}


def events_of(exchange: Exchange) -> list[Json]:
    return content_events(exchange) if is_response(exchange) and exchange.request.streams else []


@universal_rule(
    "responses.event-numbers",
    MUST,
    "Every event has a `type`, the same as its SSE name if it has one, and a rising `sequence_number`.",
    why="Clients dispatch on the type, typed ones refuse an event without a number, and resuming skips by it.",
    source=spec("ResponseStreamEvent"),
    stage=Stage.POSTPROCESS,
    on=(RESPONSES,),
)
def event_numbers(exchange: Exchange) -> Judgement:
    events, last = events_of(exchange), -1
    for event in events:
        number = as_int(event.get("sequence_number"))
        if not as_str(event.get("type")):
            return Broken("an event with a type", shown(event))
        if number is None or number <= last:
            got = f"{shown(event.get('sequence_number'))} in {shown(event['type'])}"
            return Broken(f"a sequence_number of {last + 1} or more", got)
        last = number
    for sent in exchange.reply.events if events else ():
        kind = as_dict(sent.json).get("type")
        if kind and sent.name not in (None, "", "message", kind):
            return Broken(f"the SSE name {shown(kind)}", shown(sent.name))
    return HELD if events else None


@universal_rule(
    "responses.event-order",
    MUST,
    "`response.created` is first, the response keeps its id, and an item and its part are added before their deltas.",
    why="The official client's stream helper raises, and other clients drop the text.",
    source=_HELPER,
    stage=Stage.POSTPROCESS,
    explained_by=BAD_FRAMING,
    on=(RESPONSES,),
)
def event_order(exchange: Exchange) -> Judgement:
    events = [event for event in events_of(exchange) if event.get("type")]
    if not events:
        return None
    if events[0]["type"] != "response.created":
        return Broken("'response.created' first", shown(events[0]["type"]))
    first_id = as_dict(events[0].get("response")).get("id")
    items: dict[int | None, Json] = {}
    parts: set[tuple[int | None, int | None]] = set()
    for event in events:
        kind, (index, part) = as_str(event["type"]), _place(event)
        if "response" in event and (later_id := as_dict(event["response"]).get("id")) != first_id:
            return Broken(f"the id {shown(first_id)} throughout", f"{shown(later_id)} in {kind!r}")
        if kind == "response.output_item.added":
            if index is None or index in items:
                return Broken("a new output_index for each item", shown(event))
            items[index] = as_dict(event.get("item"))
        elif kind == "response.content_part.added":
            parts.add((index, part))
        elif kind in _ITEM_OF:
            item = items.get(index, {})
            if item.get("type") != _ITEM_OF[kind] or event.get("item_id") != item.get("id"):
                return Broken(f"a {_ITEM_OF[kind]} item with this output_index and id, added earlier", shown(event))
            # The item can bring its part along.
            if kind.startswith(_TEXT) and (index, part) not in parts and not as_list(item.get("content")):
                return Broken("'response.content_part.added' before a part's deltas", shown(event))
    return HELD


def _place(event: Json) -> tuple[int | None, int | None]:
    return as_int(event.get("output_index")), as_int(event.get("content_index"))


@universal_rule(
    "responses.stream-end",
    MUST,
    "A stream ends with `response.completed`, `response.incomplete`, `response.failed` or an error.",
    why="Only that event has the status and the usage; without it the official client has no final response.",
    source=spec("ResponseStreamEvent", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=BAD_FRAMING,
    on=(RESPONSES,),
)
def stream_end(exchange: Exchange) -> Judgement:
    if not (is_response(exchange) and exchange.request.streams) or exchange.reply.error:
        return None
    kinds = [event.get("type") for event in events_of(exchange)]
    ends_once = [kind in ENDS for kind in kinds] == [*[False] * (len(kinds) - 1), True]
    kind = "no final event" if kinds[-1:] == ["response.output_item.done"] else "the stream just ends"
    kind = "events after the end" if any(one in ENDS for one in kinds) else kind
    got = f"the last events {shown(kinds[-3:])}"
    return HELD if ends_once else Broken("one final event, and none after it", got, kind=kind)


@universal_rule(
    "responses.end-names-status",
    SHOULD,
    "The last event is named after the response's status.",
    why="A client that acts on `response.completed` takes a cut answer for a whole one.",
    source=spec("ResponseCompletedEvent and ResponseIncompleteEvent", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("responses.shape", "responses.status-details"),
    on=(RESPONSES,),
)
def end_names_status(exchange: Exchange) -> Judgement:
    for event in events_of(exchange)[-1:]:
        name = f"response.{as_dict(event.get('response')).get('status')}"
        if event.get("type") in ENDS and name in ENDS:
            return expect(event["type"] == name, repr(name), shown(event["type"]))
    return None


@universal_rule(
    "responses.deltas-add-up",
    MUST,
    "Joined deltas equal the text or arguments of the `.done` events and of the final response.",
    why="What the user watched and what the application stores, or sends back next turn, differ.",
    source=spec("ResponseStreamEvent", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=_BROKEN_STREAM,
    on=(RESPONSES,),
)
def deltas_add_up(exchange: Exchange) -> Judgement:
    events, response = events_of(exchange), response_of(exchange)
    if not (events and response and exchange.ok) or exchange.reply.finish_reason == "content_filter":
        return None
    told: dict[str, dict[str, str]] = {_TEXT: defaultdict(str), _ARGUMENTS: defaultdict(str)}
    in_pieces = [event.get("output_index") for event in events if event.get("type") == f"{_ARGUMENTS}.delta"]
    for event in events:
        subject, _, step = as_str(event.get("type")).rpartition(".")
        if subject in told and step in ("delta", "done"):
            name = "delta" if step == "delta" else "text" if subject == _TEXT else "arguments"
            told[subject][f"the .{step} events"] += as_str(event.get(name))
        elif subject == "response.content_part" and as_dict(event.get("part")).get("type") == "output_text":
            source = "the .delta events" if step == "added" else "the finished parts"
            told[_TEXT][source] += as_str(event["part"].get("text"))
        elif (subject, step) == ("response.output_item", "added") and event.get("output_index") in in_pieces:
            # Clients append the deltas to what the item came with.
            _tell(told, "the .delta events", as_dict(event.get("item")))
        elif (subject, step) == ("response.output_item", "done"):
            _tell(told, "the finished items", as_dict(event.get("item")))
    for item in output_of(response):
        _tell(told, "the final response", item)
    # A cut stream need not close its items, and a call may come whole, without deltas.
    complete = response.get("status") == "completed"
    for subject, versions in told.items():
        owed = ["the final response", *(["the finished items"] if complete else [])]
        owed += ["the .delta events", *(["the .done events"] if complete else [])] if subject == _TEXT else []
        if not complete:
            versions.pop("the finished parts", None)
            if subject == _ARGUMENTS:
                continue
        (source, text), *others = ((name, versions[name]) for name in dict.fromkeys([*versions, *owed]))
        for name, other in others:
            if other != text:
                return Broken(
                    f"{shown(text)}, as in {source}", f"{shown(other)} in {name}", kind=_odd(subject, versions)
                )
    return HELD if any(any(versions.values()) for versions in told.values()) else None


def _odd(subject: str, versions: dict[str, str]) -> str:
    """Names the sources that differ from most. Each client reads only some of them."""
    usual = max(versions.values(), key=lambda text: (list(versions.values()).count(text), len(text)))
    names = sorted(name for name, text in versions.items() if text != usual)
    return ", ".join(f"{'text' if subject == _TEXT else 'arguments'} in {name}" for name in names)


def _tell(told: dict[str, dict[str, str]], source: str, item: Json) -> None:
    if item.get("type") == "message":
        told[_TEXT][source] += "".join(as_str(as_dict(part).get("text")) for part in as_list(item.get("content")))
    elif item.get("type") == "function_call":
        told[_ARGUMENTS][source] += as_str(item.get("arguments"))


@rule(
    "responses.official-client",
    MUST,
    "The official client's stream helper reads the stream to its end.",
    why="`client.responses.stream` raises in the application.",
    source=_HELPER,
    stage=Stage.POSTPROCESS,
    explained_by=_BROKEN_STREAM,
    on=(RESPONSES,),
)
def official_client(exchange: Exchange) -> Judgement:
    if not (events_of(exchange) and exchange.ok):
        return None
    with helper.replaying(exchange) as client, warnings.catch_warnings(action="ignore"):
        try:
            with client.responses.stream(model="replayed", input="") as stream:
                for _ in stream:
                    pass
        except Exception as error:
            return Broken("a stream that the helper reads", f"it raised {shown(error)}")
    return HELD
