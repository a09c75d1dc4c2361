"""The ways a call can fail, as OpenAI's and Anthropic's error bodies."""

import logging
import math
from typing import Any

log = logging.getLogger(__name__)

ANTHROPIC_TYPES = {
    401: "authentication_error",
    404: "not_found_error",
    408: "timeout_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    502: "api_error",
    503: "overloaded_error",
    504: "timeout_error",
}


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        *,
        code: str | None = None,
        param: str | None = None,
        kind: str | None = None,
        retry_after_s: float | None = None,
        stage: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.code, self.param = status, message, code, param
        self.kind = kind or ("server_error" if status >= 500 else "invalid_request_error")
        self.retry_after_s, self.stage = retry_after_s, stage

    @property
    def retryable(self) -> bool:
        """Whether the same request may succeed later, or elsewhere."""
        return self.status == 429 or self.status >= 500

    def body(self) -> dict[str, Any]:
        return {"error": {"message": self.message, "type": self.kind, "param": self.param, "code": self.code}}

    def anthropic_body(self, request_id: str) -> dict[str, Any]:
        # Anthropic's clients know an overflow by its words.
        opening = "prompt is too long: " if self.code == "context_length_exceeded" else ""
        kind = ANTHROPIC_TYPES.get(self.status, "invalid_request_error")
        error: dict[str, Any] = {"type": kind, "message": opening + self.message}
        if self.code:
            error["details"] = {"error_code": self.code}
        return {"type": "error", "error": error, "request_id": request_id}

    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"WWW-Authenticate": "Bearer"}
        if self.retry_after_s is None:
            return {"x-should-retry": "false"} if self.status == 429 else {}
        milliseconds = max(1, math.ceil(self.retry_after_s * 1000))
        return {"Retry-After": str(math.ceil(milliseconds / 1000)), "retry-after-ms": str(milliseconds)}


def invalid(message: str, param: str | None = None, code: str = "invalid_value", stage: str | None = None) -> ApiError:
    return ApiError(400, message, param=param, code=code, stage=stage)


def not_found(what: str, name: str) -> ApiError:
    return ApiError(404, f"No such {what}: {name[:200]!r}.", code=f"{what}_not_found")


def unavailable(message: str, code: str, stage: str) -> ApiError:
    return ApiError(503, message, code=code, retry_after_s=1.0, stage=stage)


def from_exception(error: Exception) -> ApiError:
    """Anything but an ApiError is a bug: the log gets the traceback, and the client a plain 500."""
    if isinstance(error, ApiError):
        return error
    log.error("A call failed unexpectedly.", exc_info=error)
    return ApiError(500, "The gateway failed while handling the request.", code="internal_error")
