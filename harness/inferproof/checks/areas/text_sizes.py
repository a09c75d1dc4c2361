"""A price for a token means little until it is known how many tokens an endpoint makes of the same text."""

from inferproof.checks.check import check
from inferproof.checks.probe import Probe
from inferproof.results.report import TextSize
from inferproof.rules.outcomes import prompt_tokens
from inferproof.rules.usage.counts import real_counts

_OPENING = "Read this"
_MOST_TOKENS = 100_000  # beyond this, the count is garbage

# Reports are compared by these names, so a text never changes: add another. Each fits a window of 512 byte tokens.
_TEXTS = {
    "English": (
        "The ferry leaves the harbour at a quarter past seven, unless the wind is from the north. Passengers with "
        "bicycles should come twenty minutes early, because the lower deck is loaded first. Tickets bought online "
        "can be changed until the evening before, and children under six travel free."
    ),
    "German": (
        "Die Fähre verlässt den Hafen um Viertel nach sieben, sofern der Wind nicht aus Norden weht. Fahrgäste mit "
        "Fahrrädern sollten zwanzig Minuten früher kommen, weil das Unterdeck zuerst beladen wird. Im Internet "
        "gekaufte Fahrkarten lassen sich bis zum Vorabend umbuchen."
    ),
    "Chinese": (
        "渡轮七点一刻离港，刮北风时除外。携带自行车的乘客请提前二十分钟到达，因为下层甲板先装载。"
        "网上购买的船票可以在出发前一天晚上之前改签，六岁以下儿童免费乘船。"
    ),
    "Python": (
        "def next_departure(timetable, now):\n"
        "    later = [trip for trip in timetable if trip.leaves > now]\n"
        "    if not later:\n"
        '        raise LookupError(f"no ferry after {now:%H:%M}")\n'
        "    return min(later, key=lambda trip: trip.leaves)"
    ),
    "JSON": (
        '{"trips": [{"id": 48213, "leaves": "2025-03-14T07:15:00Z", "fare": 12.5, "bicycles": true}, '
        '{"id": 48227, "leaves": "2025-03-14T09:40:00Z", "fare": 9.75, "bicycles": false}], "next_page": null}'
    ),
}


@check([real_counts])
def sizes_of_fixed_texts(probe: Probe) -> None:
    """Have five fixed texts counted, so that vendors' prices can be compared."""

    def count(prompt: str) -> int | None:
        return prompt_tokens(probe.ask(prompt, cap=1, greedy=False))

    if (template := count(_OPENING)) is None:
        return
    for name, text in _TEXTS.items():
        total = count(f"{_OPENING}\n{text}")
        if total is not None and 0 < total - template <= _MOST_TOKENS:
            probe.job.report.texts.append(TextSize(name=name, characters=len(text) + 1, tokens=total - template))
