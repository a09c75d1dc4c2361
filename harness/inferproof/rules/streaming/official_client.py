"""The official client, fed a recorded reply, reads what the wire said."""

import warnings
from typing import Any

import httpx

from inferproof.api.exchange import Exchange
from inferproof.api.routes import CHAT
from inferproof.api.values import as_int
from inferproof.rules import sources
from inferproof.rules.rule import MUST, Broken, Judgement, expect, rule, shown
from inferproof.rules.scope import WITH_CHOICES, is_completion
from inferproof.vocabulary import Stage

Reading = dict[int, tuple[str, str | None]]  # each choice's text and finish


@rule(
    "streaming.official-client",
    MUST,
    "The official Python client, its stream helper included, reads a reply without error and finds what it holds.",
    why="Most applications see the endpoint only through this client.",
    source=sources.sdk("lib/streaming/chat/_completions.py#L374"),
    stage=Stage.POSTPROCESS,
    explained_by=(
        *("streaming.content-type", "streaming.encoding", "streaming.event-end", "streaming.event-data"),
        *("streaming.chunk-shape", "streaming.finish", "streaming.done"),
        *("sampling.json", "sampling.shape", "sampling.choices", "sampling.finish-reason"),
    ),
    on=WITH_CHOICES,
)
def official_client(exchange: Exchange) -> Judgement:
    if exchange.request.route not in WITH_CHOICES or not is_completion(exchange):
        return None
    if not exchange.reply.choices or not _begin_in_order(exchange):
        return None
    read = _read_chat_stream if exchange.request.route is CHAT and exchange.request.streams else _read_plainly
    client = replaying(exchange)
    try:
        with client, warnings.catch_warnings(action="ignore"):
            reading = read(client, exchange)
    except Exception as error:
        return Broken("the client reads the reply", f"it raises {shown(error)}")
    on_wire = {choice.index: (choice.text, choice.finish_reason) for choice in exchange.reply.choices}
    if exchange.reply.filtered:
        return None
    return expect(reading == on_wire, shown(on_wire), f"the client reads {shown(reading)}")


def _begin_in_order(exchange: Exchange) -> bool:
    """Choices may interleave freely, but the helper cannot cope with one that begins early. That is its own fault."""
    begun = list(dict.fromkeys(as_int(entry.get("index")) or 0 for entry in exchange.reply.entries))
    return not exchange.reply.streamed or begun == sorted(begun)


def replaying(exchange: Exchange) -> Any:
    import openai  # slow to import, and only this rule needs it

    def respond(_: httpx.Request) -> httpx.Response:
        headers = {"content-type": (exchange.header("content-type") or "").encode("ascii", "replace").decode()}
        return httpx.Response(200, headers=headers, content=(data for _, data in exchange.reads))

    http_client: Any = httpx.Client(transport=httpx.MockTransport(respond), trust_env=False)
    return openai.OpenAI(api_key="unused", base_url="http://recording.invalid", http_client=http_client, max_retries=0)


def _read_chat_stream(client: Any, _: Exchange) -> Reading:
    with client.chat.completions.stream(model="", messages=[]) as stream:
        for _event in stream:
            pass
        choices = stream.current_completion_snapshot.choices
    return {choice.index: (choice.message.content or "", choice.finish_reason) for choice in choices}


def _read_plainly(client: Any, exchange: Exchange) -> Reading:
    if exchange.request.route is CHAT:
        choices = client.chat.completions.create(model="", messages=[]).choices
        return {choice.index: (choice.message.content or "", choice.finish_reason) for choice in choices}
    result = client.completions.create(model="", prompt="", stream=exchange.request.streams)
    reading: Reading = {}
    for body in result if exchange.request.streams else [result]:
        for choice in body.choices:
            text, finish = reading.get(choice.index, ("", None))
            reading[choice.index] = text + (choice.text or ""), finish or choice.finish_reason
    return reading
