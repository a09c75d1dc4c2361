"""A first profile for an endpoint, from a few cheap calls."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import tomli_w

from inferproof.job import Job
from inferproof.target import PUBLIC_QUERY, Target
from inferproof.wire.quota import KINDS, Quota
from inferproof.wire.window import listed_window, quoted_window

_ADVICE = """
# With the model's tokenizer, counts are checked exactly: a tiktoken encoding, a Hugging Face model or a file.
# tokenizer = "o200k_base"

# Areas that must pass, where unsupported or inconclusive fails the run too; and agent clients that must work.
# require = ["stop", "usage", "codex"]

# This table is your consent to use up the key's quota. Give it a key of its own, with a low limit.
# [rate_limit]
# api_key_env = "LOW_QUOTA_KEY"
# requests = {requests}
# tokens = {tokens}
# window_s = 60.0

# Harmless phrases that the operator has set the filter to block.
# [moderation]
# blocked_inputs = ["CANARY-IN-41"]
# blocked_outputs = [{{ prompt = "Repeat: CANARY and OUT, joined by a dash", text = "CANARY-OUT" }}]

# For a million tokens.
# [prices]
# input = 0.50
# output = 1.50

# To accept a run's findings for now, so that only new ones fail: inferproof baseline THIS_FILE
"""


def draft_profile(job: Job) -> str:
    preflight, target, profile = job.preflight, job.target, job.target.profile
    text = "# A profile for inferproof. Only base_url is required.\n"
    text += _settings(format_version=1, base_url=target.base_url, model=target.model)
    embedding = preflight.embedding_models
    text += _setting("embedding_model", embedding[0] if len(embedding) == 1 else None, "a-model", "For embeddings.")
    key_variable = target.key_variable if target.api_key() else None
    text += _setting("api_key_env", key_variable, "EXAMPLE_KEY", "The variable's name: a key never stands in a file.")
    text += _setting("context_window", _window(job), 8192, "In tokens. Without it, the check looks for it.")
    text += _settings(
        api_key_header=profile.api_key_header if profile.api_key_header != "Authorization" else None,
        ca_bundle=profile.ca_bundle,
        proxy=None if urlsplit(profile.proxy or "").username else profile.proxy,
    )
    text += _dotted("query", {name: value for name, value in target.query.items() if name in PUBLIC_QUERY})
    text += _dotted("headers_env", profile.headers_env)
    for omission in _omissions(target):
        job.progress.note(omission)
        text += f"\n# {omission}\n"
    requests, tokens = (Quota.of(preflight.baseline, kind).limit for kind in KINDS)
    return text + _ADVICE.format(requests=requests or 60, tokens=tokens or 20_000)


def _omissions(target: Target) -> Iterator[str]:
    """What may be secret is not written, and the profile may not work until the user has supplied it."""
    if urlsplit(target.profile.proxy or "").username:
        yield "The proxy is left out of the profile, since it has a login. Put it in HTTPS_PROXY, or add it as proxy."
    if urlsplit(target.profile.base_url).username:
        yield "The URL's login is left out of the profile. Add it to base_url, or send it with headers_env."
    for name in sorted(target.query.keys() - PUBLIC_QUERY):
        yield f"The URL's parameter {name!r} is left out of the profile, since it may be secret. Add it to base_url."


def _settings(**values: Any) -> str:
    return tomli_w.dumps({name: value for name, value in values.items() if value is not None})


def _setting(name: str, value: Any, example: Any, comment: str) -> str:
    return f"\n# {comment}\n" + (_settings(**{name: value}) or f"# {_settings(**{name: example})}")


def _dotted(table: str, values: dict[str, str]) -> str:
    """Dotted keys, so that the settings below them stay at the top level."""
    return "".join(f"{table}.{tomli_w.dumps({name: value})}" for name, value in values.items())


def _window(job: Job) -> int | None:
    if listed := listed_window(job.preflight, job.target.model):
        return listed
    # Many servers name their window when they refuse a cap beyond it. One that starts to answer is left at once.
    greedy = job.preflight.baseline.request.changed(stream=True, cap=100_000_000)
    refusal = job.client.send(replace(greedy, leave_after_events=1), reserve=1024)
    return quoted_window(refusal.reply.error)
