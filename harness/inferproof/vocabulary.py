"""The fixed names that profiles, rules and reports share."""

from enum import StrEnum


class Area(StrEnum):
    RATE_LIMIT = "rate-limit"
    CONTEXT_WINDOW = "context-window"
    STOP = "stop"
    MODERATION = "moderation"
    USAGE = "usage"
    STREAMING = "streaming"
    ERRORS = "errors"
    AUTH = "auth"
    SAMPLING = "sampling"
    IDENTITY = "identity"
    TOOLS = "tools"
    STRUCTURED_OUTPUT = "structured-output"
    IMAGES = "images"
    EMBEDDINGS = "embeddings"
    MODELS = "models"
    RESPONSES = "responses"
    MESSAGES = "messages"
    BATCH = "batch"
    CLIENTS = "clients"


FIVE_PROMISES = (Area.RATE_LIMIT, Area.CONTEXT_WINDOW, Area.STOP, Area.MODERATION, Area.USAGE)


class Level(StrEnum):
    MUST = "MUST"
    SHOULD = "SHOULD"


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    WARN = "warn"
    UNSUPPORTED = "unsupported"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"


class Stage(StrEnum):
    GATEWAY = "gateway"
    BALANCER = "balancer"
    TOKENIZER = "tokenizer"
    ROUTER = "router"
    PREFILL = "prefill"
    DECODE = "decode"
    POSTPROCESS = "postprocess"
    BILLING = "billing"


class Condition(StrEnum):
    """Of a call. The values complete "It broke only ..."."""

    STREAMED = "streamed"
    UNSTREAMED = "unstreamed"
    STREAMED_USAGE = "with streamed usage"
    CHOICES = "with several choices"
    STOPS = "with stop sequences"
    FORMAT = "with a response format"
    LOGPROBS = "with logprobs"
    CUT = "cut by max_tokens"
