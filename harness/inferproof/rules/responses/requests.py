"""What is sent to /responses is read and obeyed, as it is on the chat route."""

from inferproof.api.exchange import Exchange
from inferproof.rules.json_text import flaw
from inferproof.rules.outcomes import crashed, judge_read, judge_refused, judge_served, prompt_tokens, too_long
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.scope import only_the_cap_binds, reasons
from inferproof.rules.sources import ACCEPTED, reported, spec
from inferproof.rules.tools.reading import strict_schema, told
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_REQUEST = spec("CreateResponse")
_MISREAD = ("responses.shape", "responses.deltas-add-up", "responses.stream-end")


def _written(exchange: Exchange) -> int:
    return (exchange.reply.usage and exchange.reply.usage.completion) or 0


@rule(
    "responses.cap",
    MUST,
    "`max_output_tokens` is kept, and a response is `incomplete` for that reason when, and only when, it is cut.",
    why="The client pays for more than it allowed, or takes a cut answer for a whole one.",
    source=spec("Response"),
    stage=Stage.POSTPROCESS,
    explained_by=("responses.shape", "responses.status-details", "responses.usage"),
    needs_room=True,
)
def cap(*exchanges: Exchange) -> Judgement:
    """One prompt under different caps: a model may happen to end at one of them, but not at each."""
    if not all(one.answered and one.reply.finish_reason for one in exchanges):
        return None
    for one in exchanges:
        if _written(one) > (one.request.cap or 0):
            return Broken(f"at most {one.request.cap} output tokens", str(_written(one)))
        far_short = 0 < _written(one) < (one.request.cap or 0) // 2 and only_the_cap_binds(one) and not reasons(one)
        if far_short and one.reply.finish_reason == "length":
            return Broken("'completed'", f"'incomplete', after {_written(one)} of {one.request.cap} tokens")
        for call in one.reply.choices[0].tool_calls[-1:] if _written(one) == one.request.cap else ():
            if one.reply.finish_reason == "tool_calls" and flaw(call.arguments, strict_schema(one.request, call)):
                return Broken("'incomplete'", f"'completed', with the arguments cut to {shown(call.arguments)}")
    finishes = {one.reply.finish_reason for one in exchanges}
    if "length" in finishes:
        return HELD
    if len(exchanges) > 1 and all(_written(one) == one.request.cap for one in exchanges):
        said = "'completed'" if "stop" in finishes else "another reason"
        return Broken("'incomplete', for 'max_output_tokens'", f"{said}, after exactly as many tokens as each cap")
    return None


@rule(
    "responses.input-forms",
    MUST,
    "`input` is accepted as a string, as messages, and with earlier output items and tool results sent back.",
    why="A conversation or an agent fails on its second turn.",
    source=_REQUEST,
    stage=Stage.GATEWAY,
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
)
def invalid_refused(exchange: Exchange, *, what: str) -> Judgement:
    judgement = judge_refused(exchange, what)
    if isinstance(judgement, Broken) and exchange.ok and "previous_response_id" in exchange.request.json:
        return Broken(judgement.expected, judgement.got, Tolerance.STATELESS_RESPONSES)
    return judgement


@rule(
    "responses.input-read",
    MUST,
    "Instructions, every item and part, and an accepted `previous_response_id` reach the model.",
    why="The model answers without its instructions or its history, and nothing says so.",
    source=ACCEPTED,
    stage=Stage.TOKENIZER,
    explained_by=("responses.usage",),
    repeat=Repeat.NOTHING,
)
def input_read(short: Exchange, long: Exchange, *, where: str, words: int) -> Judgement:
    judgement = judge_read(short, long, where, words)
    if isinstance(judgement, Broken) and "previous_response_id" in long.request.json:
        return Broken(judgement.expected, judgement.got, Tolerance.STATELESS_RESPONSES)
    return judgement


@rule(
    "responses.usage-like-chat",
    SHOULD,
    "A response has usage where chat does, and a longer prompt adds as many tokens on both routes.",
    why="The same work costs differently, or nothing, by the route that it takes.",
    source=ACCEPTED,
    stage=Stage.BILLING,
    explained_by=("responses.usage", "responses.shape", "responses.stream-end"),
)
def usage_like_chat(chat: Exchange, longer_chat: Exchange, response: Exchange, longer: Exchange) -> Judgement:
    before, after = prompt_tokens(chat), prompt_tokens(longer_chat)
    if before is None or after is None or not (response.answered and longer.answered):
        return None
    if response.reply.usage is None or longer.reply.usage is None:
        return Broken("usage, as on the chat route", "none")
    # The routes may wrap a prompt differently, so only the growth is compared.
    added = (prompt_tokens(longer) or 0) - (prompt_tokens(response) or 0)
    return expect(abs(added - (after - before)) <= 2, f"{after - before} more tokens, as in chat", f"{added} more")


@rule(
    "responses.stream-agrees",
    MUST,
    "Where the endpoint is repeatable, a stream has the text, calls, status and usage of the unstreamed response.",
    why="Turning streaming on changes the answer or the bill.",
    source=ACCEPTED,
    stage=Stage.POSTPROCESS,
    explained_by=(*_MISREAD, "responses.usage", "responses.cap", "responses.status-details"),
    repeat=Repeat.CONFIRMS,
)
def stream_agrees(whole: Exchange, streamed: Exchange) -> Judgement:
    if not (whole.answered and streamed.answered):
        return None
    # A stream cannot take back the start of a call that is cut or turns out to be malformed.
    calls = [call for one in (whole, streamed) for call in one.reply.choices[0].tool_calls]
    if whole.request.json.get("tools") and (
        whole.reply.finish_reason == "length" or any(flaw(call.arguments or "{}") for call in calls)
    ):
        return None
    # White space at the ends is often trimmed in one mode only, and a character that the cap splits is dropped.
    expected, got = (
        (
            told(one.reply.choices[0]) if calls else one.reply.text.strip().rstrip("\ufffd"),
            *(one.reply.finish_reason, prompt_tokens(one), _written(one)),
        )
        for one in (whole, streamed)
    )
    return expect(expected == got, f"the same output, finish, input and output tokens: {shown(expected)}", shown(got))


@rule(
    "responses.overflow",
    MUST,
    'An input longer than the window gets 400, unless `truncation: "auto"` asks for the oldest items to be dropped.',
    why="The model answers from a part of the conversation, or a long conversation cannot go on.",
    source=spec("CreateResponse.truncation"),
    stage=Stage.TOKENIZER,
)
def overflow(exchange: Exchange, *, window: int) -> Judgement:
    if exchange.request.json.get("truncation") == "auto":
        ignored = too_long(exchange) and "truncation" not in exchange.summary()
        if ignored or crashed(exchange):
            return Broken("an answer from the newest items", exchange.summary())
        return HELD if exchange.ok else None
    expected = f"HTTP 400 for more than the window of {window:,} tokens"
    if exchange.ok:
        counted = prompt_tokens(exchange)
        return Broken(expected, f"HTTP 200, with {counted:,} input tokens") if counted and counted <= window else None
    if exchange.accepted or crashed(exchange):
        return Broken(expected, exchange.summary())
    return HELD if exchange.refused else None
