"""Two keys for LiteLLM's proxy, in place of its database. LiteLLM itself enforces the limits that they carry."""

import os
import secrets

from fastapi import Request
from litellm.proxy._types import ProxyException, UserAPIKeyAuth

LIMITS = {"INFERPROOF_API_KEY": {}, "INFERPROOF_LOW_QUOTA_KEY": {"rpm_limit": 8, "tpm_limit": 900}}


async def look_up(request: Request, api_key: str) -> UserAPIKeyAuth:
    for variable, limits in LIMITS.items():
        if secrets.compare_digest((api_key or "").encode(), os.environ[variable].encode()):
            return UserAPIKeyAuth(api_key=api_key, **limits)
    raise ProxyException("The key is not valid.", type="auth_error", param=None, code=401)
