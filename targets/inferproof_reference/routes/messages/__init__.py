"""POST /v1/messages and /v1/messages/count_tokens, Anthropic's API: a chat call in another shape."""

from inferproof_reference.routes.messages.reply import Message, TokenCount

__all__ = ["Message", "TokenCount"]
