"""Choosing an engine, and asking one at a URL what it serves."""

import contextlib

import pytest

from inferproof_base.errors import ConfigError, SetupError, UnreachableError
from inferproof_base.processes import free_port
from inferproof_base.progress import Progress
from inferproof_reference.engines import remote, start_engine
from inferproof_reference.engines.vllm import command

URL = "http://127.0.0.1:1/v1"


class Notes(Progress):
    text = ""

    def note(self, text):
        self.text += text


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def start(tmp_path, notes, monkeypatch):
    """Starts engines on a machine that has no vLLM."""
    monkeypatch.setattr(command, "program", lambda: None)
    with contextlib.ExitStack() as stack:
        yield lambda choice, **more: stack.enter_context(start_engine(choice, workdir=tmp_path, progress=notes, **more))


def test_auto_falls_back_and_says_how_to_get_vllm(start, notes):
    assert start("auto").kind == "simulated"
    assert "simulated engine" in notes.text and "--engine vllm" in notes.text


def test_vllm_by_name_never_falls_back(start):
    with pytest.raises(SetupError, match="not installed"):
        start("vllm")


@pytest.mark.parametrize(
    ("choice", "options", "message"),
    [
        ("vlm", {}, "Unknown engine"),
        ("simulated", {"tensor_parallel": 2}, "need the vLLM engine"),
        ("http://me:secret@127.0.0.1:1/v1", {}, "holds credentials"),
    ],
)
def test_a_bad_choice_is_refused(start, choice, options, message):
    with pytest.raises(ConfigError, match=message) as refused:
        start(choice, **options)
    assert "secret" not in str(refused.value)


def test_an_engine_at_a_url_states_its_model_and_window(start, engine):
    found = start(engine.base_url.removesuffix("/v1"))
    assert (found.base_url, found.model, found.context_window) == (engine.base_url, engine.model, engine.context_window)


def test_vllm_at_a_url_keeps_each_keys_prompt_cache_apart(start, respx_mock):
    respx_mock.get(f"{URL}/models").respond(json={"data": [{"id": "a", "owned_by": "vllm"}]})
    assert start(URL).kind == "vllm"


def test_an_unknown_window_is_not_made_up(start, notes, respx_mock):
    respx_mock.get(f"{URL}/models").respond(json={"data": [{"id": "a"}]})
    assert start(URL).context_window is None
    assert "does not state" in notes.text


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ({"json": {"data": [{"id": "a"}, {"id": "b"}]}}, ConfigError, "--model"),
        ({"status_code": 401}, UnreachableError, remote.ENGINE_KEY_ENV),
        ({"html": "<h1>Welcome</h1>"}, UnreachableError, "not a list of models"),
    ],
)
def test_an_unusable_listing_is_explained(start, respx_mock, reply, error, message):
    respx_mock.get(f"{URL}/models").respond(**reply)
    with pytest.raises(error, match=message):
        start(URL)


def test_a_closed_port_is_explained(start):
    with pytest.raises(UnreachableError, match="Cannot reach"):
        start(f"http://127.0.0.1:{free_port()}/v1")
