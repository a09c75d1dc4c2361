"""POST /v1/responses, without stored state: a chat call in another shape."""

from inferproof_reference.routes.responses.reply import Response

__all__ = ["Response"]
