"""The file that holds a request's body."""

import json
from pathlib import Path

from inferproof.api.bodies import route_of_body
from inferproof.api.exchange import Request, encode_body
from inferproof.api.route import Route
from inferproof.api.routes import route_at
from inferproof.api.values import as_dict, as_str, parse_json
from inferproof_base.errors import ConfigError
from inferproof_base.files import nesting, read_text

MAX_REQUEST_BYTES = 32 << 20
MAX_NESTING = 100


def read_request(path: Path, route: Route | None = None) -> Request:
    """A bare body, or one under `body` beside its `url`, as in a line of a batch."""
    text = read_text(path, MAX_REQUEST_BYTES)
    too_deep = ConfigError(f"{path} nests deeper than the limit of {MAX_NESTING} levels.", fix="Flatten it.")
    try:
        whole = as_dict(json.loads(text))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise ConfigError(f"{path} is not JSON: {error}.", fix="Save one request's body, as it was sent.") from None
    if "inferproof_version" in whole:
        raise ConfigError(f"{path} is a report.", fix="Add the id of the rule whose finding to send again.")
    inner = whole.get("body")
    body = as_dict(parse_json(inner) if isinstance(inner, str) else inner) or whole
    if nesting(body) > MAX_NESTING:
        raise too_deep
    route = route or route_at(as_str(whole.get("url")).partition("?")[0]) or route_of_body(body)
    if not (body and route):
        raise ConfigError(
            f"{path} is not an object with `messages`, `input` or `prompt`.",
            fix="Save one request's body, or name its route with --route. For a recording, use inferproof audit.",
        )
    return Request("POST", route.path, encode_body(body), route.headers)
