"""Which routes a check run calls, and what it says of the others."""

import pytest

from inferproof.api.routes import ROUTES
from inferproof.rules.catalogue import all_rules, select_rules
from inferproof_base.errors import ConfigError


def _routes(selection, rule_id):
    return [route.name for route in selection[all_rules()[rule_id]]]


def test_a_route_named_in_only_selects_all_that_holds_on_it():
    chosen = select_rules(["responses", "stop.finish-at-cap"])
    assert _routes(chosen, "usage.present") == ["responses"]
    assert _routes(chosen, "stop.finish-at-cap") == list(ROUTES)
    assert not any(rule.area == "embeddings" for rule in chosen)


def test_a_skipped_route_is_left_out_of_every_area():
    assert _routes(select_rules([], ["messages"]), "usage.present") == ["chat", "responses", "completions"]


def test_options_that_leave_nothing_are_named():
    with pytest.raises(ConfigError, match="--only usage --skip usage"):
        select_rules(["usage"], ["usage"])
