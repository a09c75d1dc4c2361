"""An engine's failures, as our own errors."""

import re

from inferproof_reference.call import Json
from inferproof_reference.refusals import ApiError

OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum model length|max_model_len|prompt is too long|"
    r"`inputs` (tokens|must have less)",
    re.IGNORECASE,
)
BLOCK_CODES = ("content_filter", "invalid_prompt", "content_policy_violation")
# Faults of the request that some engines answer with a 500.
BAD_REQUEST = re.compile(r"json.?schema|grammar|image input|not a multimodal", re.IGNORECASE)


class EngineDown(ApiError):
    """The replica gave no proper answer, which counts against its health."""

    def __init__(self, problem: str, status: int = 502) -> None:
        code = {502: "engine_failed", 503: "engine_unavailable", 504: "engine_timeout"}[status]
        super().__init__(status, f"The engine {problem}.", code=code, retry_after_s=1.0)


def from_body(body: Json, prompt_param: str, status: int = 200, retry_after: str | None = None) -> ApiError:
    """Reads nested, flat and bare-string errors. An error that came inside a 200 carries its status as its code."""
    detail = body["error"] if isinstance(body.get("error"), dict) else body
    texts = (detail.get("message"), detail.get("error"), detail.get("detail"))
    message = next((text[:2000] for text in texts if isinstance(text, str) and text), "")
    code, param = (value if isinstance(value, str) else None for value in (detail.get("code"), detail.get("param")))
    if status == 200:
        stated = str(detail.get("code"))
        status = int(stated) if re.fullmatch(r"[45]\d\d", stated) else 429 if code == "rate_limit_exceeded" else 500

    if status in (429, 503):
        wait_s = float(retry_after) if retry_after and re.fullmatch(r"\d{1,6}(\.\d+)?", retry_after) else 1.0
        code, kind = ("rate_limit_exceeded", "requests") if status == 429 else ("overloaded", None)
        return ApiError(status, "The engine is at its limit. Try again.", code=code, kind=kind, retry_after_s=wait_s)
    if OVERFLOW.search(f"{message} {code} {detail.get('type')}"):
        message = message or "The prompt does not fit the model's context window."
        return ApiError(400, message, code="context_length_exceeded", param=prompt_param)
    if code in BLOCK_CODES:
        return ApiError(400, message or "The engine blocked the prompt.", code="content_filter", param=prompt_param)
    if status in (401, 402, 403, 407):  # its message may quote our key
        return ApiError(502, "The engine refused the gateway's own key.", code="engine_failed")
    if status in (404, 405):
        return ApiError(404, f"The engine does not offer this route or model. {message}".strip(), code="not_found")
    if (400 <= status < 500 and status not in (408, 409)) or status == 501 or BAD_REQUEST.search(message):
        return ApiError(400, message or f"The engine refused the request ({status}).", code=code, param=param)
    return ApiError(502, f"The engine failed with status {status}.", code="engine_failed", retry_after_s=1.0)
