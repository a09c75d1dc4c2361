"""Known departures from a rule that are dialects, not bugs. Each gives `warn` at most, and nothing once declared."""

from enum import StrEnum


class Tolerance(StrEnum):
    description: str

    def __new__(cls, name: str, description: str = "") -> "Tolerance":
        member = str.__new__(cls, name)
        member._value_, member.description = name, description
        return member

    NUMERIC_ERROR_CODE = "numeric-error-code", "`error.code` is the HTTP status, not a name."
    FLAT_ERROR = "flat-error", "The error's fields stand at the top of the body, not under `error`."
    UNTYPED_ERROR = "untyped-error", "An error has no `type`."
    OWN_ERROR_NAMES = "own-error-names", "An error's `type` or `code` is the server's own name for it."
    VALIDATION_STATUS = "validation-status", "An invalid or oversized request gets 413 or 422, not 400."
    UNSUPPORTED_IS_501 = "unsupported-is-501", "A feature that the server lacks gets 501."
    OLDER_CAP_ONLY = "older-cap-only", "`max_completion_tokens` is refused by name, and `max_tokens` works."
    KEY_IGNORED = "key-ignored", "Any key, or none, is accepted."
    BLANK_CHUNKS = "blank-chunks", "Filter annotations come as chunks with an empty id or no delta."
    BUFFERED_STREAM = "buffered-stream", "A filter holds the stream back and releases it in blocks."
    UNFRAMED_STREAM = "unframed-stream", "A stream ends by closing, as in HTTP/1.0, so a cut on the way does not show."
    OWN_FINISH_REASON = "own-finish-reason", "A finish is called `stop_sequence`, `eos_token` or `abort`."
    VENDOR_USAGE_FIELD = "vendor-usage-field", "A stream's usage comes under a field of the vendor's own."
    USAGE_BESIDE_CHOICE = "usage-beside-choice", "The chunk with a stream's usage repeats a finished, empty choice."
    TRIMMED_WHITESPACE = "trimmed-whitespace", "White space is trimmed from the ends of the output."
    BLOCK_IS_403 = "block-is-403", "A moderation block is a 403."
    LATE_BLOCK = "late-block", "Some blocked text is streamed before the block. A failure unless declared."
    STATELESS_RESPONSES = "stateless-responses", "Responses are not stored, and `previous_response_id` is ignored."
    FRACTIONAL_RETRY_AFTER = "fractional-retry-after", "`Retry-After` has a decimal fraction."
    RESET_IN_SECONDS = "reset-in-seconds", "`x-ratelimit-reset-*` is a bare number of seconds."
    INPUT_ONLY_LIMIT = "input-only-limit", "The token limit counts prompts, and not output."
    FOREIGN_RATE_HEADERS = "foreign-rate-headers", "Quota headers are missing or describe another quota or period."
