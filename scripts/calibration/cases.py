"""The defects to try. A hash of its name decides whether each is in the sample, and whether it is held out."""

import hashlib
from typing import NamedTuple

from inferproof_planted import catalogue

ROUTES_OF = {
    "codex": ["responses"],
    "opencode": ["chat"],
    "ai-sdk": ["chat"],
    "openai-agents": ["chat", "responses"],
    "pydantic-ai": ["chat", "responses", "messages"],
    "langchain": ["chat", "responses"],
    "anthropic": ["messages"],
}
# The defects of other rules, about limits, keys or sampling, leave a short tool loop as it is.
_RULES = (
    *("streaming.", "tools.", "responses.", "messages.", "clients.", "sampling.shape", "sampling.finish-reason"),
    *(
        "errors.legal-",
        "errors.spelling",
        "errors.streamed-too",
        "usage.present",
        "usage.streamed",
        "usage.final-chunk",
    ),
)
# Of the hashes' hundredths. Whoever tunes on a held-out miss must raise both, so that the score stays blind.
_TUNED_BELOW, _HELD_OUT_BELOW = 22, 32


class Case(NamedTuple):
    defect: str  # empty for the correct endpoint
    route: str

    def __str__(self) -> str:
        return f"{self.defect or 'none'}@{self.route}"

    @property
    def defects(self) -> list[str]:
        return [str(self)] if self.defect else []

    @property
    def clients(self) -> list[str]:
        return [client for client, routes in ROUTES_OF.items() if self.route in routes]


def _hashed(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4])


def samples() -> dict[str, list[Case]]:
    routes = ("chat", "responses", "messages")
    plants = [plant for plant in catalogue("defect").values() if plant.rules[0].startswith(_RULES)]
    every = [Case(plant.name, route) for plant in plants for route in plant.text_routes if route in routes]
    tuning = [case for case in every if _hashed(str(case)) % 100 < _TUNED_BELOW]
    seen = {case.defect for case in tuning}
    held_out = [case for case in every if case.defect not in seen and _hashed(str(case)) % 100 < _HELD_OUT_BELOW]
    return {"none": [Case("", route) for route in routes], "tuning": tuning, "held-out": held_out}
