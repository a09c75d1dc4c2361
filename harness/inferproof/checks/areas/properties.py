"""The general properties, on requests that Hypothesis draws."""

import time
from collections import Counter
from dataclasses import replace

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature, Prompt, assistant, system, user
from inferproof.checks.areas.streaming.content import judge_stream
from inferproof.checks.areas.structured_output.formats import judge_format
from inferproof.checks.areas.tools.calls import compare_stream
from inferproof.checks.check import Phase, Unsupported, check
from inferproof.checks.filler import words
from inferproof.checks.packing import WORDS, added_tokens
from inferproof.checks.probe import Probe
from inferproof.checks.search import StopSearching
from inferproof.checks.strategies.places import Place, lengthened, places
from inferproof.checks.strategies.prompts import OPTIONAL, lacking, leave_out, prompts
from inferproof.results.gaps import Gap
from inferproof.rules import structured_output
from inferproof.rules.errors.requests import is_fault, legal_request
from inferproof.rules.outcomes import declined, prompt_tokens, too_long
from inferproof.rules.rule import AnyRule, Broken
from inferproof.rules.sampling.prompts import same_answer, whole_prompt
from inferproof.rules.streaming import agreement
from inferproof.rules.tools import control, conversation, parsing
from inferproof.rules.usage import comparisons, counts
from inferproof.wire.budget import BudgetSpent

_READ: dict[Place, AnyRule] = {
    **dict.fromkeys((Place.SYSTEM, Place.USER, Place.ANSWER), whole_prompt),
    **dict.fromkeys((Place.ARGUMENTS, Place.BESIDE_CALL), conversation.history_read),
    Place.DESCRIPTION: conversation.definitions_counted,
    Place.RESULT: conversation.result_read,
    Place.REASONING: conversation.reasoning_read,
}
_RULES: tuple[AnyRule, ...] = (
    *(agreement.same_text, agreement.same_finish, parsing.stream_agrees, comparisons.modes_agree, same_answer),
    *(control.strict_arguments, parsing.arguments_once, structured_output.schema, counts.real_counts, legal_request),
    *dict.fromkeys(_READ.values()),
)
_DRAWING_S, _THOROUGH_DRAWING_S = 2.0, 30.0  # on each route, once it has had the least number of draws
_LEAST_DRAWS = 3
_SHARE, _THOROUGH_SHARE = 0.04, 0.2  # of the tokens that the other checks left, for each route
_KEPT_TOKENS, _KEPT_REQUESTS = 6000, 200  # for reducing findings
_MOST_SHRINKS = 100
_CUT_SHORT = Gap(
    cause="The budget ran out before --duration had passed.", cure="Raise --budget-tokens and --budget-requests."
)
_STRIKES = 2  # refusals after which an option is no longer sent


@check([same_answer], each_route=True)
def one_conversation_on_each_route(probe: Probe) -> None:
    """Send the same conversation to two routes."""
    turns = [system("Be kind."), user("Name a red bird."), assistant("A robin."), user("Write a long poem on it.")]
    if not _compare_routes(probe, probe.ask(turns, cap=probe.room_for(16))):
        raise Unsupported("It needs a repeatable model on two routes, to compare them.")
    probe.inconclusive("The routes give the model different prompts, as their counts show.", same_answer)


def _compare_routes(probe: Probe, own: Exchange) -> bool:
    other = probe.reference(Feature.ROLES) if probe.has(Feature.ROLES) else None
    if not (other and probe.capabilities.repeatable and other.capabilities.repeatable):
        return False
    asked = own.request.prompt
    probe.judge(same_answer, other.ask(asked.turns, cap=asked.cap), own)
    return True


@check(_RULES, Phase.SPARE, each_route=True)
def drawn_requests(probe: Probe) -> None:
    """Draw whole requests while time and budget last, and hold each to the general properties."""
    chosen = [rule for rule in _RULES if rule.id not in probe.tally.unreported]
    if not any(probe.score(rule).held for rule in chosen):
        return  # draws would find no more evidence than the plain cases did
    drawing = _Drawing(probe)
    try:
        while drawing.goes_on():
            probe.explore(prompts(without=()), drawing.attempt, examples=4, shrinks=_MOST_SHRINKS)
    except BudgetSpent:
        pass  # the other checks have settled these rules
    finally:
        probe.job.report.traits[f"draws_on_{probe.route.name}"] = drawing.draws
    if probe.job.draw_for_s and time.monotonic() < drawing.ends_s and not drawing.crashed:
        probe.job.report.gaps += [_CUT_SHORT] * (_CUT_SHORT not in probe.job.report.gaps)


class _Drawing:
    def __init__(self, probe: Probe) -> None:
        self.probe, self.draws, self.crashed = probe, 0, False
        self._sound: list[AnyRule] = []
        stated_s = probe.job.draw_for_s
        self.ends_s = time.monotonic() + (stated_s or (_THOROUGH_DRAWING_S if probe.thorough else _DRAWING_S))
        share = 1 if stated_s else _THOROUGH_SHARE if probe.thorough else _SHARE
        self._tokens = share * probe.spare_tokens
        self._strikes = Counter(dict.fromkeys(lacking(probe.route), _STRIKES))
        self._strikes["images"] += _STRIKES * (not probe.thorough)  # one picture can cost thousands of tokens

    def _affordable(self) -> bool:
        probe = self.probe
        return probe.spare_tokens > _KEPT_TOKENS and probe.budget.requests_left > _KEPT_REQUESTS and not self.crashed

    def goes_on(self) -> bool:
        in_time = self.draws < _LEAST_DRAWS or time.monotonic() < self.ends_s
        return in_time and self._tokens > 0 and self._affordable()

    def attempt(self, drawn: Prompt) -> None:
        probe = self.probe
        if not (self._affordable() if probe.shrinking else self.goes_on()):
            raise StopSearching
        self.draws += not probe.shrinking
        prompt, whole = self._served(replace(drawn, cap=probe.room_for(drawn.cap or 1)))
        self.crashed = is_fault(whole) and not whole.accepted  # more of its kind could harm the target
        self._tokens -= 3 * ((prompt_tokens(whole) or 0) + (prompt.cap or 0) // 2)
        if whole.answered:
            self._judge_reply(prompt, whole)
            self._judge_reading(prompt, whole)

    def _served(self, prompt: Prompt) -> tuple[Prompt, Exchange]:
        """What the endpoint lacks is left out, one thing after another. Other checks judge such refusals."""
        probe = self.probe
        prompt = leave_out(prompt, [name for name in OPTIONAL if self._strikes[name] >= _STRIKES])
        exchange = probe.ask(prompt)
        for name in OPTIONAL:
            if not (declined(exchange) or probe.sender.why_void(exchange)) or too_long(exchange):
                break
            if (simpler := leave_out(prompt, [name])) != prompt:
                prompt, exchange = simpler, probe.ask(simpler)
                self._strikes[name] += exchange.ok
        return prompt, exchange

    def _judge_reply(self, prompt: Prompt, whole: Exchange) -> None:
        """The universal rules have seen it already: what it holds is billed, and its arguments match their schema."""
        probe = self.probe
        exchanges = [whole]
        if probe.capabilities.streams:
            exchanges.append(streamed := probe.ask(prompt, probe.fullest_mode))
            probe.judge(comparisons.modes_agree, whole, streamed)
            (compare_stream if prompt.tools else judge_stream)(probe, whole, streamed)
        enforced = probe.score(structured_output.schema).held
        for exchange in exchanges if prompt.format and enforced and not prompt.stops else ():
            judge_format(probe, exchange)
        if prompt.features <= {Feature.SEED} and all(isinstance(turn.content, str) for turn in prompt.turns):
            _compare_routes(probe, whole)

    def _judge_reading(self, prompt: Prompt, whole: Exchange) -> None:
        """Words are added everywhere at once, and place by place only if the count falls short."""
        probe = self.probe
        added, before = probe.shared(added_tokens), prompt_tokens(whole)
        if not (added and before):
            return
        # A rule that has not held on the plain cases is broken already, or asks for what this model lacks.
        if not probe.shrinking:
            scores = {rule: probe.score(rule) for rule in _READ.values()}
            self._sound = [rule for rule, score in scores.items() if score.held and not score.broken]
        tried = {at: place for at, place in enumerate(places(prompt)) if _READ[place] in self._sound}
        room = (probe.tally.window or 1 << 20) - before - (prompt.cap or 0)
        if not tried or (len(tried) + 1) * added > room:
            return

        def longer(*positions: int) -> Exchange:
            return probe.ask(replace(lengthened(prompt, positions, words(WORDS)), cap=probe.room_for(4)))

        everywhere = longer(*tried)
        if not everywhere.ok or (prompt_tokens(everywhere) or 0) - before > added * (len(tried) - 0.5):
            return
        for at, place in tried.items():
            if isinstance(probe.judge(_READ[place], whole, longer(at), where=place.value, words=WORDS), Broken):
                break
