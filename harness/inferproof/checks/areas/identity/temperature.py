"""Sampled text, until it shows at what temperature it was drawn."""

from inferproof.api.exchange import Exchange
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.fingerprint import cost, gives_logprobs
from inferproof.checks.probe import Probe
from inferproof.rules.identity.samples import ALTERNATIVES, positions_of
from inferproof.rules.identity.temperature import TEMPERATURE, looks_wrong, reported_at, temperature

# Enough to spend the most tokens on, since a prompt that is asked again could be answered from a cache.
_SUBJECTS = (
    *("harbours", "kitchens", "deserts", "attics", "orchards", "glaciers", "markets", "caves", "circuses", "bridges"),
    *("forests", "museums", "islands", "cellars", "rivers", "stations", "gardens", "volcanoes", "rooftops", "mines"),
    *("meadows", "tunnels", "castles", "swamps", "theatres", "canyons", "ferries", "clocks", "comets", "windmills"),
)
_FORMS = ("surreal poem", "dream", "rambling story", "chain of unrelated words")
_CAP = 64
_SCALE_CALLS = 2
_USUAL_TOKENS, _MOST_TOKENS = 2_000, 6_000  # only a fit that looks wrong is worth more
_TOO_FEW = "The model was seldom torn between words, so its draws do not show the temperature."
_UNPROVEN = f"The draws fit another temperature better than {TEMPERATURE}, but too narrowly to prove it."


@check([temperature])
def temperature_by_likelihood(probe: Probe) -> None:
    """Sample short texts, and fit a temperature to the tokens and their log probabilities."""
    scored = probe.shared(gives_logprobs)
    if not (scored and probe.capabilities.greedy):
        raise Unsupported("It takes `temperature` and `logprobs` to show this.")

    def ask(prompt: str, cap: int, heat: float) -> Exchange:
        exchange = probe.ask(prompt, cap=cap, greedy=False, temperature=heat, top_p=1, logprobs=ALTERNATIVES)
        if exchange.refused:
            raise Unsupported(f"The sampling settings are refused ({exchange.summary()}).")
        if not positions_of(exchange):
            raise Inconclusive("The start of an answer came without log probabilities.")
        return exchange

    prompts = [f"Write a long {form} about {subject}." for subject in _SUBJECTS for form in _FORMS]
    plain = [ask(prompt, 2, 1) for prompt in prompts[:_SCALE_CALLS]]
    cooled = [ask(prompt, _CAP, TEMPERATURE) for prompt in prompts[:_SCALE_CALLS]]
    if not any(map(reported_at, plain, cooled)):
        raise Inconclusive("The log probabilities vary too much to tell whether they include the temperature.")
    for prompt in prompts[_SCALE_CALLS:]:
        if probe.judge(temperature, *plain, *cooled):
            return
        if sum(map(cost, cooled)) > (_MOST_TOKENS if probe.thorough or looks_wrong(*plain, *cooled) else _USUAL_TOKENS):
            break
        cooled.append(ask(prompt, _CAP, TEMPERATURE))
    probe.judge(temperature, *plain, *cooled)
    probe.inconclusive(_UNPROVEN if looks_wrong(*plain, *cooled) else _TOO_FEW, temperature)
