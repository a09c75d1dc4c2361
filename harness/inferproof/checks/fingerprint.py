"""Taking a fingerprint. A check that needs the endpoint's noise asks for `probe.shared(take_fingerprint).noise`."""

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Feature
from inferproof.checks.probe import Probe
from inferproof.results.fingerprint import Fingerprint
from inferproof.rules.identity.samples import ALTERNATIVES, Sample

# Reports are compared by these texts, so one never changes. Each leaves the model a choice from its first words.
PROMPTS = (
    *("Invent a name for a ferry.", "List five random nouns.", "Write one line of a sea song."),
    *("Make up a proverb about soup.", "Begin a mystery novel.", "Describe fog in five words."),
    *("Invent a slogan for socks.", "Write a haiku on rust.", "Name an imaginary cheese."),
    *("Give a headline from 2090.", "Make up a riddle.", "Write a toast to Tuesdays."),
    *("Suggest a title for a polka.", "List some odd hobbies.", "Write a fortune cookie message."),
    *("Invent a word and define it.", "Complain as a goose would.", "Write a sentence with three colours."),
    *("Erfinde ein Sprichwort.", "Invente un titre de roman.", "Escribe un verso sobre la sal."),
    *("Make up a street address.", "Write a line of dialogue for a spy.", "Compare a violin to a vegetable."),
    *("Give a strange fact about moss.", "Invent a chess opening.", "Write a limerick on glue."),
    *("Make up a commit message.", "Give an excuse for being late.", "Describe a planet nobody knows."),
    *("Write a tongue twister.", "Invent a motto for beekeepers."),
)
# Text alone shows a changed model on fewer prompts than log probabilities do, so it needs twice as many.
_MORE_FOR_TEXT = (
    *("Invent a name for a dragon.", "List five random verbs.", "Write one line of a lullaby."),
    *("Make up a saying about rain.", "Begin a ghost story.", "Describe snow in five words."),
    *("Invent a slogan for spoons.", "Write a haiku on chalk.", "Name an imaginary bird."),
    *("Give a headline from 1620.", "Make up a password hint.", "Write a toast to ladders."),
    *("Suggest a title for a tango.", "List some odd jobs.", "Write a postcard from Mars."),
    *("Invent a holiday and date it.", "Boast as a snail would.", "Write a sentence with three numbers."),
    *("Erfinde einen Zauberspruch.", "Invente un nom de village.", "Escribe un verso sobre el pan."),
    *("Make up a shop sign.", "Write a line of dialogue for a pirate.", "Compare a drum to a fruit."),
    *("Give a strange fact about wax.", "Invent a dance step.", "Write a limerick on tea."),
    *("Make up an error message.", "Give a reason to stay in bed.", "Describe an island nobody knows."),
    *("Write a skipping rhyme.", "Invent a motto for plumbers."),
)
_CAP, _THINKING_CAP = 8, 48  # reasoning starts with set phrases
_MOST_TOKENS = 7_000  # about, where a hidden prompt or a high floor for the cap makes calls dear
_FEWEST_PROMPTS = 8  # enough for the token counts, which is all that a model shows that thinks out of sight
_IN_FLIGHT = 4


def gives_logprobs(probe: Probe) -> bool:
    if not probe.has(Feature.LOGPROBS):
        return False
    exchange = probe.ask(PROMPTS[0], cap=2, logprobs=ALTERNATIVES)
    return exchange.answered and bool(Sample.of(exchange).positions or not exchange.reply.text)


def question(probe: Probe, prompt: str, take: int) -> Request:
    """Each take has a cap of its own, so that no reply cache can serve it."""
    able = probe.capabilities
    cap = max(_THINKING_CAP if able.thinking_tokens else _CAP, able.least_cap) + take
    return probe.build(prompt, cap=cap, logprobs=ALTERNATIVES if probe.shared(gives_logprobs) else None)


def ask_twice(probe: Probe) -> dict[str, tuple[Exchange, Exchange]]:
    """One at a time, while the cache is cold. Then in another order, several at once."""
    first: dict[str, Exchange] = {}
    able = probe.capabilities
    by_text = able.greedy and not (able.thinking_tokens or probe.shared(gives_logprobs))
    for prompt in PROMPTS + _MORE_FOR_TEXT if by_text else PROMPTS:
        first[prompt] = probe.send(question(probe, prompt, 0))
        silent = len(first) >= _FEWEST_PROMPTS and not any(Sample.of(one).text for one in first.values())
        if silent or 2 * sum(map(cost, first.values())) > _MOST_TOKENS:
            break
    order, second, width = probe.rng.sample(list(first), len(first)), {}, min(_IN_FLIGHT, probe.sender.slots.most)
    for start in range(0, len(order), width):
        prompts = order[start : start + width]
        for prompt, one in zip(prompts, probe.send_together([question(probe, one, 1) for one in prompts]), strict=True):
            second[prompt] = probe.send(one.request) if one.status == 429 else one
    return {prompt: (first[prompt], second[prompt]) for prompt in first}


def cost(exchange: Exchange) -> int:
    counts, request = exchange.reply.counts, exchange.request
    return (counts.prompt or len(request.body) // 4) + (counts.completion or request.cap or 0)


def take_fingerprint(probe: Probe) -> Fingerprint:
    pairs, able = probe.shared(ask_twice), probe.capabilities
    return Fingerprint(
        route=probe.route.name,
        greedy=bool(able.greedy),
        thinks=bool(able.thinking_tokens),
        samples={prompt: (Sample.of(first), Sample.of(second)) for prompt, (first, second) in pairs.items()},
    )
