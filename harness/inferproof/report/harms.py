"""What a breach does to those who rely on the endpoint, and how to say so. harms.toml has both for each rule."""

import tomllib
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from inferproof.results.checks import CheckResult


class Harm(StrEnum):
    """The gravest first."""

    CRASH = "crash"
    LEAK = "leak"
    BILL = "bill"
    CLIENT = "client"
    ANSWER = "answer"
    LIMIT = "limit"
    REFUSAL = "refusal"
    NONSTANDARD = "nonstandard"

    @property
    def words(self) -> str:
        return _WORDS.get(self, self.value.capitalize())

    @property
    def rank(self) -> int:
        return list(Harm).index(self)


_WORDS = {
    Harm.BILL: "Wrong bill",
    Harm.CLIENT: "Breaks clients",
    Harm.ANSWER: "Wrong answer",
    Harm.LIMIT: "Limit not kept",
    Harm.REFUSAL: "Wrong refusal",
}
_BY_AREA = {"usage": Harm.BILL, "auth": Harm.LEAK, "rate-limit": Harm.LIMIT, "clients": Harm.CLIENT}


class Meaning(NamedTuple):
    harm: Harm
    sentence: str
    position: int  # in harms.toml


@cache
def meanings() -> dict[str, Meaning]:
    table = tomllib.loads(Path(__file__).with_name("harms.toml").read_text())
    rows = [(name, Harm(harm), sentence) for harm, rules in table.items() for name, sentence in rules.items()]
    return {name: Meaning(harm, sentence, position) for position, (name, harm, sentence) in enumerate(rows)}


def meaning(result: CheckResult) -> Meaning:
    """A stored report may have a rule that this release does not know."""
    unlisted = Meaning(_BY_AREA.get(result.area, Harm.ANSWER), f"Not kept: {result.statement}", len(meanings()))
    return meanings().get(result.id, unlisted)
