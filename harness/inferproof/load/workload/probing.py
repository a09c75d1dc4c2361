"""The set-up calls: what the target takes, how it counts tokens, and how fast it is when idle."""

import random
from collections.abc import Iterator

from inferproof.api.exchange import Exchange
from inferproof.job import Job
from inferproof.load.workload.calls import build_request, filler, framed
from inferproof.load.workload.plan import Manner
from inferproof.load.workload.scenario import Calls
from inferproof.rules.cross_talk import new_canary
from inferproof.wire.retries import send_with_retries
from inferproof.wire.window import listed_window
from inferproof_base.errors import ConfigError, UnreachableError

_CAP, _CAP_WHEN_COUNTING = 16, 4
_WORDS = 100
_REFUSALS = (400, 422, 501)


def probe(job: Job, calls: Calls, *, made_up_prompts: bool) -> Manner:
    job.progress.status("Trying the load's calls on the idle target")
    for manner in _manners(job, calls, made_up_prompts):
        bare = _send(job, calls, manner, 0)
        if bare.status not in _REFUSALS and not (bare.accepted and _complains_of_a_field(bare)):
            break
    if bare.refused or bare.status == 501:
        raise UnreachableError(
            f"The target refuses the load's {calls.route} calls for the model {manner.model!r}.",
            got=bare.summary(),
            fix="Check the model, or change route or stream under [[calls]] in the scenario.",
        )
    reply, times = bare.reply, bare.reply.token_times_s
    manner.states_finish, manner.states_usage = reply.finish_reason is not None, reply.usage is not None
    if bare.ok:
        tokens = (reply.usage and reply.usage.completion) or len(times) or _CAP
        if len(times) > 1:
            manner.ttft_s, manner.itl_s = times[0], (times[-1] - times[0]) / max(tokens - 1, 1)
        elif bare.request.generates:
            manner.itl_s = bare.ended_s / tokens
        else:
            manner.ttft_s = bare.ended_s
    if made_up_prompts and (frame := _prompt_tokens(bare)):
        manner.frame_tokens = frame
        if (filled := _prompt_tokens(_send(job, calls, manner, _WORDS))) > frame:
            # The canary's own count varies by a few tokens, which must not scale up with a long prompt.
            ratio = (filled - frame) / _WORDS
            manner.tokens_per_word = 1.0 if abs(ratio - 1) < 0.1 else min(max(ratio, 0.25), 10)
    return manner


def _manners(job: Job, calls: Calls, made_up_prompts: bool) -> Iterator[Manner]:
    """The most that a server may take first, then with less."""
    preflight, profile = job.preflight, job.target.profile
    model = calls.model or (_embedding_model(job) if calls.route == "embeddings" else job.target.model)
    stated = profile.context_window if model == job.target.model else None
    manner = Manner(
        model=model, cap_field=preflight.cap_field, context_window=stated or listed_window(preflight, model)
    )
    if calls.route == "embeddings":
        yield manner.model_copy(update={"frame_tokens": 10})
        return
    # The user's own prompts end where the model ends them, unless the scenario says otherwise.
    exact = calls.exact_length and (made_up_prompts or "exact_length" in calls.model_fields_set)
    for include_usage in (True, False) if calls.stream else (False,):
        for ignore_eos in (True, False) if exact else (False,):
            yield manner.model_copy(update={"include_usage": include_usage, "ignore_eos": ignore_eos})


def _embedding_model(job: Job) -> str:
    if model := job.target.profile.embedding_model or next(iter(job.preflight.embedding_models), None):
        return model
    raise ConfigError(
        "The scenario sends embeddings, and the target lists no embedding model.",
        fix="Name one as embedding_model in the profile, or as model under [[calls]] in the scenario.",
    )


def _send(job: Job, calls: Calls, manner: Manner, words: int) -> Exchange:
    text = filler(words, random.Random(job.seed))
    prompt = f"{new_canary()} {text}" if calls.route == "embeddings" else framed(text, canary=True)
    cap = min(_CAP_WHEN_COUNTING if words else _CAP, calls.output_tokens.largest)
    request = build_request(calls, manner, job.target.profile.extra_body, [{"role": "user", "content": prompt}], cap)
    return send_with_retries(lambda: job.client.send(request), job.progress)


def _complains_of_a_field(exchange: Exchange) -> bool:
    words = exchange.reply.error.words if exchange.reply.error else ""
    return "ignore_eos" in words or "stream_options" in words


def _prompt_tokens(exchange: Exchange) -> int:
    usage = exchange.reply.usage
    return max(usage.prompt or 0, 0) if usage else 0
