"""Calls that show how /messages is spelt. The other areas' checks run on this route too."""

import copy
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce

from inferproof.api.capabilities import LONG_ANSWER, SHORT_ANSWER
from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Prompt, Text, Tool, ToolCall, assistant, system, tool_result, user
from inferproof.checks.check import Inconclusive, Phase, Unsupported, check
from inferproof.checks.filler import tag, words
from inferproof.checks.probe import Probe
from inferproof.rules.catalogue import rules_in
from inferproof.rules.messages import endings, errors, events, requests, shapes
from inferproof.rules.messages.official_client import official_client
from inferproof.rules.outcomes import declined
from inferproof.rules.rule import HELD

_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_WEATHER = Tool("get_weather", _CITY, "Gives the weather in a city.")
_MARK = {"cache_control": {"type": "ephemeral"}}
_COUNTED_FIELDS = ("model", "system", "messages", "tools")
_CACHED_WORDS, _FEW_WORDS, _ROOMY_WINDOW = 1300, 60, 4096  # hosted caches start at 1,024 tokens
_LEAST_THINKING_BUDGET, _MOST_EVENTS = 1024, 300


def _ask(probe: Probe, request: Request) -> Exchange:
    exchange = probe.send(request)
    probe.judge(official_client, exchange)
    return exchange


@check([*rules_in(shapes, events, errors), endings.stop_reason, official_client], Phase.BASICS, each_route=True)
def blocks_and_events(probe: Probe) -> None:
    """Ask for text that ends, text that max_tokens cuts, tool calls and an error, streamed and not."""
    if not probe.capabilities.streams:
        probe.unsupported("The route does not stream.", *rules_in(events), errors.stream_error, official_client)
    for mode in probe.delivery_modes():
        _ask(probe, probe.build(SHORT_ANSWER, mode, cap=probe.room_for(16)))
        _ask(probe, probe.build(LONG_ANSWER, mode, cap=8))
        both = "Call get_weather for both Zürich and 東京."
        calls = probe.build(both, mode, cap=probe.room_for(96), tools=[_WEATHER], tool_choice="required")
        if declined(_ask(probe, calls)):
            _ask(probe, calls.changed(tool_choice=None))
    probe.send(probe.build(SHORT_ANSWER, legal=False).with_fields(messages=7))
    probe.inconclusive("The model called no tool in a stream.", events.tool_input)
    probe.inconclusive("No stream failed in this run.", errors.stream_error)


@check([endings.stop_sequence, endings.stop_named], each_route=True)
def named_stop(probe: Probe) -> None:
    """Stop at a word of the model's own reply, behind a sequence that does not occur."""
    request = probe.build("Repeat exactly: maple harbor violet candle river", cap=probe.room_for(24))
    free = probe.send(request)
    said = re.findall(r"\w{2,}", free.reply.text)
    stop = next((word for word in said[1:] if free.reply.text.index(word) > len(said[0])), None)
    if stop is None:
        raise Inconclusive("The model's reply was too short to stop in.")
    for mode in probe.delivery_modes():
        stopped = probe.send(request.changed(stops=["@@never@@", stop], **mode.options))
        if declined(stopped):
            raise Unsupported(f"Stop sequences are refused ({stopped.summary()}).")
        probe.judge(endings.stop_named, free, stopped)
    probe.inconclusive("The reply did not end where the stop sequence had stood in the one before.", endings.stop_named)


@check([requests.key_headers, requests.key_checked], each_route=True)
def key_in_both_headers(probe: Probe) -> None:
    """Send the key, and a wrong one, in x-api-key and as a bearer token."""
    names = ("Authorization", "x-api-key")
    if not probe.target.api_key() or probe.profile.api_key_header.lower() not in map(str.lower, names):
        raise Unsupported("The target takes no key, or takes it in a header of its own.")
    calls = [replace(probe.build(SHORT_ANSWER, cap=1), key_header=name) for name in names]
    for call in calls:
        probe.judge(requests.key_headers, probe.send(call))
    wrong = [probe.send_once(replace(call, key="wrong", legal=False)) for call in calls]
    probe.judge(requests.key_checked, *wrong)
    if all(one.answered for one in wrong):
        raise Unsupported("The endpoint refused no call for its key.")


def _with_cache_marks(request: Request) -> Request:
    body = copy.deepcopy(request.json)
    for blocks in (body["system"], body.get("tools"), body["messages"][-1]["content"]):
        if isinstance(blocks, list):
            blocks[-1] |= _MARK
    return request.with_fields(**body)


def _with_failed_tool(request: Request) -> Request:
    messages = copy.deepcopy(request.json["messages"])
    for block in messages[-1]["content"]:
        block |= {"is_error": True} if block["type"] == "tool_result" else {}
    return request.with_fields(messages=messages)


def _with_beta_header(request: Request) -> Request:
    return replace(request, headers=(*request.headers, ("anthropic-beta", "interleaved-thinking-2025-05-14")))


_HABITS: Mapping[str, Callable[[Request], Request]] = {
    "`cache_control`": _with_cache_marks,
    "`metadata`": lambda request: request.changed(user="inferproof"),
    "an `anthropic-beta` header": _with_beta_header,
    "`is_error` in a tool's result": _with_failed_tool,
}


def _agents_turn(probe: Probe, *, tools: bool) -> Request:
    """Each part is long enough to be missed in a count, and new, so that no cache holds it."""
    rules, purpose, result = (f"{tag()} {words(32, start)}" for start in range(3))
    turns = [system(Text(rules)), user(Text("What is the weather in Oslo?"))]
    if not tools:
        return probe.build(turns, cap=1)
    call = ToolCall("toolu_01", _WEATHER.name, '{"city":"Oslo"}')
    turns += [assistant(call), tool_result(call.id, (Text(result),))]
    return probe.build(turns, cap=1, tools=[replace(_WEATHER, description=purpose)])


@check([requests.agent_habits, requests.count_tokens], each_route=True)
def agents_request(probe: Probe) -> None:
    """Send a tool loop plainly and as agents do, and have its tokens counted."""
    tools = probe.send(_agents_turn(probe, tools=True)).ok  # after this, the template is cached for all alike
    plain = probe.send(request := _agents_turn(probe, tools=tools))
    if not plain.ok:
        raise Inconclusive(f"A request with a system prompt was not served ({plain.summary()}).")

    def varied(*habits: Callable[[Request], Request]) -> Exchange:
        return probe.send(reduce(lambda request, habit: habit(request), habits, _agents_turn(probe, tools=tools)))

    together = varied(*_HABITS.values())
    if requests.agent_habits.judge(plain, together, what="") is not HELD:
        for what, habit in _HABITS.items():
            probe.judge(requests.agent_habits, plain, varied(habit), what=what)
    if not probe.broken(requests.agent_habits):
        probe.judge(requests.agent_habits, plain, together, what="all that agents add")

    beta = probe.send(replace(request, path=f"{request.path}?beta=true"))
    probe.judge(requests.agent_habits, plain, beta, what="`?beta=true`, which the client's beta methods add")

    asked = request.without(*request.json.keys() - _COUNTED_FIELDS)
    counted = probe.send(replace(asked, path=f"{asked.path}/count_tokens"))
    probe.judge(requests.count_tokens, counted, plain)
    if declined(counted):
        probe.unsupported(f"There is no count_tokens ({counted.summary()}).", requests.count_tokens)


@check([requests.thinking_switch, requests.agent_habits], each_route=True)
def thinking_on_and_off(probe: Probe) -> None:
    """Turn thinking on, send it back in the next turn, and turn it off."""
    sum_ = Prompt([user("What is 17 times 3? Answer briefly.")], cap=probe.room_for(64))
    plain = probe.build(sum_, probe.fullest_mode, greedy=False)  # thinking excludes a temperature
    plain = replace(plain, leave_after_events=_MOST_EVENTS)
    budgeted = plain.changed(cap=_LEAST_THINKING_BUDGET + 64)
    enabled = _ask(probe, budgeted.with_fields(thinking={"type": "enabled", "budget_tokens": _LEAST_THINKING_BUDGET}))
    if declined(enabled):
        enabled = _ask(probe, plain.with_fields(thinking={"type": "adaptive"}))
    if not any(choice.reasoning for choice in enabled.reply.choices):
        probe.unsupported("The model shows no thinking.", requests.thinking_switch)
        return
    disabled = probe.send(
        plain.changed(cap=max(16, probe.capabilities.least_cap)).with_fields(thinking={"type": "disabled"})
    )
    probe.judge(requests.thinking_switch, enabled, disabled)
    if declined(disabled):
        probe.unsupported(f"Thinking cannot be turned off ({disabled.summary()}).", requests.thinking_switch)
    if enabled.ok and enabled.reply.text:
        said = enabled.reply.choices[0].as_turn()
        sent_back, without = (
            probe.send(
                replace(enabled.request.changed(turns=[*sum_.turns, turn, user("Thanks.")]), leave_after_events=4)
            )
            for turn in (said, assistant(said.text))
        )
        probe.judge(requests.agent_habits, without, sent_back, what="the model's own thinking block")


@check([requests.cache_counts], Phase.BASICS, each_route=True)
def cached_prompt(probe: Probe) -> None:
    """Send a prompt with a cache mark, then again, streamed and not."""
    length = _CACHED_WORDS if (probe.tally.window or _ROOMY_WINDOW) >= _ROOMY_WINDOW else _FEW_WORDS
    rules = system(Text(f"{tag()} {words(length)}"))
    request = _with_cache_marks(probe.build([rules, user(SHORT_ANSWER)], cap=1))
    cold = probe.send(request)
    for mode in probe.delivery_modes():
        warm = probe.send(request.changed(**mode.options))
        if not warm.reply.counts.cached:
            raise Unsupported("No tokens were reported as read from a cache.")
        probe.judge(requests.cache_counts, cold, warm)
