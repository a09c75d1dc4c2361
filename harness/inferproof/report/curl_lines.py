"""Curl lines for a stored report. Those in the file are never shown: anyone could have written them."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from inferproof.api.exchange import Request
from inferproof.api.values import as_dict
from inferproof.results.checks import Finding
from inferproof.results.report import Report, TargetInfo, Withheld
from inferproof.target import PUBLIC_QUERY, Target
from inferproof.target.profile import Profile
from inferproof.wire.curl import curl
from inferproof.wire.recording import StoredRequest
from inferproof.wire.resending import has_plain_headers, is_stateless, points_outside
from inferproof_base.errors import ConfigError

_LEFT_OUT = "# No command is given for this request. Use inferproof replay to test the rule."
_PLAIN_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(/[\w.:@%~+-]*)*", re.A | re.I)
_PLAIN_PATH = re.compile(r"(/\w[\w.:@-]*)+(\?[\w=&.-]*)?", re.ASCII)
_MOST_BODY_BYTES = 8 << 20  # in a whole report; a packed body can unfold to a thousand times its size


def rebuild_curl_lines(report: Report, *, own: bool) -> None:
    """Someone else's report chooses no variable, and gets lines only for calls that change nothing."""
    target, room = _stand_in(report.target, own), _MOST_BODY_BYTES

    def line(stored: StoredRequest) -> str:
        nonlocal room
        try:
            if target is None or room < 0:
                return _LEFT_OUT
            request = stored.restore()
            room -= 0 if own else len(request.body)
            if own or (room >= 0 and _fit_to_paste(request)):
                return curl(request, target, "" if own else "INFERPROOF_EXTRA_")
        except (ConfigError, UnicodeError, RecursionError):
            pass
        return _LEFT_OUT

    for finding in _findings(report):
        requests = {repr(exchange.request): exchange.request for exchange in finding.exchanges}
        finding.curl = [line(request) for request in list(requests.values())[: len(finding.curl)]]


def _fit_to_paste(request: Request) -> bool:
    """Its reader sees the body and the reply, so less is ruled out than for `replay`."""
    reads = request.method == "GET" and _PLAIN_PATH.fullmatch(request.path) is not None
    return (reads or is_stateless(request)) and has_plain_headers(request) and not points_outside(request.json)


def _stand_in(info: TargetInfo, own: bool) -> Target | None:
    """A target with the names of the real one's secrets, and none of their values."""
    stored, withheld = info.profile, info.withheld or Withheld()
    named = as_dict(stored.get("headers_env"))
    query = {name: value for name, value in as_dict(stored.get("query")).items() if name in PUBLIC_QUERY}
    settings: dict[str, Any] = {
        "base_url": info.base_url,
        "api_key_header": stored.get("api_key_header", "Authorization"),
        "headers": dict.fromkeys([*withheld.headers, *named], "-"),
        "query": dict.fromkeys(withheld.query, "-") | query,
        "ca_bundle": "-" if "ca_bundle" in withheld.settings else None,
    }
    if own:
        settings |= {name: stored[name] for name in ("api_key_env", "headers_env", "rate_limit") if name in stored}
    elif as_dict(stored.get("rate_limit")).get("api_key_env"):
        settings["rate_limit"] = {"api_key_env": "INFERPROOF_RATE_LIMIT_KEY", "requests": 1}
    if variable := stored.get("other_tenant_key_env"):
        settings["other_tenant_key_env"] = variable if own else "INFERPROOF_OTHER_TENANT_KEY"
    if not (own or _PLAIN_URL.fullmatch(info.base_url)):
        return None
    if "login" in withheld.settings:
        settings["base_url"] = info.base_url.replace("://", "://-@", 1)
    try:
        return Target(Profile(**settings), _EveryVariable())
    except (ValueError, ConfigError):
        return None


class _EveryVariable(dict[str, str]):
    def get(self, name: str, default: Any = None) -> str:
        return name


def _findings(value: object) -> Iterator[Finding]:
    if isinstance(value, Finding):
        yield value
    if isinstance(value, BaseModel | list):
        for item in vars(value).values() if isinstance(value, BaseModel) else value:
            yield from _findings(item)
