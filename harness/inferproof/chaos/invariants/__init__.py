"""What must hold under faults. Each is a rule over a client's call followed by the gateway's attempts for it."""

from inferproof.rules.rule import AnyRule, Rule
from inferproof_base.discovery import defined_below


def all_invariants() -> dict[str, AnyRule]:
    return {rule.id: rule for rule in defined_below(Rule, __name__)}
