"""Each invariant is broken by a planted defect, which is blamed for nothing else."""

import pytest

from inferproof.chaos.burst import find_slots
from inferproof.chaos.confirming import run_scenario
from inferproof.chaos.invariants import all_invariants
from inferproof.results.tally import Case, Tally
from inferproof.rules.catalogue import all_rules
from inferproof.rules.rule import Broken
from tests.support import fault_defects as defects
from tests.support.faults import broken, explained, scenario

STREAMED = {"calls": 1}
BRIEFLY = {"stop_within_s": 1.8}
OWN_GATEWAY = [
    (defects.invents_a_finish, scenario("engine-crash-mid-stream")),
    (defects.closes_cleanly, scenario("engine-reset-mid-stream")),
    (defects.swallows_the_error, scenario("engine-error-event")),
    (defects.always_says_done, scenario("engine-early-end")),
    (defects.relays_an_early_end, scenario("engine-early-end")),
    (defects.restarts_in_mid_stream, scenario("engine-crash-mid-stream")),
    (defects.resumes_another_answer, scenario("engine-crash-mid-stream")),
    (defects.loses_a_split_event, scenario("engine-sliced")),
    (defects.drops_comments, scenario("engine-long-prefill")),
    (defects.blames_the_client, scenario("engine-down")),
    (defects.hides_errors_in_a_200, scenario("engine-429", traffic=STREAMED)),
    (defects.hides_errors_in_a_200, scenario("engine-500", traffic={"stream": False})),
    (defects.answers_with_a_web_page, scenario("engine-500")),
    (defects.hangs_after_a_break, scenario("engine-crash-mid-stream", expect={"deadline_s": 0.8})),
    (
        defects.gives_up_too_soon,
        scenario("engine-latency", fault={"link": "gateway-engine", "kind": "latency", "latency_ms": 700}),
    ),
    (defects.never_closes_its_breaker, scenario("engine-500", expect={"recover_within_s": 1})),
    (defects.runs_out_of_slots, scenario("engine-500", expect={"recover_within_s": 1.5})),
    (defects.knows_one_replica, scenario("engine-one-replica-down", expect={"recover_within_s": 1.5})),
    (defects.storms, scenario("engine-503")),
    (defects.ignores_retry_after, scenario(fault={"kind": "status", "status": 429, "retry_after_s": 2})),
    (defects.drops_retry_after, scenario("engine-429")),
    (defects.shortens_retry_after, scenario("engine-429")),
    (defects.reads_on_for_nobody, scenario("client-leaves-mid-stream", expect=BRIEFLY)),
    (defects.waits_for_nobody, scenario("client-leaves-early", expect={"stop_within_s": 0.8})),
    (defects.keeps_a_failed_calls_slot, scenario("engine-500")),
    (defects.has_a_small_pool, scenario(fault={"kind": "backlog", "calls": 8})),
    (defects.bills_each_attempt, scenario("engine-503-once")),
    (defects.forgets_done_after_a_retry, scenario("engine-503-once")),
]
REFERENCE = [
    (defects.keeps_a_failed_calls_estimate, scenario("engine-cut-mid-stream")),
    (defects.fails_open, scenario("redis-down")),
    (defects.charges_for_failures, scenario("engine-cut-mid-stream")),
    (defects.loses_earlier_charges, scenario("engine-cut-mid-stream")),
    (defects.charges_a_hidden_retry, scenario("redis-latency")),
]


def _names(cases):
    return [defect.name for defect, _ in cases]


def _assert_caught(result, defect, rig):
    assert list(broken(result)) == list(defect.rules), explained(result)
    assert result.struck
    finding = result.findings[0].finding
    assert len(finding.curl) == 1
    assert rig.job.target.base_url in finding.curl[0]
    # The stored evidence alone is enough to judge it again.
    rule = (all_rules() | all_invariants())[defect.rules[0]]
    stored = Case(tuple(exchange.restore() for exchange in finding.exchanges), finding.facts)
    assert isinstance(Tally(rig.job.target).evaluate(rule, stored), Broken)


@pytest.mark.parametrize(("defect", "chosen"), OWN_GATEWAY, ids=_names(OWN_GATEWAY))
def test_in_a_users_own_gateway(gateway, switchboard, defect, chosen):
    with switchboard.acting_as(defect, upstream=f"http://{gateway.links['gateway-engine'].proxies[0].listen}/v1"):
        if defect is defects.keeps_a_failed_calls_slot:
            gateway.slots = find_slots(gateway)
            assert gateway.slots == 9
        _assert_caught(run_scenario(gateway, chosen), defect, gateway)


@pytest.mark.parametrize(("defect", "chosen"), REFERENCE, ids=_names(REFERENCE))
def test_in_the_reference_pipeline(planted_reference, switchboard, engine, defect, chosen):
    with switchboard.acting_as(defect, upstream=engine.base_url, ledger=planted_reference.ledger.path):
        _assert_caught(run_scenario(planted_reference, chosen), defect, planted_reference)


def test_every_invariant_has_a_defect():
    caught = {rule for defect, _ in OWN_GATEWAY + REFERENCE for rule in defect.rules}
    assert set(all_invariants()) <= caught


def test_invariants_and_rules_share_no_id():
    assert not set(all_invariants()) & set(all_rules())
