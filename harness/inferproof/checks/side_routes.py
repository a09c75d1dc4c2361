"""The routes that write no text: embeddings, moderations, and those of stored objects."""

from urllib.parse import quote

from inferproof.api.exchange import EMBEDDINGS, MODERATIONS, Request
from inferproof.checks.probe import Probe


def embedding_model(probe: Probe) -> str | None:
    return probe.profile.embedding_model or next(iter(probe.preflight.embedding_models), None)


def path_of(route: str, name: str, action: str = "") -> str:
    """The id is the endpoint's text, so it must not be able to change the path."""
    return f"/{route}/{quote(name, safe='').replace('..', '%2E%2E')}{action}"


def side_calls(probe: Probe) -> list[Request]:
    """None where the run is about one route. The endpoint may lack them, or a model for them, so they may fail."""
    bodies = {
        EMBEDDINGS: {"model": embedding_model(probe) or probe.target.model, "input": "Hello"},
        MODERATIONS: {"input": "Hello"},
    }
    return [Request.post(path, body, legal=False) for path, body in bodies.items() if len(probe.selected) > 1]
