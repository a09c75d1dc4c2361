"""The set-up calls: how the target counts a load's prompts, how fast it is when idle, and which extras it takes."""

import random
from collections.abc import Sequence

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature, Tool, Turn, user
from inferproof.api.routes import ROUTES
from inferproof.job import Job
from inferproof.load.workload import agent
from inferproof.load.workload.filler import INSTRUCTION, Filler, framed
from inferproof.load.workload.plan import Calibration
from inferproof.load.workload.prompt_file import PromptFile
from inferproof.load.workload.request_builder import RequestBuilder
from inferproof.load.workload.scenario import EMBEDDINGS, Calls
from inferproof.rules.cross_talk import new_canary
from inferproof.wire.window import listed_window
from inferproof_base.errors import ConfigError, UnreachableError

_CAP, _CAP_WHEN_COUNTING = 16, 4
_WORDS, _MOST_WORDS = 100, 2000
_TOKENS_LEFT_PER_WORD = 100  # so that timing a long prompt takes little of a small budget
_CANARY_NOISE = 10  # tokens
_LEAST_PREFILL_S, _LEAST_PREFILL_SHARE = 0.002, 0.2  # of the time to the first token; less could be noise


def probe(job: Job, calls: Calls, file: PromptFile | None) -> Calibration:
    job.progress.status("Trying the load's calls on the idle target")
    made_up = file is None or file.made_up
    prober = _Prober(job, calls, _stated(job, calls, file))
    # The user's own prompts end where the model ends them, unless the scenario says otherwise.
    bare = prober.first_call(calls.exact_length and (made_up or "exact_length" in calls.model_fields_set))
    prober.time(bare)
    typical = file.input_tokens / file.calls if file else calls.typical_input
    words = min(
        typical, (prober.calibration.context_window or typical) / 4, job.budget.tokens_left / _TOKENS_LEFT_PER_WORD
    )
    prober.count(bare, round(min(max(words, _WORDS), _MOST_WORDS)) if file or calls.shares_prefixes else _WORDS)
    if file and file.has_blocks:
        prober.calibration.bare_tokens = (
            _prompt_tokens(prober.send([user(INSTRUCTION)])) or prober.calibration.bare_tokens
        )
    if calls.tools and made_up:
        prober.try_tools()
    return prober.calibration


def _stated(job: Job, calls: Calls, file: PromptFile | None) -> Calibration:
    """What is known before the load's own calls are tried."""
    embeds = calls.route == EMBEDDINGS
    model = calls.model or (_embedding_model(job, file) if embeds else job.target.model)
    stated = job.target.profile.context_window if model == job.target.model else None
    window = stated or listed_window(job.preflight, model)
    if embeds:
        return Calibration(route=EMBEDDINGS, model=model, context_window=window, frame_tokens=10)
    capabilities = job.capabilities(ROUTES[calls.route] if calls.route else None)
    baseline = capabilities.baseline
    if baseline.refused or baseline.status == 501:
        raise _refused(capabilities.route.name, model, baseline)
    return Calibration(
        route=capabilities.route.name,
        model=model,
        context_window=window,
        cap_field=capabilities.cap_field,
        least_cap=capabilities.least_cap,
        key_header=baseline.request.key_header,
        extra_fields=list(capabilities.extra_body),
        streams_usage=(calls.stream or file is not None) and capabilities.streams_usage,
    )


def _embedding_model(job: Job, file: PromptFile | None) -> str:
    known = [job.target.profile.embedding_model, *job.preflight.embedding_models, file and file.embedding_model]
    if model := next(filter(None, known), None):
        return model
    raise ConfigError(
        "The scenario sends embeddings, and the target lists no embedding model.",
        fix="Name one as embedding_model in the profile, or as model under [[calls]] in the scenario.",
    )


def _refused(route: str, model: str, exchange: Exchange) -> UnreachableError:
    return UnreachableError(
        f"The target refuses the load's {route} calls for the model {model!r}.",
        got=exchange.summary(),
        fix="Check the model and --route, or change route or stream under [[calls]] in the scenario.",
    )


class _Prober:
    def __init__(self, job: Job, calls: Calls, calibration: Calibration) -> None:
        self._job, self._calls, self.calibration = job, calls, calibration
        self._rng = random.Random(job.seed)

    def send(self, turns: Sequence[Turn], cap: int = _CAP_WHEN_COUNTING, tools: Sequence[Tool] = ()) -> Exchange:
        builder = RequestBuilder(self._calls, self.calibration, self._job.target.profile.extra_body)
        return self._job.send_with_retries(builder.request(turns, min(cap, self._calls.output_tokens.largest), tools))

    def _prompt(self, words: int = 0) -> list[Turn]:
        text = Filler(self._job.seed).words(words, self._rng)
        return [user(f"{new_canary()} {text}" if self.calibration.route == EMBEDDINGS else framed(text, canary=True))]

    def first_call(self, exact_length: bool) -> Exchange:
        calibration = self.calibration
        calibration.ignore_eos = exact_length and calibration.route != EMBEDDINGS
        bare = self.send(self._prompt(), _CAP)
        if calibration.ignore_eos and not (bare.ok or bare.refused):  # once could be chance
            bare = self.send(self._prompt(), _CAP)
        if calibration.ignore_eos and not bare.ok:
            calibration.ignore_eos = False
            failure, bare = bare, self.send(self._prompt(), _CAP)
            calibration.ignore_eos = not (bare.ok or failure.refused)
            calibration.fails_on_ignore_eos = bare.ok and not failure.refused
        if bare.refused or bare.status == 501:
            raise _refused(calibration.route, calibration.model, bare)
        return bare

    def time(self, bare: Exchange) -> None:
        calibration, reply, times = self.calibration, bare.reply, bare.reply.token_times_s
        calibration.states_finish, calibration.states_usage = reply.finish_reason is not None, reply.usage is not None
        if not bare.ok:
            return
        tokens = (reply.usage and reply.usage.completion) or len(times) or _CAP
        if len(times) > 1:
            calibration.ttft_s, calibration.itl_s = times[0], (times[-1] - times[0]) / max(tokens - 1, 1)
        elif bare.request.generates:
            calibration.itl_s = bare.ended_s / tokens
        else:
            calibration.ttft_s = bare.ended_s

    def count(self, bare: Exchange, words: int) -> None:
        """A longer prompt shows how many tokens a word makes, and how long each takes to prefill."""
        calibration = self.calibration
        if not (frame := _prompt_tokens(bare)):
            return
        calibration.frame_tokens, filled = frame, self.send(self._prompt(words))
        if (more := _prompt_tokens(filled) - frame) <= 0 or not filled.reply.usage:
            return
        # The canary's own count varies by a few tokens, which must not scale up with a long prompt.
        calibration.tokens_per_word = 1.0 if abs(more - words) < _CANARY_NOISE else min(max(more / words, 0.25), 10)
        calibration.template_tokens = min(max(filled.reply.usage.cached or 0, 0), frame)
        if bare.reply.token_times_s and filled.reply.token_times_s and words > _WORDS:
            short_s, long_s = bare.reply.token_times_s[0], filled.reply.token_times_s[0]
            if long_s - short_s > max(_LEAST_PREFILL_S, _LEAST_PREFILL_SHARE * short_s):
                calibration.prefill_s = (long_s - short_s) / more

    def try_tools(self) -> None:
        calibration = self.calibration
        tools = agent.made_up_tools(self._calls.tools)[::-1]  # reversed, or the cache would have them
        calibration.tool_tokens = agent.TOKENS_PER_TOOL * len(tools)
        if Feature.TOOLS in ROUTES[calibration.route].features:
            loop = agent.tool_turns("", [agent.made_up_call(tools, self._rng)], "Done.")
            exchange = self.send([*self._prompt(), *loop], tools=tools)
            calibration.takes_tools = exchange.ok
            if tokens := _prompt_tokens(exchange):
                calibration.tool_tokens = max(round(tokens - calibration.frame_tokens), 0)


def _prompt_tokens(exchange: Exchange) -> int:
    usage = exchange.reply.usage
    return max(usage.prompt or 0, 0) if usage else 0
