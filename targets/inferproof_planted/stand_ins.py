"""Hosted services, as sets of dialects. Each has the routes of its service, and none of the service's real faults."""

_REASONING_MODEL = (
    *("hidden-reasoning", "small-cap-refused", "reasoning-model-parameters", "refuses-max-tokens", "strict-types"),
    *("chat-model-only", "no-messages", "unknown-model-is-400", "overflow-inside-a-streamed-response"),
    *("window-not-listed", "special-token-breaks-embeddings", "extra-fields", "dated-model-name"),
)

STAND_INS = {
    "openai-reasoning": (*_REASONING_MODEL, "wrong-key-masked"),
    "azure": (
        *_REASONING_MODEL,
        *("key-in-its-own-header", "untyped-gateway-errors", "reset-in-seconds", "no-moderations-route"),
        *("filter-annotations", "released-in-blocks", "filtered-choice-without-message"),
    ),
    "groq": (
        *("plan-below-the-window", "one-plain-choice", "failed-generation-is-400"),
        *("no-completions", "no-messages", "no-embeddings", "no-moderations-route", "usage-without-details"),
    ),
    "openrouter": (
        *("low-balance", "finish-repeated-with-usage", "numeric-error-code", "untyped-errors", "public-model-list"),
        *("sse-comments", "blank-lines-before-json", "no-batches", "no-moderations-route"),
    ),
}
