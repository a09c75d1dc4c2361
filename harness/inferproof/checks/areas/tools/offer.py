"""The functions that the checks offer, and what the endpoint turns out to do with them."""

from dataclasses import dataclass
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.areas.structured_output.schemas import closed, one_of
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Messages, Probe
from inferproof.checks.refusals import require_offered
from inferproof.rules.tools import control

Json = dict[str, Any]
CALL_TOKENS = 64
LONG_CALL_TOKENS = 224
_BRIEF_TOKENS = 4


# Every value is from a short list, so that even a weak model ends its call. No two schemas have a value in common.
PARAMETERS = {
    "get_weather": closed(city=one_of("Oslo", "San José")),
    "get_time": closed(),
    "send_note": closed(text=one_of("東京 🙂 <a> {b}"), urgent={"type": "boolean"}),
}
PROMPTS = {
    "get_weather": "Use get_weather for Oslo.",
    "get_time": "Use get_time.",
    "send_note": "Use send_note, urgently.",
}
TWO_FUNCTIONS = "Use get_weather for Oslo and use get_time, both at once."
ONE_FUNCTION_TWICE = "Use get_weather twice at once: for Oslo and for San José."


def tool(name: str, *, strict: bool = False, **fields: Any) -> Json:
    function = {"name": name, "parameters": PARAMETERS.get(name, closed())} | ({"strict": True} if strict else {})
    return {"type": "function", "function": function | fields}


def named(name: str) -> Json:
    return {"type": "function", "function": {"name": name}}


@dataclass(frozen=True)
class Offer:
    probe: Probe
    first: Exchange  # the request that showed that tools are accepted
    strict: bool
    forces: bool  # tool_choice can name a function

    def request(
        self,
        prompt: str | Messages,
        names: list[str],
        mode: Mode = WHOLE,
        *,
        tokens: int = CALL_TOKENS,
        **fields: Any,
    ) -> Request:
        fields = {"tools": [tool(name, strict=self.strict) for name in names]} | fields
        return self.probe.request(prompt, mode, cap=self.probe.room_for(tokens), **fields)

    def brief(self, prompt: str | Messages, tools: list[Json], **fields: Any) -> Request:
        """Where only acceptance and the prompt's size matter."""
        return self.probe.request(prompt, cap=_BRIEF_TOKENS, tools=tools, **fields)

    def stream(self) -> Mode:
        """The fullest kind that the endpoint offers; WHOLE if it offers none."""
        return Mode(delivery=self.probe.traits.deliveries[-1])

    def insisting(self, name: str) -> Json:
        """The fields that come closest to making the model call this function."""
        return {"tool_choice": named(name)} if self.forces else {}

    def send(self, request: Request) -> Exchange:
        exchange = self.probe.send(request)
        self.probe.judge(control.no_crash, exchange)
        return exchange


def offer_of(probe: Probe) -> Offer:
    """Raises where the endpoint does not take tools. The checks of one run share the calls that find out."""
    first, strict, forces = probe.shared(_discover)
    if not first.ok:
        probe.judge(control.no_crash, first)
    require_offered(first, "tools")
    return Offer(probe, first, strict, forces)


def _discover(probe: Probe) -> tuple[Exchange, bool, bool]:
    def attempt(strict: bool, forces: bool) -> tuple[Exchange, bool, bool]:
        fields: Json = {"tools": [tool("get_weather", strict=strict)]}
        fields |= {"tool_choice": named("get_weather")} if forces else {}
        request = probe.request(PROMPTS["get_weather"], WHOLE, cap=probe.room_for(CALL_TOKENS), **fields)
        exchange = probe.send(request)
        probe.judge(control.no_crash, exchange)
        return exchange, strict, forces

    if (everything := attempt(strict=True, forces=True))[0].ok:
        return everything
    if not (plain := attempt(strict=False, forces=False))[0].ok:
        return plain
    between = (attempt(strict, not strict) for strict in (False, True))
    return next((found for found in between if found[0].ok), plain)
