"""Authentication. Only hashes of keys are kept."""

import hashlib
import hmac
from collections.abc import Mapping

from inferproof_base.errors import ConfigError
from inferproof_reference.call import Account
from inferproof_reference.config import Key
from inferproof_reference.credentials import secret
from inferproof_reference.refusals import ApiError


def digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


class KeyRing:
    def __init__(self, keys: dict[str, Key]) -> None:
        self._accounts: dict[bytes, Account] = {}
        for name, key in keys.items():
            hashed = digest(secret(key.env, f"keys.{name}.env")) if key.env else bytes.fromhex(key.sha256 or "")
            if hashed in self._accounts:
                twin = self._accounts[hashed].name
                raise ConfigError(f"keys.{name} and keys.{twin} are the same key.", fix="Give each its own key.")
            self._accounts[hashed] = Account(name, key)

    def authenticate(self, headers: Mapping[str, str]) -> Account:
        """Some clients fill in both headers, one of them with a placeholder."""
        scheme, _, bearer = headers.get("Authorization", "").partition(" ")
        sent = (bearer if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
        keys = [key.strip() for key in sent if key.strip()]
        if not keys:
            message = "No API key was sent. Use 'Authorization: Bearer KEY' or 'x-api-key: KEY'."
            raise ApiError(401, message, code="invalid_api_key")
        for key in keys:
            if owner := self._owner(digest(key)):
                return owner
        raise ApiError(401, "The API key is not valid.", code="invalid_api_key")

    def _owner(self, offered: bytes) -> Account | None:
        owner = None
        for hashed, account in self._accounts.items():  # no early exit: the time tells nothing about the match
            if hmac.compare_digest(offered, hashed):
                owner = account
        return owner
