"""Whatever an endpoint sends, reading it and judging it never crashes."""

import copy
import json
import random
from dataclasses import replace

import pytest

from inferproof.api.exchange import Ending, Request
from inferproof.api.routes import CHAT, COMPLETIONS, RESPONSES
from inferproof.rules.catalogue import universal_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof.wire.client import Client
from inferproof.wire.failure import failure_cause
from tests.support.exchanges import events

ODD_VALUES = [None, True, 0, -1, 2**70, 1.5, float("nan"), float("inf"), "", "x", "\ud83d", [], [None], [[]], [{}], {}]
ODD_VALUES += [{"a": []}, "stop", "content_filter"]
FUNCTION = {"name": "look", "strict": True, "parameters": {"type": "object", "properties": {"a": {"type": "string"}}}}
SCHEMA = {"name": "answer", "strict": True, "schema": FUNCTION["parameters"]}
MESSAGES = [{"role": "user", "content": "Say hello."}]
BODIES = {
    "chat": (
        CHAT.path,
        {"messages": MESSAGES, "max_tokens": 3, "n": 2, "stop": "zz", "logprobs": True, "top_logprobs": 1},
    ),
    "tools": (
        CHAT.path,
        {"messages": MESSAGES, "tools": [{"type": "function", "function": FUNCTION}], "tool_choice": "required"},
    ),
    "json": (CHAT.path, {"messages": MESSAGES, "response_format": {"type": "json_schema", "json_schema": SCHEMA}}),
    "legacy": (COMPLETIONS.path, {"prompt": ["Hi", "Ho"], "max_tokens": 2, "logprobs": 1}),
    "responses": (RESPONSES.path, {"input": "Say hello.", "max_output_tokens": 16}),
    "responses-tools": (
        RESPONSES.path,
        {"input": "Hi", "tools": [{"type": "function", **FUNCTION}], "tool_choice": "required"},
    ),
    "embeddings": ("/embeddings", {"input": ["a", "b"], "dimensions": 2}),
    "moderations": ("/moderations", {"input": ["a"]}),
    "refusal": (CHAT.path, {"messages": []}),
}


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def damaged(bodies, rng):
    bodies = copy.deepcopy(bodies)
    for _ in range(rng.choice([1, 1, 2, 4])):
        *parents, key = rng.choice(list(places(bodies)))
        holder = bodies
        for parent in parents:
            holder = holder[parent]
        if rng.random() < 0.15 and (parents or len(bodies) > 1):
            del holder[key]
        else:
            name = rng.choice(["error", "usage", "type"]) if isinstance(holder, dict) and rng.random() < 0.1 else key
            holder[name] = copy.deepcopy(rng.choice(ODD_VALUES))
    return bodies


def mutants(exchange, rng, count):
    reply = exchange.reply
    for _ in range(count):
        bodies = damaged(reply.chunks if reply.streamed else [reply.json], rng)
        reads = events(*map(json.dumps, bodies), "[DONE]") if reply.streamed else [json.dumps(bodies[0]).encode()]
        mutant = replace(exchange, reads=tuple((0.01 * at, data) for at, data in enumerate(reads)))
        if rng.random() < 0.1:
            cut = mutant.body[: rng.randrange(len(mutant.body))]
            mutant = replace(mutant, reads=((0.0, cut),), ending=rng.choice(list(Ending)))
        if rng.random() < 0.1:
            odd = rng.choice(["", "-1", "nan", "1e999", "²", "9" * 5000, "a, b"])
            headers = tuple((name, odd if rng.random() < 0.5 else value) for name, value in exchange.headers)
            mutant = replace(
                mutant, status=rng.choice([200, 204, 302, 400, 429, 503]), headers=(*headers, ("retry-after", odd))
            )
        yield mutant


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", BODIES)
def test_no_universal_rule_crashes(name, streamed, pipeline):
    path, body = BODIES[name]
    target = Target(Profile(**pipeline.profile), pipeline.env)
    model = target.profile.embedding_model if name == "embeddings" else target.model
    request = Request.post(path, body if name == "moderations" else {"model": model, **body})
    if streamed and request.generates:
        request = request.with_fields(stream=True, stream_options={"include_usage": True})
    with Client(target) as client:
        exchange = client.send(request)
    assert exchange.ok == (name != "refusal"), exchange.summary()
    verdicts = set()
    for mutant in mutants(exchange, random.Random(f"{name} {streamed}"), 150):
        verdicts |= {type(rule.judge(mutant)).__name__ for rule in universal_rules()}
        failure_cause(mutant)
        mutant.summary()
        Budget().settle(mutant, 0)
    assert "Broken" in verdicts
