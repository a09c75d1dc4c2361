"""Which software an endpoint is, as far as its own replies say."""

import re
from collections.abc import Iterable

from pydantic import BaseModel, Field

_FINGERPRINT = re.compile(r'"system_fingerprint": ?"([^"\\]{1,80})"')
_BY_FINGERPRINT = {r"vllm-(\d[\w.+]*).*": "vLLM", r"(b\d+-[0-9a-f]+)": "llama.cpp", r"fp_ollama()": "Ollama"}
_BY_OWNER = {"vllm": "vLLM", "llamacpp": "llama.cpp", "sglang": "SGLang", "inferproof-simulated": "a simulated engine"}
_GATEWAYS = {"x-litellm-version": "LiteLLM"}
_WEB_FRAMEWORKS = re.compile(r"uvicorn|hypercorn|gunicorn|granian|werkzeug|python|basehttp|aiohttp", re.I)
_LONGEST = 80


class Server(BaseModel):
    """Its own word, from headers, `system_fingerprint` and the model list."""

    name: str | None = Field(default=None, description="What answers, with its version where it gives one.")
    behind: str | None = Field(default=None, description="The engine, where something else stands in front of it.")


def server_of(headers: Iterable[tuple[str, str]], bodies: Iterable[str], owners: Iterable[object] = ()) -> Server:
    said = {name.lower(): value[:_LONGEST] for name, value in headers}
    prints = [found[1] for body in bodies if (found := _FINGERPRINT.search(body))]
    engines = [
        f"{name} {found[1]}".strip()
        for pattern, name in _BY_FINGERPRINT.items()
        for text in prints
        if (found := re.fullmatch(pattern, text))
    ]
    engines += [_BY_OWNER[owner] for owner in owners if isinstance(owner, str) and owner in _BY_OWNER]
    engine = next(iter(engines), None) or said.get("llm_provider-server")
    front = next((f"{name} {said[header]}" for header, name in _GATEWAYS.items() if header in said), said.get("server"))
    if engine and (not front or _WEB_FRAMEWORKS.match(front) or engine.lower().startswith(front.lower())):
        return Server(name=engine)
    return Server(name=front, behind=engine)
