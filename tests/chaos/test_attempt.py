import asyncio
from types import SimpleNamespace

import pytest

from inferproof.api.routes import ROUTES
from inferproof.chaos.upstream import Attempt


def attempt_writing_with(write):
    attempt = Attempt(SimpleNamespace(headers={}), ROUTES["chat"], b"{}", 0)
    attempt.response = SimpleNamespace(write=write)
    return attempt


def test_what_a_client_could_have_read_is_on_record():
    seen = []

    async def write(_):
        seen.append(attempt.exchange().body)

    attempt = attempt_writing_with(write)
    asyncio.run(attempt.write(b"reply"))
    assert seen == [b"reply"]


def test_what_could_not_be_written_is_not():
    async def write(_):
        raise ConnectionResetError

    attempt = attempt_writing_with(write)
    with pytest.raises(ConnectionError):
        asyncio.run(attempt.write(b"reply"))
    assert attempt.exchange().body == b""
