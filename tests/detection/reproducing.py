"""A finding's curl lines, run in a shell and judged by its rule."""

import dataclasses
import os
import subprocess

from inferproof.api.exchange import Ending
from inferproof.rules.catalogue import all_rules
from inferproof.rules.rule import Broken, Repeat

_TRIES = 3  # a breach may rest on a sampled answer


def unreproduced(result, env):
    """A line to print, if the commands do not show the breach again."""
    rule, finding = all_rules()[result.id], result.finding
    exchanges = [stored.restore() for stored in finding.exchanges]
    requests = list(dict.fromkeys(exchange.request for exchange in exchanges))
    if not _commands_suffice(rule, exchanges) or len(requests) > len(finding.curl):
        return []
    commands = dict(zip(requests, finding.curl, strict=True))
    for _ in range(_TRIES):
        again = [_run(commands[exchange.request], exchange, env) for exchange in exchanges]
        if isinstance(rule.judge(*again, **finding.facts), Broken):
            return []
    return [f"{result.id}: curl does not reproduce it: {finding.curl}"]


def _commands_suffice(rule, exchanges):
    """Not where the breach needs timing, a spent quota, or a client that hangs up or waits in vain."""
    plain = all(one.request.key != "rate-limit" and one.ending in (Ending.COMPLETE, Ending.BROKEN) for one in exchanges)
    return plain and rule.repeat is not Repeat.NOTHING


def _run(command, exchange, env):
    done = subprocess.run(["bash"], input=command.encode(), env=os.environ | env, capture_output=True, timeout=120)
    head, _, body = done.stdout.removeprefix(b"HTTP/1.1 100 Continue\r\n\r\n").partition(b"\r\n\r\n")
    status, *lines = head.decode("latin-1").split("\r\n")
    return dataclasses.replace(
        exchange,
        status=int(status.split()[1]) if status else None,
        headers=tuple((name.lower(), value.strip()) for name, _, value in (line.partition(":") for line in lines)),
        reads=((exchange.ended_s, body),),
        ending=Ending.BROKEN if done.returncode else Ending.COMPLETE,
    )
