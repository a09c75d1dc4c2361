"""Why an endpoint said no. Every check and rule asks here, so that one cause is never read as another."""

import re
from enum import StrEnum

from inferproof.api.reply import ApiError


class Refusal(StrEnum):
    """The values complete "It was refused because ..."."""

    CREDIT = "the account is out of credit"
    PLAN = "the request is larger than the account's plan or balance allows"
    RATE = "of a rate limit"
    KEY = "of the key"
    WINDOW = "it does not fit the context window"
    SMALL_CAP = "the model could not finish within the token limit"
    GENERATION = "the model's own output was not valid"
    FILTER = "of a content filter"
    MODEL = "the model is unknown"
    BODY_SIZE = "the body is too large"
    UNSUPPORTED = "the endpoint lacks the route or the feature"
    INVALID = "the request is not valid"


# These say nothing of how the request is written, or of what the endpoint offers.
INCIDENTAL = (Refusal.CREDIT, Refusal.PLAN, Refusal.RATE, Refusal.SMALL_CAP, Refusal.GENERATION)

_MOST_CHARACTERS = 4000
_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|budget_exceeded|credit balance is too low|insufficient[ _](balance|credits)"
    r"|used all available credits"
)
_UNAFFORDABLE = re.compile(r"can only afford|fewer max_tokens")
_RATE = re.compile(r"rate[ _-]?limit|too many requests|throttl|(requests|tokens) per (sec|min|hour|day)")
_HOPELESS = re.compile(r"too large|must be reduced|(larger|more) than the (whole|entire)|can never")
_WINDOW = re.compile(
    r"context[ _](length|window|size)|max_model_len|(prompt|input) (is )?too long|too_many_prompt_tokens"
    r"|maximum (model|sequence|prompt) length|`inputs` (tokens|must have less)|input token count.{0,40}exceeds"
    r"|reduce the length of the messages"
)
_CAP = r"max_?(completion_|output_?|new_)?tokens"
_SMALL_CAP = re.compile(
    rf"output limit was reached|(higher|increase|raise)\W+(\w+ )?{_CAP}"
    rf"|{_CAP}.{{0,60}}?(at least|greater than (or equal to )?\d|below minimum|too (low|small)|>= ?\d|was reached)"
)
_GENERATION = re.compile(r"failed_generation|tool_use_failed|json_validate_failed|output_parse_failed")
_FILTER = re.compile(r"content[ _](filter|policy|management)|invalid_prompt|responsibleai|\bmoderation\b|flagged")
_MODEL = re.compile(
    r"model_?not_?found|deploymentnotfound|(unknown|invalid|no such|not a valid) model"
    r"|model\b.{0,200}?(not found|not exist)|^model: "
)
_KEY = re.compile(r"(incorrect|invalid) api[ _-]key|api[ _]key not valid|api_key_invalid")
_LACKING = re.compile(
    r"unsupported|unavailable|unimplemented|unrecogni[sz]ed|disabled|deprecated|\bonly\b|\bno (?:\w+ )?support"
    r"|(?:not|n't|cannot)\W+(?:\w+ ){0,2}(?:support|implement|avail|enabl|offer|allow|permit|accept|recogni[sz]|serv)"
    r"|(?:unknown|unexpected|extra) (?:\w+ )?(?:param|field|variant|arg|key|input|propert|type|url|route|path)"
    r"|(?:must|should) be (?:one of|either|['\"`])|requires? .{0,40}--"
)


def words_of(error: ApiError | None) -> str:
    return f"{error.message[:_MOST_CHARACTERS].lower()} {error.words[:_MOST_CHARACTERS]}" if error else ""


def speaks_of_overflow(error: ApiError | None) -> bool:
    """Under any status, so that a rule can object to the status."""
    return bool(_WINDOW.search(words_of(error)))


def speaks_of_rate(error: ApiError | None) -> bool:
    return error is not None and (error.code == "429" or bool(_RATE.search(words_of(error))))


def calls_it_unsupported(error: ApiError | None) -> bool:
    """In so many words, which a schema's complaint of an unknown field is not."""
    return bool(re.search(r"unsupported|not\W+(?:\w+ )?support", words_of(error)))


def meant_status(status: int | None, error: ApiError) -> int:
    """An error inside a 200 may carry the status that it would have had. 0 where it does not."""
    if (status or 0) >= 400:
        return status or 0
    return int(error.code) if re.fullmatch(r"[45][0-9][0-9]", error.code) else 429 if speaks_of_rate(error) else 0


def classify(status: int | None, error: ApiError | None) -> Refusal | None:
    """None for a success, and for a fault of the server's own."""
    if error is None:
        return None
    status, words = meant_status(status, error), words_of(error)
    if status == 402 or _CREDIT.search(words):
        return Refusal.PLAN if _UNAFFORDABLE.search(words) else Refusal.CREDIT
    if status == 401:
        return Refusal.KEY
    if status == 429 or (status < 500 and speaks_of_rate(error) and not speaks_of_overflow(error)):
        return Refusal.PLAN if status == 413 or _HOPELESS.search(words) else Refusal.RATE
    if status < 500 and _GENERATION.search(words):  # before the rest, since it quotes the model's words
        return Refusal.GENERATION
    if speaks_of_overflow(error):
        return Refusal.WINDOW
    if status >= 500:
        return Refusal.UNSUPPORTED if status == 501 else None
    # A cap that the server worked out from a full window is zero or less, and is not the caller's.
    if _SMALL_CAP.search(words) and not re.search(r"got (0|-\d)", words):
        return Refusal.SMALL_CAP
    for cause, pattern in ((Refusal.FILTER, _FILTER), (Refusal.MODEL, _MODEL), (Refusal.KEY, _KEY)):
        if pattern.search(words):
            return cause
    if status in (0, 408, 409):
        return None
    if status in (403, 407):
        return Refusal.KEY
    if status == 413:
        return Refusal.BODY_SIZE
    return Refusal.UNSUPPORTED if status in (404, 405, 410) or _LACKING.search(words) else Refusal.INVALID
