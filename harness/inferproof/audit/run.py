"""Judge every recorded call, host by host, into one report."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from inferproof.api.exchange import Exchange
from inferproof.audit.excuses import is_excused
from inferproof.audit.files import Source, read_calls
from inferproof.audit.recorded import RecordedCall, Unusable
from inferproof.audit.withholding import without_text
from inferproof.report.wording import some
from inferproof.results.audit import AuditedHost, AuditResult, RecordedAt
from inferproof.results.checks import CheckResult, Finding, merged
from inferproof.results.gaps import Gap
from inferproof.results.report import Report, TargetInfo
from inferproof.results.tally import Case, Tally
from inferproof.rules.catalogue import all_rules
from inferproof.rules.rule import AnyRule, Broken
from inferproof.rules.standalone import applicable, standalone_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.target.redaction import Redactor
from inferproof.vocabulary import Level, Verdict
from inferproof_base.errors import ConfigError
from inferproof_base.progress import Progress

_NO_EVIDENCE = "No recorded call put the rule to the test."


@dataclass
class _Host:
    """One host's breach explains nothing at another, so each has a tally of its own."""

    tally: Tally
    calls: int = 0
    failing: int = 0


class Audit:
    """Holds one file at a time. Of a profile, only the tolerances and known failures count."""

    def __init__(self, rules: Collection[AnyRule], profile: Profile | None = None, hosts: Sequence[str] = ()) -> None:
        self._rules = [rule for rule in all_rules().values() if rule in rules and rule in standalone_rules()]
        if not self._rules:
            raise ConfigError("No chosen rule can be settled by one recorded call.", fix="Use inferproof check.")
        accepted = {"tolerances": profile.tolerances, "known_failures": profile.known_failures} if profile else {}
        self._target = Target(Profile(base_url="http://localhost").model_copy(update=accepted), {})
        self._wanted, self._hosts = [host.lower() for host in hosts], dict[str, _Host]()
        self._found_at: WeakKeyDictionary[Exchange, tuple[RecordedAt, list[str]]] = WeakKeyDictionary()
        self._result, self._unreadable = AuditResult(), list[str]()
        self._started_s = time.monotonic()

    def read(self, sources: Sequence[Source], progress: Progress) -> None:
        for number, source in enumerate(sources, 1):
            progress.status(f"File {number:,} of {len(sources):,}")
            try:
                calls = read_calls(source.path)
            except ValueError as error:
                if len(sources) == 1:
                    raise ConfigError(f"Cannot read {source.path}: {error}.", fix="Export it again.") from None
                self._unreadable.append(f"{source.name} ({error})")
                continue
            if calls is None and source.named:
                fix = "Export the calls as HAR, with their content, or name a cassette of vcrpy."
                raise ConfigError(f"{source.path} is neither a HAR file nor a cassette.", fix=fix)
            self._result.files += calls is not None
            for position, call in enumerate(calls or [], 1):
                self._take(call, source, position)

    def _take(self, call: RecordedCall, source: Source, position: int) -> None:
        try:
            if self._wanted and not any(host in call.origin for host in self._wanted):
                raise Unusable("went to another host")
            if (exchange := call.exchange()) is None:
                raise Unusable("are not for text, embeddings or moderation")
        except (Unusable, ValueError) as reason:
            words = str(reason) if isinstance(reason, Unusable) else "have no valid address"
            self._result.skipped[words] = self._result.skipped.get(words, 0) + 1
            return
        at = RecordedAt(host=call.origin, file=source.name, call=position)
        self._found_at[exchange] = at, list(call.secrets(exchange.request))
        if call.origin not in self._hosts:
            self._hosts[call.origin] = _Host(Tally(self._target))
            self._hosts[call.origin].tally.unreported = set(all_rules()) - {rule.id for rule in self._rules}
        _judge(exchange, self._hosts[call.origin])

    def report(self, *, with_text: bool = False) -> Report:
        results = list[CheckResult]()
        hosts = dict(sorted(self._hosts.items(), key=lambda item: -item[1].calls))
        audit = self._result.model_copy(update={"hosts": []})
        for origin, host in hosts.items():
            own = [self._result_of(rule, host.tally, with_text) for rule in self._rules]
            fail, warn = ([one.id for one in own if one.verdict is verdict] for verdict in (Verdict.FAIL, Verdict.WARN))
            passed = sum(one.verdict is Verdict.PASS for one in own)
            audit.hosts.append(
                AuditedHost(
                    host=origin, calls=host.calls, failing_calls=host.failing, passed=passed, fail=fail, warn=warn
                )
            )
            results += own
        report = Report(
            target=TargetInfo(name=f"Recorded calls to {some(list(hosts))}", base_url=some(list(hosts)), model=""),
            seed=0,
            duration_s=round(time.monotonic() - self._started_s, 2),
            narrowed=sorted({rule.area for rule in all_rules().values() if rule not in self._rules}),
            checks=merged(results) or None,
            audit=audit,
        )
        if self._unreadable:
            cause = f"{len(self._unreadable):,} of the recordings cannot be read: {some(self._unreadable)}."
            report.gaps.append(Gap(cause=cause, cure="Export them again, or move them away."))
        return report

    def _result_of(self, rule: AnyRule, tally: Tally, with_text: bool) -> CheckResult:
        tally.score(rule).excuse = tally.score(rule).excuse or (Verdict.INCONCLUSIVE, _NO_EVIDENCE)
        result = tally.result(rule)
        for position, finding in enumerate(result.breaches):
            [exchange] = tally.score(rule).breaches[finding.route, finding.kind].case.exchanges
            at, secrets = self._found_at[exchange]
            shown = _masked(finding if with_text else without_text(finding, exchange), secrets)
            result.breaches[position] = shown.model_copy(update={"recorded": at, "curl": []})
        if result.verdict is Verdict.ERROR and not with_text:
            result.reason = "A bug in inferproof: the rule raised an error. --prompts-in-report yes shows it."
        return result


def _judge(exchange: Exchange, host: _Host) -> None:
    tally, fails = host.tally, False
    for rule, facts in applicable(exchange):
        case = Case((exchange,), facts)
        judgement = tally.evaluate(rule, case)
        if isinstance(judgement, Broken) and is_excused(tally, rule, case, judgement):
            continue
        kept = tally.record(rule, case, judgement)
        fails |= isinstance(kept, Broken) and rule.id not in tally.unreported and _is_failure(rule, kept)
    host.calls += 1
    host.failing += fails


def _masked(finding: Finding, secrets: list[str]) -> Finding:
    redactor = Redactor()
    for secret in secrets:
        redactor.add(secret)
    return Finding.model_validate(redactor.data(finding.model_dump(mode="python")))


def _is_failure(rule: AnyRule, broken: Broken) -> bool:
    return rule.level is Level.MUST and broken.tolerance is None
