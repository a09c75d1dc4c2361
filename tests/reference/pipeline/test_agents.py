"""The forms that agent clients send by default, each through a whole tool loop."""

import json

import anthropic
import pydantic
import pytest
from openai.types.responses import ResponseStreamEvent

from tests.support.gateway import GOOD, MESSAGES, chunk, ending, events_of

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "additionalProperties": False}
LOOK = {"type": "function", "name": "look", "strict": False, "parameters": SCHEMA}
TOOLS = [
    LOOK,
    {"type": "namespace", "name": "crew", "description": "Other agents.", "tools": [LOOK]},
    {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}},
    {"type": "web_search", "external_web_access": False},
    {"type": "tool_search", "execution": "client", "parameters": SCHEMA},
]
CODING_AGENT = {
    "model": "toy",
    "instructions": "Work with care.",
    "tools": TOOLS,
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "reasoning": {"effort": "medium", "summary": "auto"},
    "text": {"verbosity": "low"},
    "include": ["reasoning.encrypted_content"],
    "store": False,
    "stream": True,
    "prompt_cache_key": "a-thread",
    "client_metadata": {"window": "1"},
}


def calling(*calls):
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    made = [{"index": index, "id": f"call_{index}", "function": each} for index, each in enumerate(functions)]
    steps = [chunk(reasoning="hm"), chunk(tool_calls=made), ending("tool_calls")]
    return lambda body: GOOD if body["messages"][-1]["role"] == "tool" else steps


@pytest.fixture
def gateway(bench):
    return lambda engine: bench.gateway(engine, models={"toy": {"context_window": 8192}})


def test_a_coding_agents_tools_on_responses(bench, gateway):
    engine = bench.engine(calling(("look", {}), ("crew__look", {"path": "a"}), ("patch", {"input": "+é\n"})))
    client = gateway(engine)
    history = [{"type": "message", "id": "m", "role": "developer", "content": [{"type": "input_text", "text": "Go."}]}]
    events = events_of(client.post("responses", json=CODING_AGENT | {"input": [*history, *MESSAGES]}))
    for event in events:
        pydantic.TypeAdapter(ResponseStreamEvent).validate_python(event)
    assert [tool["function"]["name"] for tool in engine.bodies[0]["tools"]] == ["look", "crew__look", "patch"]
    assert [tool["type"] for tool in events[-1]["response"]["tools"]] == ["function", "namespace", "custom"]
    output = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert [(item["type"], item["name"], item.get("namespace"), item.get("input")) for item in output[1:]] == [
        ("function_call", "look", None, None),
        ("function_call", "look", "crew", None),
        ("custom_tool_call", "patch", None, "+é\n"),
    ]
    results = [{"type": f"{item['type']}_output", "call_id": item["call_id"], "output": "ok"} for item in output[1:]]
    last = events_of(client.post("responses", json=CODING_AGENT | {"input": [*MESSAGES, *output, *results]}))[-1]
    assert last["response"]["output"][0]["content"][0]["text"] == "good"
    turn = engine.bodies[1]["messages"][2]
    assert turn["reasoning_content"] == "hm"
    assert [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in turn["tool_calls"]] == [
        *(("look", {}), ("crew__look", {"path": "a"}), ("patch", {"input": "+é\n"}))
    ]


def test_tool_choice_and_mistakes_on_responses(bench, gateway):
    client = gateway(engine := bench.engine(GOOD))

    def ask(**fields):
        return client.post("responses", json=CODING_AGENT | {"input": "Go."} | fields)

    ask(tool_choice={"type": "allowed_tools", "mode": "required", "tools": [{"type": "custom", "name": "patch"}]})
    assert (len(engine.bodies[0]["tools"]), engine.bodies[0]["tool_choice"]) == (1, "required")
    for fields, param, words in [
        ({"tool_choice": {"type": "web_search"}}, "tool_choice", "built-in"),
        ({"tools": [LOOK, {"type": "telepathy"}]}, "tools[1].type", "'function'"),
        ({"tools": [TOOLS[1] | {"tools": [{"type": "function"}]}]}, "tools[0].tools[0].name", "Missing"),
    ]:
        error = ask(**fields).json()["error"]
        assert (error["param"], words in error["message"]) == (param, True)


def test_a_coding_agent_on_chat(bench, gateway):
    client = gateway(engine := bench.engine(calling(("look", {}))))
    schema = SCHEMA | {"$schema": "http://json-schema.org/draft-07/schema#"}
    asked = {"tools": [{"type": "function", "function": {"name": "look", "parameters": schema}}], "max_tokens": 32_000}
    message = client.chat(messages=MESSAGES * 2, **asked).json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "ok"}
    assert client.chat(messages=[*MESSAGES, message, result], **asked).json()["choices"][0]["finish_reason"] == "stop"
    assert engine.bodies[1]["messages"][1]["reasoning_content"] == "hm"


def test_anthropics_tool_runner_finishes_though_no_thread_is_stored(bench, gateway):
    @anthropic.beta_tool
    def look(path: str) -> str:
        """Reads a file."""
        return f"the text of {path}"

    client = gateway(engine := bench.engine(calling(("look", {"path": "a"}))))
    with anthropic.Anthropic(base_url=client.origin, api_key=client.sdk.api_key, max_retries=0) as sdk:
        runner = sdk.beta.messages.tool_runner(model="toy", max_tokens=99, tools=[look], messages=MESSAGES)
        assert runner.until_done().content[0].text == "good"
    assert [message["content"] for message in engine.bodies[1]["messages"]] == ["Tell a story.", "", "the text of a"]
