import json
import random
from itertools import pairwise

import pytest

from inferproof.api.bodies import route_of_body
from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.prompt import Forced, Prompt, Tool, ToolCall, ToolResult, assistant, system, tool_result, user
from inferproof.api.routes import CHAT, COMPLETIONS, MESSAGES, RESPONSES
from inferproof.checks.shrinking.search import shrink
from inferproof.cli import main
from inferproof_planted import Reply, defect, start_planted
from tests.support.commands import write_profile
from tests.support.scripted_endpoint import scripted_endpoint


def agent_request(route, model="m"):
    """About 60 kB, with `uniqueItems` deep inside one of 30 tools, and a snowman in one of 24 calls."""
    rng = random.Random(0)

    def prose(words):
        return " ".join(rng.choice(["read", "the", "file", "before", "editing", "it"]) for _ in range(words))

    def schema(properties):
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    tools = []
    for number in range(30):
        fields = {name: {"type": "string", "description": prose(20)} for name in ("path", "type", "description")}
        tags = {"type": "array", "items": {"type": "string"}} | ({"uniqueItems": True} if number == 17 else {})
        parameters = schema(fields | {"options": {"$ref": "#/$defs/Options"}})
        tools.append(Tool(f"tool_{number}", parameters | {"$defs": {"Options": schema({"tags": tags})}}, prose(80)))
    turns = [system(prose(2000)), user(prose(100))]
    for number in range(0, 24, 2):
        texts = [prose(30) + (" ☃ " if at == 9 else " ") + prose(30) for at in (number, number + 1)]
        calls = [ToolCall(f"call_{number + at}", "tool_1", json.dumps({"path": text})) for at, text in enumerate(texts)]
        turns += [assistant(*calls), *(tool_result(call.id, prose(60)) for call in calls)]
    return Request.of(route, Prompt(turns, model, 32_000, tools=tools, tool_choice=Forced("tool_3"), stream=True))


def assert_well_formed(request):
    prompt = request.prompt
    assert [call.id for call in prompt.all(ToolCall)] == [result.call_id for result in prompt.all(ToolResult)]
    spoken = [turn for turn in prompt.turns if turn.role != "system"]
    assert spoken[0].role == "user" and spoken[-1].role != "assistant" and all(turn.content for turn in spoken)
    assert prompt.tool_choice is None or prompt.tool_choice.name in [tool.name for tool in prompt.tools]
    for schema in (tool.parameters or {} for tool in prompt.tools):
        assert set(schema.get("required", [])) <= set(schema.get("properties", []))
        assert "$ref" not in str(schema) or "Options" in schema["$defs"]


@pytest.mark.parametrize("route", [CHAT, RESPONSES, MESSAGES])
@pytest.mark.parametrize("cause", ["uniqueItems", "☃"])
def test_an_agents_request_shrinks_to_its_cause_through_well_formed_requests(route, cause):
    request, tried, failing = agent_request(route), [], []
    assert len(request.body) > 58_000 and route_of_body(request.json) is route

    def fails_alike(candidate):
        assert_well_formed(candidate)
        tried.append(candidate)
        if cause in str(candidate.prompt).replace("\\\\u2603", "☃"):
            failing.append(candidate)
        return failing[-1:] == [candidate]

    assert shrink(Exchange(request, 0, 0, Ending.COMPLETE, 400), fails_alike, most_calls=60, small_cap=64)
    assert len(failing[-1].body) < 500
    assert sum(len(one.body) for one in tried if one not in failing) < 3 * len(request.body)  # what would be billed


def test_the_route_of_a_plain_body():
    bodies = [{"messages": [], "max_tokens": 5}, {"prompt": "a"}, {"input": "a"}, {"model": "m"}]
    assert list(map(route_of_body, bodies)) == [CHAT, COMPLETIONS, RESPONSES, None]


@pytest.fixture
def replay(tmp_path, capsys):
    def run(body, target, *options):
        (tmp_path / "request.json").write_text(body if isinstance(body, str) else json.dumps(body, indent=1))
        status = main(["replay", str(tmp_path / "request.json"), "--target", str(target), *options])
        result, printed = tmp_path / "request.smallest.json", capsys.readouterr()
        return status, printed.out + printed.err, result.read_text() if result.exists() else None

    return run


@pytest.mark.parametrize("status", [400, 500])
def test_one_bad_schema_keyword_in_60_kb_ends_under_1_kb(status, replay):
    with scripted_endpoint(lambda _, body: {"status": status} if "uniqueItems" in str(body) else None) as endpoint:
        exit_status, printed, smallest = replay(agent_request(CHAT).json, endpoint.url)
    assert exit_status == 1 and f"HTTP {status}" in printed and "3 of 3" in printed
    assert len(smallest) < 500 and "uniqueItems" in smallest
    failed = ["uniqueItems" in str(body) for body in endpoint.bodies]
    assert status == 400 or (True, True) not in pairwise(failed)


def test_another_refusal_is_not_taken_for_the_same_and_the_key_stays_out(pipeline, replay, tmp_path, monkeypatch):
    @defect.request("none")
    def picky(call):
        """Names the first of two fields that it refuses."""
        if "seed" in call.body:
            return Reply.refusal(400, f"Unsupported parameter: 'seed', for the key {next(iter(pipeline.env.values()))}")
        return Reply.refusal(400, "Unsupported parameter: 'user', for the key") if "user" in call.body else None

    for name, value in pipeline.env.items():
        monkeypatch.setenv(name, value)
    body = {"model": "elsewhere", "messages": [{"role": "user", "content": "Hello"}], "seed": 1, "user": "u" * 99}
    with start_planted(pipeline.profile, pipeline.env, defects=[picky]) as proxy:
        status, printed, smallest = replay(body, write_profile(tmp_path, proxy.profile))
    assert status == 1 and "seed" in json.loads(smallest) and "user" not in json.loads(smallest)
    assert not any(key in printed for key in pipeline.env.values())


def test_a_served_request_is_judged_and_shrunk_by_the_rule_that_it_breaks(replay):
    body = {"model": "m", "messages": [{"role": "user", "content": "a " * 500}], "max_tokens": 8, "seed": 1, "top_p": 1}
    with scripted_endpoint(lambda _, body: {"extra_total": 1} if "seed" in body else None) as endpoint:
        status, printed, smallest = replay(body, endpoint.url)
        assert status == 1 and "usage.adds-up" in printed and "seed" in smallest and len(smallest) < 120
        del body["seed"]
        assert replay(body, endpoint.url)[0] == 0


def test_shrinking_stops_when_the_failure_takes_the_target_down(replay):
    with scripted_endpoint(lambda number, _: {"status": 503} if 2 <= number <= 5 else None) as endpoint:
        status, printed, smallest = replay(agent_request(CHAT).json, endpoint.url)
    assert (status, smallest) == (1, None) and "could harm" in printed
    assert sum("tools" in body for body in endpoint.bodies) == 1


def test_a_request_that_needs_its_mcp_server_is_sent_once(replay):
    body = {"model": "m", "messages": [{"role": "user", "content": "Pay"}], "max_tokens": 4, "tools": [{"type": "mcp"}]}
    with scripted_endpoint(refuses=("tools",)) as endpoint:
        assert replay(body, endpoint.url)[0] == 1
    assert sum("tools" in body for body in endpoint.bodies) == 1


def test_the_budget_holds(replay):
    with scripted_endpoint(refuses=("tools",)) as endpoint:
        status, printed, _ = replay(agent_request(CHAT).json, endpoint.url, "--budget-tokens", "5000")
        assert status == 3 and "--budget-tokens" in printed and len(endpoint.bodies) == 1
        status, printed, smallest = replay(agent_request(CHAT).json, endpoint.url, "--budget-requests", "7")
    assert status == 1 and "--budget-requests" in printed and len(endpoint.bodies) <= 7 and len(smallest) < 40_000


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"messages": [', "line 1"),
        ("[]", "--route"),
        ('{"inferproof_version": "1"}', "is a report"),
        ("[" * 100_000, "nests deeper"),
    ],
    ids=["cut", "list", "report", "deep"],
)
def test_a_bad_file_is_refused_before_any_call(text, said, replay):
    status, printed, _ = replay(text, "reference")
    assert status == 2 and said in printed
