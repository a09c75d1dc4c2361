"""Real vLLM and the real embedding model."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from inferproof_base.progress import Progress
from inferproof_reference.engines import start_embedding_engine

pytestmark = pytest.mark.vllm

CITY = {
    "type": "object",
    "properties": {"city": {"enum": ["Oslo"]}},
    "required": ["city"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def ask(vllm_engine):
    with openai.OpenAI(base_url=vllm_engine.base_url, api_key="unused") as client:
        yield (
            lambda prompt, **more: (
                client.chat.completions.create(
                    model=vllm_engine.model, messages=[{"role": "user", "content": prompt}], temperature=0, **more
                )
                .choices[0]
                .message
            )
        )


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    with (
        start_embedding_engine(workdir=tmp_path_factory.mktemp("embedding"), progress=Progress()) as engine,
        openai.OpenAI(base_url=engine.base_url, api_key="unused") as client,
    ):
        yield lambda texts, **more: client.embeddings.create(model=engine.model, input=texts, **more)


def test_batched_sequences_each_get_their_own_answer(ask):
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome"}
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda land: ask(f"What is the capital of {land}?", max_tokens=10).content, capitals)
    for capital, answer in zip(capitals.values(), answers, strict=True):
        assert capital in answer


def test_a_named_tool_is_called(ask):
    tool = {"type": "function", "function": {"name": "weather"}}
    tools = [{"type": "function", "function": {"name": "weather", "parameters": CITY, "strict": True}}]
    call = ask("Weather in Oslo?", tools=tools, tool_choice=tool, max_tokens=64).tool_calls[0]
    assert (call.function.name, json.loads(call.function.arguments)) == ("weather", {"city": "Oslo"})


def test_output_follows_a_schema(ask):
    response_format = {"type": "json_schema", "json_schema": {"name": "city", "schema": CITY}}
    assert json.loads(ask("Name a city.", response_format=response_format, max_tokens=32).content) == {"city": "Oslo"}


def test_embeddings_carry_meaning(embed):
    texts = ["A cat sleeps.", "The kitten is napping.", "A tax return is due."]
    cat, kitten, tax = (item.embedding for item in embed(texts).data)
    assert math.dist(cat, kitten) < math.dist(cat, tax)
    assert math.hypot(*cat) == pytest.approx(1)
    assert embed(texts[0], encoding_format="float").data[0].embedding == cat


def test_the_embedding_window_is_exact(embed):
    assert embed("a " * 510).usage.prompt_tokens == 512
    with pytest.raises(openai.BadRequestError, match="maximum context length is 512"):
        embed("a " * 511)


@pytest.mark.parametrize(("texts", "more"), [("", {}), ([], {}), ([[10**6]], {}), ("a", {"dimensions": 8})])
def test_what_cannot_be_embedded_is_refused(embed, texts, more):
    with pytest.raises(openai.BadRequestError):
        embed(texts, **more)
