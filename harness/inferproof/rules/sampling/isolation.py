"""The settings of one call stay with that call."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, Broken, Judgement, Repeat, rule, shown
from inferproof.rules.sampling.effects import is_prose, output, stutters
from inferproof.rules.stop.matching import STOP_FINISHES, legal_cuts
from inferproof.vocabulary import Stage

ROUNDS_IN_PROOF = 3


@rule(
    "sampling.own-settings",
    MUST,
    "The `stop` and `logit_bias` of one call do not act on another, sent after it or beside it.",
    why="One user's settings cut or garble the answers of others, and the fault cannot be reproduced alone.",
    source=sources.ACCEPTED,
    stage=Stage.DECODE,
    repeat=Repeat.NOTHING,
    optional=True,
    needs=(Feature.STOPS,),
)
def own_settings(before: Exchange, *exchanges: Exchange) -> Judgement:
    """`before` is a plain call. The rest is pairs: a call with settings, and the plain one again."""
    if not is_prose([output(before)]) or before.reply.finish_reason != "length":
        return None
    pairs = [pair for pair in zip(exchanges[::2], exchanges[1::2], strict=True) if all(one.answered for one in pair)]
    taken = [_taken_over(before, *pair) for pair in pairs]
    if not any(taken):
        return HELD if pairs else None
    if sum(map(bool, taken)) < ROUNDS_IN_PROOF:
        return None
    name, (_, after) = next(one for one in zip(taken, pairs, strict=True) if one[0])
    got = f"{shown(after.reply.text, 60)}, as with the other call's `{name}`, {ROUNDS_IN_PROOF} times"
    return Broken(f"a long answer, such as {shown(output(before), 60)}", got)


def _taken_over(before: Exchange, other: Exchange, after: Exchange) -> str:
    stops, text = other.request.stops, after.reply.text
    stopped = after.reply.finish_reason in STOP_FINISHES and not legal_cuts(text.strip(), stops)
    if stopped and legal_cuts(before.reply.text.strip(), stops):
        return "stop"
    return "logit_bias" if "logit_bias" in other.request.json and stutters(output(after)) else ""
