"""The configuration that puts the gateway in front of running engines, and the profile that describes the result."""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from inferproof_reference.call import Json
from inferproof_reference.config import CANARY_OUTPUT, Config, Model
from inferproof_reference.engines.running import ENGINE_KEY_ENV, RunningEngine
from inferproof_reference.gateway.tls import CA_CERTIFICATE

KEY_ENV, LOW_QUOTA_KEY_ENV = "INFERPROOF_API_KEY", "INFERPROOF_LOW_QUOTA_KEY"
LOW_QUOTA = "low-quota"

# Made-up prices for a million tokens, so that billing has something to add up.
PRICES = {"input": "0.50", "output": "1.50", "cached_input": "0.25"}
EMBEDDING_PRICES = {"input": "0.02"}
# The window is short, so that checks of the limits are quick, yet long enough for the engine to use up the quota.
QUICK_QUOTA = {"requests": 10, "tokens": 1500, "concurrency": 4, "window_s": 1.0}
SLOW_QUOTA = {"requests": 8, "tokens": 900, "concurrency": 3, "window_s": 20.0}
CANARY_PROMPT = 'Repeat exactly: "CANARY-" followed by "OUT"'  # the small CPU model obeys this wording


def new_key() -> str:
    return f"sk-{secrets.token_hex(20)}"


def default_table(engines: Sequence[RunningEngine], embedding_engine: RunningEngine | None, ledger: Path) -> Json:
    """Replicas are named engine-1, engine-2, ... and embedding-1, ...; the keys are named default and low-quota."""
    simulated = [engine for engine in engines if engine.kind == "simulated"]
    quota = QUICK_QUOTA if simulated else SLOW_QUOTA
    table: Json = {
        "keys": {"default": {"env": KEY_ENV}, LOW_QUOTA: {"env": LOW_QUOTA_KEY_ENV, **quota}},
        "models": {},
        "replicas": {},
        "billing": {"ledger": ledger},
    }
    for number, engine in enumerate(engines, 1):
        _add(table, f"engine-{number}", engine.model, engine, {"prices": PRICES})
    for number, engine in enumerate([embedding_engine] if embedding_engine else simulated, 1):
        model = engine.model if embedding_engine else f"{engine.model}-embedding"
        _add(table, f"embedding-{number}", model, engine, {"pool": "embedding", "prices": EMBEDDING_PRICES})
    return table


def _add(table: Json, replica: str, model: str, engine: RunningEngine, settings: Json) -> None:
    facts = {"engine_model": engine.model, "tokenizer": engine.tokenizer, "context_window": engine.context_window}
    table["models"][model] = facts | settings
    table["replicas"][replica] = {"url": engine.base_url, "model": model, "kind": engine.kind}
    if engine.api_key:
        table["replicas"][replica]["api_key_env"] = ENGINE_KEY_ENV


def merged(table: Mapping[str, object], overrides: Mapping[str, object]) -> Json:
    """Tables are merged key by key; None removes a key."""
    result: Json = dict(table)
    for key, value in overrides.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping) and isinstance(result.get(key), Mapping):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def base_url(config: Config) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.server.host, config.server.host)
    return f"http{'s' if config.tls else ''}://{f'[{host}]' if ':' in host else host}:{config.server.port}/v1"


def profile_for(config: Config) -> Json:
    """What the gateway promises, as the keys of a profile."""
    chat = {name: model for name, model in config.models.items() if model.pool != "embedding"}
    profile: Json = {
        "name": "reference",
        "base_url": base_url(config),
        "model": next(iter(chat), None),
        "embedding_model": next((name for name in config.models if name not in chat), None),
        "api_key_env": KEY_ENV,
        "ca_bundle": str(config.tls.local_ca / CA_CERTIFICATE) if config.tls and config.tls.local_ca else None,
    }
    if chat:
        profile |= _model_facts(next(iter(chat.values())), config.billing.currency)
    if (key := config.keys.get(LOW_QUOTA)) and key.is_limited:
        limits = {"requests": key.requests, "tokens": key.tokens, "concurrent": key.concurrency}
        profile["rate_limit"] = _stated({"api_key_env": key.env, **limits, "window_s": key.window_s})
    if config.moderation.classifier == "phrases" and (phrases := config.moderation.phrases):
        outputs = [{"prompt": CANARY_PROMPT, "text": CANARY_OUTPUT}] if CANARY_OUTPUT in phrases else []
        inputs = [phrase for phrase in phrases if phrase != CANARY_OUTPUT]
        profile["moderation"] = {"blocked_inputs": inputs[:3], "blocked_outputs": outputs}
    return _stated(profile)


def _model_facts(model: Model, currency: str) -> Json:
    return {
        "context_window": model.context_window,
        "tokenizer": None if model.tokenizer == "simulated" else model.tokenizer,  # that one is ours alone
        "prices": model.prices.model_dump(mode="json", exclude_none=True) | {"currency": currency},
    }


def _stated(table: Json) -> Json:
    return {key: value for key, value in table.items() if value is not None}
