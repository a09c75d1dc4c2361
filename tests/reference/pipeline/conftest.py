import contextlib

import pytest

from inferproof_reference.server import is_our_fault
from tests.support.gateway import Bench, Client


@pytest.fixture
def bench(tmp_path, caplog):
    with contextlib.closing(Bench(tmp_path)) as running:
        yield running
    tracebacks = [record for record in caplog.get_records("call") if record.exc_info and is_our_fault(record)]
    assert [record.exc_info[1] for record in tracebacks] == []


@pytest.fixture(scope="session")
def client(pipeline):
    with Client(pipeline.base_url, pipeline.api_key, pipeline.profile["model"]) as running:
        yield running
