"""Conversations that the endpoint keeps, and that go on by `previous_response_id`."""

from inferproof.api.exchange import Exchange
from inferproof.api.routes import RESPONSES
from inferproof.rules.outcomes import prompt_tokens
from inferproof.rules.rule import SHOULD, Broken, Judgement, Repeat, expect, rule
from inferproof.rules.scope import has_reasoning
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

_SLACK_TOKENS = 12  # a stored turn may be framed a little differently from one that is sent


@rule(
    "responses.chain",
    SHOULD,
    "Where responses can be continued, a streamed one can too, with all earlier input and output but no instructions.",
    why="The model forgets what it said or called, or obeys instructions that were replaced, and nothing says so.",
    source=spec("CreateResponse.previous_response_id and CreateResponse.instructions", derived=True),
    stage=Stage.TOKENIZER,
    explained_by=("responses.shape", "usage.adds-up", "responses.stream-end", "responses.event-order"),
    repeat=Repeat.NOTHING,
    optional=True,
    on=(RESPONSES,),
)
def chain(written_out: Exchange, sequel: Exchange, *earlier: Exchange, what: str) -> Judgement:
    """The same conversation, sent in full and continued from the last of the `earlier` responses."""
    if not written_out.ok:
        return None
    if sequel.status in (400, 404):
        return Broken(f"an answer that continues {what}", sequel.summary())
    whole, chained = prompt_tokens(written_out), prompt_tokens(sequel)
    if whole is None or chained is None or (chained > whole and any(map(has_reasoning, earlier))):
        return None  # stored reasoning may be read again
    expected = f"about {whole} input tokens after {what}, as for the same conversation sent in full"
    return expect(abs(chained - whole) <= _SLACK_TOKENS, expected, str(chained))
