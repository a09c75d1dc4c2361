from dataclasses import replace

import pytest

from inferproof.api.routes import COMPLETIONS
from inferproof.wire.budget import Budget
from tests.support.exchanges import chat_request, completion, exchange, usage

HIDDEN = 800
SHORT = chat_request(max_tokens=1)
LONG = chat_request(max_tokens=1, messages=[{"role": "user", "content": "word " * 200}])


def charge(budget, request, prompt_tokens=None):
    before, reserved = budget.tokens, budget.worst_case(request)
    budget.reserve(reserved)
    counts = usage(prompt_tokens, 1) if prompt_tokens else None
    budget.settle(exchange(completion("a", usage=counts), request), reserved)
    return budget.tokens - before


@pytest.mark.parametrize("route", [SHORT.path, COMPLETIONS.path])
def test_a_call_without_a_count_pays_for_a_hidden_prompt_once(route):
    budget = Budget()
    charge(budget, replace(SHORT, path=route), HIDDEN + 1)
    assert HIDDEN + 200 <= charge(budget, LONG) <= HIDDEN + len(LONG.body)


def test_a_hidden_prompt_on_one_route_is_not_charged_on_another():
    plain, hiding = Budget(), Budget()
    for budget in (plain, hiding):
        charge(budget, LONG, 210)
    charge(hiding, replace(SHORT, path=COMPLETIONS.path), HIDDEN + 1)
    assert 210 <= charge(hiding, LONG) == charge(plain, LONG)


def test_a_hidden_prompt_on_any_route_is_reserved_for():
    budget = Budget()
    charge(budget, replace(SHORT, path=COMPLETIONS.path), HIDDEN + 1)
    assert budget.worst_case(SHORT) > HIDDEN


def test_a_count_too_large_for_a_float_spends_the_budget():
    budget = Budget()
    charge(budget, SHORT, 10**400)
    assert budget.tokens_left == 0
