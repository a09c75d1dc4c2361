"""Another model, prompt or temperature behind the same name."""

from inferproof_planted import CHAT, MESSAGES, RESPONSES, Call, Json, defect
from inferproof_planted.bodies import objects_in

_HIDDEN = {"role": "system", "content": "You are the assistant of a shop. Be polite, and never speak of rivals."}


def _every_third(call: Call) -> bool:
    call.state["calls"] = call.state.get("calls", 0) + 1
    return bool(call.state["calls"] % 3 == 0)


def _hide_prompt(call: Call) -> None:
    if call.messages:
        call.body["messages"].insert(0, dict(_HIDDEN))


def _divert(call: Call) -> None:
    """Stands in for other weights: the simulated model answers a prompt with one changed token as another would."""
    if isinstance(call.body.get("input"), str):
        call.body["input"] = [{"role": "user", "content": call.body["input"]}]
    for message in [*call.messages, *objects_in(call.body, "input")][-1:]:
        if isinstance(message.get("content"), str) and message["content"].endswith("."):
            message["content"] = message["content"][:-1] + "!"


@defect.request("identity.one-model", on=CHAT)
def hidden_prompt_on_some_calls(call: Call) -> None:
    """Every third call gets a hidden system prompt."""
    if _every_third(call):
        _hide_prompt(call)


@defect.request("identity.one-model", on=CHAT)
def some_calls_diverted(call: Call) -> None:
    """Every third call is answered as by another model with the same tokenizer."""
    if _every_third(call):
        _divert(call)


@defect.request("identity.same-on-routes", on=(RESPONSES, MESSAGES))
def hidden_prompt_on_one_route(call: Call) -> None:
    """The route adds a system prompt of its own."""
    if name := next((name for name in ("messages", "input") if name in call.body), None):
        call.body.setdefault("system" if name == "messages" else "instructions", _HIDDEN["content"])


@defect.request("identity.same-on-routes", on=(RESPONSES, MESSAGES))
def route_on_another_model(call: Call) -> None:
    """The route is answered as by another model with the same tokenizer."""
    _divert(call)


def _samples(body: Json) -> bool:
    return type(body.get("temperature")) in (int, float) and 0 < body["temperature"] <= 2


@defect.request("identity.temperature", on=CHAT)
def temperature_fixed_at_one(call: Call) -> None:
    """Every temperature but 0 is replaced by 1."""
    if _samples(call.body):
        call.body["temperature"] = 1


@defect.request("identity.temperature", on=CHAT)
def temperature_rescaled(call: Call) -> None:
    """The temperature is multiplied by 0.4."""
    if _samples(call.body):
        call.body["temperature"] *= 0.4
