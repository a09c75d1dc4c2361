"""The kinds of tool that Responses has beside functions. An endpoint may refuse each, if it says so."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.routes import RESPONSES
from inferproof.api.values import as_str
from inferproof.rules.outcomes import declined, judge_no_crash, judge_served, not_offered
from inferproof.rules.responses.body import output_of, response_of
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, rule, shown
from inferproof.rules.sources import spec
from inferproof.rules.tools.reading import finished
from inferproof.vocabulary import Stage


def calls_of(exchange: Exchange) -> list[Json]:
    return [item for item in output_of(response_of(exchange)) if as_str(item.get("type")).endswith("_call")]


def names_the_kind(refusal: Exchange) -> bool:
    """Or it sends the user looking for a field that such a tool does not have."""
    message = refusal.reply.error.message.lower() if refusal.reply.error else ""
    kinds = (tool["type"] for tool in refusal.request.json["tools"] if tool["type"] != "function")
    return not_offered(refusal) or any(word in message for word in ("type", *kinds))


def _judge_refusal(exchange: Exchange) -> Judgement:
    if declined(exchange) and not names_the_kind(exchange):
        return Broken("a refusal that names the tool's type", exchange.summary(), kind="a misleading refusal")
    return None if exchange.ok else judge_no_crash(exchange)


def _judge_call(exchange: Exchange, later: Exchange | None, wanted: Json, text_field: str) -> Judgement:
    if later:
        return judge_served(later, "the call and its result, sent back")
    if not finished(exchange):
        return _judge_refusal(exchange)
    for call in calls_of(exchange):
        if any(call.get(name) != value for name, value in wanted.items()) or not isinstance(call.get(text_field), str):
            return Broken(f"a call with {shown(wanted)} and `{text_field}`", shown(call), kind="a call in another form")
    return HELD if calls_of(exchange) else Broken("a call, which is required", "none", kind="the tool is dropped")


@rule(
    "tools.namespace",
    SHOULD,
    "A `namespace` tool is refused by its type, or a call of its function has that `name` and `namespace`.",
    why="Codex keeps its sub-agents and MCP servers in namespaces. It loses them, or cannot find the function.",
    source=spec("NamespaceToolParam"),
    stage=Stage.POSTPROCESS,
    explained_by=("responses.shape",),
    optional=True,
    on=(RESPONSES,),
)
def namespace(exchange: Exchange, later: Exchange | None = None) -> Judgement:
    [tool] = exchange.request.json["tools"]
    wanted = {"type": "function_call", "name": tool["tools"][0]["name"], "namespace": tool["name"]}
    return _judge_call(exchange, later, wanted, "arguments")


@rule(
    "tools.custom",
    SHOULD,
    "A `custom` tool is refused by its type, or its call is a `custom_tool_call` with the text in `input`.",
    why="Under the names of OpenAI's models, Codex edits files with such a tool.",
    source=spec("CustomToolParam"),
    stage=Stage.POSTPROCESS,
    explained_by=("responses.shape",),
    optional=True,
    on=(RESPONSES,),
)
def custom(exchange: Exchange, later: Exchange | None = None) -> Judgement:
    [tool] = exchange.request.json["tools"]
    return _judge_call(exchange, later, {"type": "custom_tool_call", "name": tool["name"]}, "input")


@rule(
    "tools.built-in",
    SHOULD,
    "A request with a built-in tool such as `web_search` is served, or refused by the tool's type.",
    why="Agents offer such tools by default, and the user has to learn which setting to turn off.",
    source=spec("WebSearchTool", derived=True),
    stage=Stage.GATEWAY,
    optional=True,
    on=(RESPONSES,),
)
def built_in(exchange: Exchange) -> Judgement:
    return HELD if exchange.ok else _judge_refusal(exchange)
