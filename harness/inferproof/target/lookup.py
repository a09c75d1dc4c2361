"""The profile that a URL, a bundled profile's name or a file's path stands for."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from inferproof.bundled_files import bundled
from inferproof.target.profile import Profile, checked_url
from inferproof_base.errors import ConfigError
from inferproof_base.files import load_toml, suggest


def find_profile(spec: str) -> Profile:
    if re.match(r"[a-zA-Z]+://", spec) or re.match(r"(localhost|[\w.-]+:\d+|[\w-]+(\.[\w-]+)+/v\d)(/|$)", spec):
        try:
            return _profile_of_url(checked_url(spec))
        except ValueError as error:
            raise ConfigError(f"The base URL {error}", got=_without_secrets(spec)) from None
    shipped = {path.stem: path for path in sorted(bundled("targets").glob("*.toml"))}
    path = Path(os.path.expanduser(spec))
    if not os.path.isfile(path):
        if spec.lower() in shipped:
            path = shipped[spec.lower()]
        elif not spec.lower().endswith(".toml"):
            raise ConfigError(
                "The target is not a URL, a profile's name or a file.",
                got=_without_secrets(spec),
                fix=f"A URL starts with http:// or https://. {suggest(spec.lower(), list(shipped))}",
            )
    profile = load_toml(path, Profile)
    # Files that a profile names lie beside it, wherever the command is run.
    beside = {"name": profile.name or path.stem}
    if profile.ca_bundle:
        beside["ca_bundle"] = str(path.parent / os.path.expanduser(profile.ca_bundle))
    if profile.tokenizer and os.path.exists(path.parent / profile.tokenizer):
        beside["tokenizer"] = str(path.parent / profile.tokenizer)
    return profile.model_copy(update=beside)


def _profile_of_url(url: str) -> Profile:
    deployment = re.search(r"/openai/deployments/([^/?]+)", url)
    if deployment:  # Azure's addressing
        return Profile(base_url=url, model=unquote(deployment[1]), api_key_header="api-key")
    return Profile(base_url=url)


def _without_secrets(spec: str) -> str | None:
    """In a URL that does not parse, nothing says where a password ends."""
    return None if "@" in spec else repr(spec.partition("?")[0])
