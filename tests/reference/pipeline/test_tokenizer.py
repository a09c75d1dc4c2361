import asyncio
import threading

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from inferproof_reference import balancer
from inferproof_reference.call import Conversation
from inferproof_reference.routes.chat_request import read_chat
from inferproof_reference.tokenizer import Counter, load_counter
from inferproof_reference.tokenizer.templates import jinja_template
from inferproof_reference.tokenizer.words import WordCounter, counts_add_up
from tests.support.gateway import MESSAGES, chunk, ending

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city":"Åre"}'}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
REQUESTS = [
    {"messages": MESSAGES},
    {"messages": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": " 日本語 🙂\r\n\tcafé "}]},
    {"messages": [{"role": "user", "content": [{"type": "text", "text": text} for text in ("one", "two <|im_end|>")]}]},
    {"messages": MESSAGES, "tools": TOOLS, "tool_choice": "none"},
    {
        "messages": MESSAGES,
        "tools": [{"type": "function", "function": {"name": "f", "description": "d", "strict": True}}],
    },
    {
        "messages": [
            *MESSAGES,
            {"role": "assistant", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "rain"},
        ],
        "tools": TOOLS,
    },
]


@pytest.mark.parametrize("kind", ["engine", pytest.param("vllm_engine", marks=pytest.mark.vllm)])
def test_the_count_equals_the_engines(request, kind):
    engine = request.getfixturevalue(kind)
    counter = load_counter(engine.tokenizer)

    def engines_count(route, **body):
        reply = httpx.post(
            f"{engine.base_url}/{route}", json={"model": engine.model, "max_tokens": 1, **body}, timeout=300
        )
        return reply.raise_for_status().json()["usage"]["prompt_tokens"]

    for body in REQUESTS:
        job = read_chat({"model": "m", **body})[1]
        [prompt] = job.prompts
        expected = engines_count("chat/completions", messages=prompt.messages, **job.options)
        assert asyncio.run(counter.measure(prompt, None)) == expected, body
    assert asyncio.run(counter.measure("Once upon 日本", None)) == engines_count("completions", prompt="Once upon 日本")


def test_a_template_sees_tools_as_vllm_shows_them():
    render = jinja_template(
        "{{ tools[0].function | tojson }}{{ messages[0].tool_calls[0].function.arguments.city }}", None, {}
    )
    text = render([{"role": "assistant", "tool_calls": [CALL]}], TOOLS)
    assert text == '{"name": "weather", "description": null, "parameters": {"type": "object"}}Åre'


def test_arguments_that_spell_half_a_surrogate_pair_can_be_counted():
    render = jinja_template("{{ messages[0].tool_calls[0].function.arguments | tojson }}", None, {})
    call = CALL | {"function": {"name": "weather", "arguments": r'{"city": "\ud83d"}'}}
    assert trained(split_words=True).encode(render([{"role": "assistant", "tool_calls": [call]}], None))


def test_the_window_is_served_to_its_last_token_and_no_further(bench):
    engine = bench.engine([chunk("a"), ending()])
    client = bench.gateway(engine)

    def status(tokens, **fields):
        return client.post("completions", json={"model": "toy", "prompt": [65] * tokens, **fields}).status_code

    assert (status(256), status(255, max_tokens=2), engine.bodies) == (400, 400, [])
    assert (status(255), engine.bodies[-1]["max_tokens"]) == (200, 1)
    assert client.chat(max_tokens=10**6).status_code == 200
    assert 200 < engine.bodies[-1]["max_tokens"] < 256


def test_a_huge_prompt_is_counted_off_the_event_loop_and_only_until_it_is_known_not_to_fit():
    threads, counted = set(), []

    def count(text):
        threads.add(threading.current_thread())
        counted.append(len(text))
        return len(text) // 4

    huge = Conversation([{"role": "user", "content": "word " * 2_000_000}])
    assert asyncio.run(Counter(count).measure(huge, 8192)) > 8192
    assert threading.current_thread() not in threads
    assert sum(counted) < 100_000


@pytest.mark.parametrize(
    ("route", "body"), [("completions", {"model": "toy"}), ("embeddings", {"model": "toy-embedding"})]
)
def test_other_calls_get_their_turn_while_many_short_inputs_are_counted(bench, monkeypatch, route, body):
    order = []

    def count(text):
        order.append("counted")
        asyncio.get_running_loop().call_soon(order.append, "others")
        return 1

    monkeypatch.setattr(balancer, "load_counter", lambda name: Counter(count))
    bench.gateway(bench.engine((400, {}, {}))).post(route, json=body | {"prompt": ["a"] * 2, "input": ["a"] * 2})
    assert order[:3] == ["counted", "others", "counted"]


def trained(split_words):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=split_words)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, special_tokens=["<end>"], show_progress=False)
    tokenizer.train_from_iterator(["it's the  theme, the\n\nend 12 café"] * 3, trainer)
    return tokenizer


def test_counting_by_words_is_exact_or_not_used():
    tokenizer = trained(split_words=True)
    counter = WordCounter(lambda text: len(tokenizer.encode(text)))

    @given(
        st.lists(st.sampled_from(["the", " the", "me", " ", "\n", "it", "'s", "12", " café", "<end>", ","])).map(
            "".join
        )
    )
    def agree(text):
        assert counter.count(text) == len(tokenizer.encode(text))

    agree()
    assert counter and counts_add_up(tokenizer) and not counts_add_up(trained(split_words=False))
