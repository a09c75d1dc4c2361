"""The session fixture for real vLLM."""

import os

import pytest

from inferproof_base.progress import Progress
from inferproof_reference.engines import start_engine


@pytest.fixture(scope="session")
def vllm_engine(tmp_path_factory):
    """The vLLM at INFERPROOF_TEST_VLLM_URL, which spares a start on every run; else one of our own."""
    choice = os.environ.get("INFERPROOF_TEST_VLLM_URL") or "vllm"
    with start_engine(choice, workdir=tmp_path_factory.mktemp("vllm"), progress=Progress()) as running:
        yield running
