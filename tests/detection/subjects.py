"""What the detection tests and the sweep try the checks on."""

import importlib
import pkgutil

from inferproof_base.discovery import defined_in
from inferproof_planted import Plant, catalogue, dialects

AWKWARD_MODEL = {
    "obeys_instructions": False,
    "repeatable": False,
    "reasoning_tokens": 24,
    "tokens_per_chunk": 3,
    "context_window": 512,
    "foreign_tokenizer": True,
}
DEFECTS = {name: plant for name, plant in catalogue("defect").items() if not plant.rules[0].startswith("load.")}
DIALECT_FAMILIES = {
    module.name.replace("_", "-"): defined_in(Plant, importlib.import_module(f"{dialects.__name__}.{module.name}"))
    for module in pkgutil.iter_modules(dialects.__path__)
}


def share_with_a_verdict(results):
    applicable = [one for one in results.values() if one.verdict != "unsupported"]
    return sum(one.verdict in ("pass", "warn", "fail") for one in applicable) / len(applicable)
