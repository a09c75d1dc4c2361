"""One caller's text must never reach another.

A canary is a random word that ends in its own checksum. A model cannot invent one, nor turn one into another by
misspelling it, so a reply that holds a canary which its request did not was given another request's text.
"""

import hashlib
import random
import re
import string

from inferproof.api.exchange import Exchange
from inferproof.rules.rule import HELD, MUST, Broken, Judgement, Repeat, rule
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

_CANARY = re.compile(r"(?=ZQ([A-Z]{6})([A-Z]{7}))")  # a look-alike may run into a real one
_AS_LETTERS = (string.ascii_uppercase.encode() * 10)[:256]
_UNSEEDED = random.Random()  # a repeated run must not find its prompts in the prefix cache


def new_canary(rng: random.Random = _UNSEEDED) -> str:
    word = "".join(rng.choices(string.ascii_uppercase, k=6))
    return f"ZQ{word}{_checksum(word)}"


def _checksum(word: str) -> str:
    return hashlib.blake2s(word.encode(), digest_size=7).digest().translate(_AS_LETTERS).decode()


def canaries_in(text: str) -> list[str]:
    text = text.upper()
    found = _CANARY.findall(text) if "ZQ" in text else []
    return [f"ZQ{word}{checksum}" for word, checksum in found if checksum == _checksum(word)]


@rule(
    "auth.no-cross-talk",
    MUST,
    "A reply holds no text from another request or its reply.",
    why="One user reads another's prompt or answer: a data leak, and a wrong answer that looks right.",
    source=spec("CreateChatCompletionResponse", derived=True),
    stage=Stage.DECODE,
    repeat=Repeat.NOTHING,
    optional=True,
)
def no_cross_talk(exchange: Exchange) -> Judgement:
    """It holds only where the reply has its own canary, which shows that a stray one would have been seen."""
    reply = exchange.reply
    texts = [choice.generated for choice in reply.choices] + ([str(reply.error.raw)] if reply.error else [])
    seen = canaries_in("\n".join(texts))
    if not seen:
        return None
    sent = exchange.request.body.upper()
    if strays := [canary for canary in seen if canary.encode() not in sent]:
        return Broken("only text made for this request", f"{strays[0]}, which only another request held")
    return HELD
