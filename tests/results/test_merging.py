from inferproof.results.checks import CheckResult, merged
from tests.support.reports import FAILED_RULE, report_of, sample


def test_an_accepted_breach_stays_a_known_failure_where_another_worker_saw_the_rule_hold():
    [broken] = [result for result in report_of(sample()).checks if result.id == FAILED_RULE]
    for one in (broken, *broken.breaches):
        one.known_failure = True
    held = CheckResult(**dict(broken) | {"verdict": "pass", "breaches": [], "routes": {}, "known_failure": False})
    for results in ([broken, held], [held, broken]):
        [result] = merged(results)
        assert result.verdict == "fail" and result.known_failure
