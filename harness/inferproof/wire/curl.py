"""A request as a shell command that anyone can paste. Secrets appear as variables."""

import re
import shlex
from urllib.parse import quote

from inferproof.api.exchange import Request
from inferproof.target import NEAR_KEYS, PUBLIC_QUERY, WRONG_KEY, Target

_FILLER = re.compile(rb"([ -$&-\[\]-~\x80-\xff]{1,64}?)\1{40,}")  # text that is safe in a printf format
_LONGEST_ARGUMENT = 60_000


def curl(request: Request, target: Target, prefix: str = "") -> str:
    """`prefix` goes before each variable that is named after a header or a query parameter."""
    words = ["curl", "-isSN"]
    if request.method != ("POST" if request.body else "GET"):
        words += ["-X", shlex.quote(request.method)]
    if target.profile.ca_bundle:
        words += ["--cacert", '"$CA_BUNDLE"']
    words.append(_address(request, target, prefix))
    for name, sent in target.headers(request.key, request.key_header).items():
        words += ["-H", _secret_header(name, sent, request, target, prefix)]
    headers = {"content-type": "application/json"} if request.body else {}
    for name, value in (headers | {name.lower(): value for name, value in request.headers}).items():
        words += ["-H", _quoted(f"{name}: {value}".encode())]
    if not request.body:
        return " ".join(words)
    if _FILLER.search(request.body) is None and len(request.body) < _LONGEST_ARGUMENT:
        return " ".join([*words, "--data-raw", _quoted(request.body)])
    return f"{{ {_printed(request.body)}; }} | {' '.join(words)} --data-binary @-"


def _address(request: Request, target: Target, prefix: str) -> str:
    address = _quoted((target.base_url + request.path).encode())
    for position, (name, value) in enumerate(target.query.items()):
        separator = "&" if position or "?" in request.path else "?"
        shown = quote(value) if name in PUBLIC_QUERY else f"${_variable(prefix + name)}"
        address += f'"{separator}{quote(name)}={shown}"'
    return address


def _secret_header(name: str, sent: str, request: Request, target: Target, prefix: str) -> str:
    profile = target.profile
    if (
        name != (request.key_header or profile.api_key_header)
        or target.api_key(request.key) is None
        or sent.startswith("Basic ")
    ):
        return f'{shlex.quote(name + ": ")}"${profile.headers_env.get(name) or _variable(prefix + name)}"'
    limit_key = profile.rate_limit.api_key_env if profile.rate_limit and request.key == "rate-limit" else None
    tenant_key = profile.other_tenant_key_env if request.key == "other-tenant" else None
    value = WRONG_KEY if request.key == "wrong" else f"${limit_key or tenant_key or target.key_variable}"
    if request.key in NEAR_KEYS:
        value = NEAR_KEYS[request.key].in_shell.replace("KEY", target.key_variable)
    if name.lower() == "authorization":
        return f'"Authorization: Bearer {value}"'
    return f'{shlex.quote(name + ": ")}"{value}"'


def _variable(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII).upper()


def _printed(body: bytes) -> str:
    """Commands that print the body, with long runs of filler as loops."""
    commands, position = [], 0
    for run in _FILLER.finditer(body):
        commands.append(f"printf %s {_quoted(body[position : run.start()])}")
        commands.append(f"printf -- {_quoted(run[1] + b'%.0s')} $(seq {len(run[0]) // len(run[1])})")
        position = run.end()
    return "; ".join([*commands, f"printf %s {_quoted(body[position:])}"])


def _quoted(data: bytes) -> str:
    text = data.decode(errors="surrogateescape")
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in data) + "'"
