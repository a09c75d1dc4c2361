"""An engine that is already running at a URL: ask it what it serves."""

import json
import os
from typing import Any

import httpx

from inferproof_base.errors import ConfigError, UnreachableError
from inferproof_base.progress import Progress
from inferproof_reference.engines.running import ENGINE_KEY_ENV, RunningEngine

_WINDOW_FIELDS = ("max_model_len", "context_window", "context_length", "max_context_length", "n_ctx")
_MAX_LISTING_BYTES = 8 << 20


def connect(
    url: str, *, progress: Progress, model: str | None, tokenizer: str | None, context_window: int | None
) -> RunningEngine:
    base_url = _base_url(url)
    api_key = os.environ.get(ENGINE_KEY_ENV, "").strip() or None
    cards = _model_cards(base_url, api_key)
    model = model or _only_model(cards, base_url)
    if cards and model not in cards:
        progress.note(f"The engine does not list {model!r}. It lists: {_some_of(cards)}.")
    card = cards.get(model, {})
    context_window = context_window or _stated_window(card)
    if context_window is None:
        progress.note("The engine does not state its context window, so only it can refuse a prompt that is too long.")
    is_vllm = card.get("owned_by") == "vllm"  # so it can keep a prompt cache for each key
    if tokenizer is None and is_vllm:
        tokenizer = _vllm_source(card)
    description = f"{model} at {base_url}"
    return RunningEngine(
        "vllm" if is_vllm else "url", base_url, model, tokenizer, context_window, None, description, api_key
    )


def _base_url(text: str) -> str:
    example = "Give its base URL, for example http://localhost:8000/v1"
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ConfigError("The engine's URL is not valid.", got=str(error), fix=example) from None
    if url.userinfo or url.query:
        raise ConfigError("The engine's URL holds credentials or a query.", fix=f"Put its key in {ENGINE_KEY_ENV}.")
    if not url.host or not 0 < (url.port or 80) < 65536:
        raise ConfigError("The engine's URL needs a host and a valid port.", got=repr(text), fix=example)
    return str(url.copy_with(path=url.path.rstrip("/") or "/v1", fragment=None))


def _model_cards(base_url: str, api_key: str | None) -> dict[str, dict[str, Any]]:
    """The engine's models by name; empty when it does not list them."""
    if api_key and not (api_key.isascii() and api_key.isprintable()):
        raise ConfigError(f"{ENGINE_KEY_ENV} holds characters that a header cannot carry.")
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
    body = bytearray()
    try:
        with httpx.stream("GET", f"{base_url}/models", headers=headers, timeout=10, trust_env=False) as reply:
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > _MAX_LISTING_BYTES:
                    break
    except httpx.HTTPError as error:
        raise UnreachableError(
            f"Cannot reach the engine at {base_url}.",
            got=str(error) or type(error).__name__,
            fix="Check that it is running, and its scheme, host and port.",
        ) from None
    status = f"HTTP {reply.status_code} from {base_url}/models"
    if reply.status_code in (401, 403):
        raise UnreachableError("The engine wants a valid key.", got=status, fix=f"Put it in {ENGINE_KEY_ENV}.")
    if reply.status_code in (404, 405, 501):
        return {}
    if not reply.is_success:
        raise UnreachableError("The engine does not list its models.", got=status, fix="Check that it is ready.")
    try:
        return {str(card["id"]): card for card in json.loads(body)["data"]}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UnreachableError(
            f"{base_url}/models is not a list of models.",
            got=repr(body[:120].decode(errors="replace")),
            fix="Give the base URL of an OpenAI-compatible API; it usually ends in /v1.",
        ) from None


def _only_model(cards: dict[str, dict[str, Any]], base_url: str) -> str:
    if len(cards) == 1:
        return next(iter(cards))
    if not cards:
        raise ConfigError(f"{base_url}/models lists no model.", fix="Check the URL, or name the model with --model.")
    raise ConfigError("The engine serves several models.", got=_some_of(cards), fix="Choose one with --model.")


def _some_of(cards: dict[str, dict[str, Any]]) -> str:
    return ", ".join(map(repr, list(cards)[:10])) + (", ..." if len(cards) > 10 else "")


def _stated_window(card: dict[str, Any]) -> int | None:
    for fields in (card, card.get("meta")):  # llama.cpp nests its figures
        if isinstance(fields, dict):
            for name in _WINDOW_FIELDS:
                if type(fields.get(name)) is int and fields[name] > 0:
                    return int(fields[name])
    return None


def _vllm_source(card: dict[str, Any]) -> str | None:
    """Where vLLM loaded the model from, unless that is a folder on another machine."""
    root = card.get("root")
    if not isinstance(root, str) or (root.startswith(("/", ".")) and not os.path.isdir(root)):
        return None
    return root
