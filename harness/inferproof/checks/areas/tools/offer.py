"""The functions that the checks offer, and what the endpoint turns out to do with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Forced, Json, Tool, Turn
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered
from inferproof.checks.strategies.schemas import closed, one_of
from inferproof.rules.tools import control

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


def tool(name: str, parameters: Json | None = None, description: str | None = None, *, strict: bool = False) -> Tool:
    return Tool(name, parameters or PARAMETERS.get(name, closed()), description, strict)


@dataclass(frozen=True)
class Offer:
    probe: Probe
    first: Exchange  # the request that showed that tools are accepted
    strict: bool
    forces: bool  # tool_choice can name a function

    def request(
        self,
        said: str | Sequence[Turn],
        tools: Sequence[str | Tool],
        mode: Mode = WHOLE,
        *,
        tokens: int = CALL_TOKENS,
        **options: Any,
    ) -> Request:
        """A tool that is given by name is strict, where the endpoint takes that."""
        offered = [tool(one, strict=self.strict) if isinstance(one, str) else one for one in tools]
        return self.probe.build(said, mode, cap=self.probe.room_for(tokens), tools=offered, **options)

    def brief(self, said: str | Sequence[Turn], tools: Sequence[Tool], **options: Any) -> Request:
        """Where only acceptance and the prompt's size matter."""
        return self.probe.build(said, cap=_BRIEF_TOKENS, tools=tools, **options)

    def forcing(self, name: str) -> Json:
        """The options that come closest to making the model call this function."""
        return {"tool_choice": Forced(name)} if self.forces else {}

    def send(self, request: Request) -> Exchange:
        exchange = self.probe.send(request)
        self.probe.judge(control.no_crash, exchange)
        return exchange


def offer_of(probe: Probe) -> Offer:
    """Raises where the route does not take tools. The checks of one run share the calls that find out."""
    first, strict, forces = probe.shared(_discover)
    if not first.ok:
        probe.judge(control.no_crash, first)
    require_offered(first, "tools")
    return Offer(probe, first, strict, forces)


def _discover(probe: Probe) -> tuple[Exchange, bool, bool]:
    def attempt(strict: bool, forces: bool) -> tuple[Exchange, bool, bool]:
        tools, choice = [tool("get_weather", strict=strict)], Forced("get_weather") if forces else None
        exchange = probe.ask(PROMPTS["get_weather"], cap=probe.room_for(CALL_TOKENS), tools=tools, tool_choice=choice)
        probe.judge(control.no_crash, exchange)
        return exchange, strict, forces

    if (everything := attempt(strict=True, forces=True))[0].ok:
        return everything
    if not (plain := attempt(strict=False, forces=False))[0].ok:
        return plain
    between = (attempt(strict, not strict) for strict in (False, True))
    return next((found for found in between if found[0].ok), plain)
