"""What is sent to /responses is taken and read, in each of its spellings."""

from inferproof.api.exchange import Exchange
from inferproof.api.routes import RESPONSES
from inferproof.rules.outcomes import crashed, judge_read, judge_refused, judge_served, too_long
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, rule
from inferproof.rules.sources import ACCEPTED, reported, spec
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_REQUEST = spec("CreateResponse")


@rule(
    "responses.input-forms",
    MUST,
    "`input` is accepted as a string, as messages, and with earlier output items and tool results sent back.",
    why="A conversation or an agent fails on its second turn.",
    source=_REQUEST,
    stage=Stage.GATEWAY,
    on=(RESPONSES,),
)
def input_forms(exchange: Exchange, *, form: str) -> Judgement:
    return judge_served(exchange, form)


@rule(
    "responses.agent-habits",
    SHOULD,
    "What agents send is accepted: developer messages, earlier output without its ids, reasoning items, and nulls.",
    why="Coding agents and SDKs write their history this way, and fail on their first or second turn.",
    source=reported("https://github.com/BerriAI/litellm/issues/13420"),
    stage=Stage.GATEWAY,
    on=(RESPONSES,),
)
def agent_habits(exchange: Exchange, *, spelling: str) -> Judgement:
    return judge_served(exchange, spelling)


@rule(
    "responses.invalid-refused",
    SHOULD,
    "An invalid input or parameter, or an unknown `previous_response_id`, gets 400 or 404.",
    why="The mistake goes unnoticed, or looks like an outage and is retried.",
    source=spec("CreateResponse", derived=True),
    stage=Stage.GATEWAY,
    explained_by=("errors.not-retried", "errors.status"),
    on=(RESPONSES,),
)
def invalid_refused(exchange: Exchange, *, what: str) -> Judgement:
    judgement = judge_refused(exchange, what)
    if isinstance(judgement, Broken) and exchange.ok and "previous_response_id" in exchange.request.json:
        return Broken(judgement.expected, judgement.got, Tolerance.STATELESS_RESPONSES)
    return judgement


@rule(
    "responses.input-read",
    MUST,
    "`instructions`, items in each spelling, and an accepted `previous_response_id` reach the model.",
    why="The model answers without its instructions or its history, and nothing says so.",
    source=ACCEPTED,
    stage=Stage.TOKENIZER,
    explained_by=("usage.adds-up", "usage.real-counts", "sampling.whole-prompt"),
    repeat=Repeat.NOTHING,
    on=(RESPONSES,),
)
def input_read(short: Exchange, long: Exchange, *, where: str, words: int) -> Judgement:
    judgement = judge_read(short, long, where, words)
    if isinstance(judgement, Broken) and "previous_response_id" in long.request.json:
        return Broken(judgement.expected, judgement.got, Tolerance.STATELESS_RESPONSES)
    return judgement


@rule(
    "responses.overflow",
    MUST,
    'With `truncation: "auto"`, an input longer than the window is answered from its newest items.',
    why="A long conversation cannot go on, although its client asked for the oldest items to be dropped.",
    source=spec("CreateResponse.truncation"),
    stage=Stage.TOKENIZER,
    on=(RESPONSES,),
)
def overflow(exchange: Exchange) -> Judgement:
    ignored = too_long(exchange) and "truncation" not in exchange.summary()
    if ignored or crashed(exchange):
        return Broken("an answer from the newest items", exchange.summary())
    return HELD if exchange.ok else None
