"""Correct ways to match stop sequences."""

from inferproof_planted import CHAT, LEGACY, Call, Reply, dialect
from inferproof_planted.rewriting import rewrite_choices


@dialect.around(on=(CHAT, LEGACY))
async def first_stop_to_start(call: Call) -> Reply:
    """Of overlapping stops, the first to start wins."""

    def cut(text: str, finish: str) -> tuple[str, str]:
        starts = [text.find(stop) for stop in call.stops if stop in text]
        return (text[: min(starts)], "stop") if starts else (text, finish)

    plain = 1 < len(call.stops) <= 4 and not call.body.get("echo")
    return await rewrite_choices(await call.forward(stop=None), cut) if plain else await call.forward()


@dialect.around("trimmed-whitespace", on=(CHAT, LEGACY))
async def output_trimmed(call: Call) -> Reply:
    """White space is trimmed from both ends of the output."""
    reply = await call.forward()
    return reply if call.body.get("echo") else await rewrite_choices(reply, lambda text, finish: (text.strip(), finish))
