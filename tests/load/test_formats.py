"""Each format, from a file as its publisher writes it to the requests that arrive."""

import json

import pytest

from inferproof.load.workload.calls import CallSource
from inferproof.load.workload.prompt_file import check_file
from inferproof_base.errors import ConfigError
from tests.support.loading import plan_for, run_generator
from tests.support.scripted_endpoint import WINDOW, prompt_tokens, scripted_endpoint

TOOLS = [{"type": "function", "function": {"name": "water", "parameters": {"type": "object", "properties": {}}}}]


def say(role, text):
    return {"role": role, "content": text}


def chat(*texts):
    return [say(("user", "assistant")[number % 2], text) for number, text in enumerate(texts)]


def write(folder, content, name="rows.jsonl"):
    (folder / name).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
    return folder / name


def replay(path, vary=None, **scenario):
    with scripted_endpoint(vary) as endpoint:
        load = run_generator(endpoint.url, prompts=str(path), calls={"output_tokens": 2}, **scenario)
    return load, endpoint.bodies[load.setup_requests :], endpoint


def lengths(at, tokens, cap, **more):
    return {"timestamp": at, "input_length": tokens, "output_length": cap} | more


TRACES = {
    "mooncake": [lengths(500, 600, 7, hash_ids=[0, 1]), lengths(2500, 90, 9, hash_ids=[2])],
    "azure": "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-05-10 00:00:09.1200000,600,7\n2024-05-10 00:00:11.12,90,9",
    "burstgpt": "Timestamp,Model,Request tokens,Response tokens\n45,A,600,7\n46,A,80,0\n47,B,90,9",
    "bailian": [
        lengths(61.5, 600, 7, chat_id=1, parent_chat_id=-1, hash_ids=[1]),
        lengths(63.5, 90, 9, chat_id=2, parent_chat_id=1, hash_ids=[1]),
    ],
}


@pytest.mark.parametrize("name", TRACES)
def test_traces(name, tmp_path):
    file = check_file(write(tmp_path, TRACES[name], "trace"))
    rows = [(pytest.approx(row.at_s), row.prompt_tokens, row.max_tokens) for row in file.rows()]
    assert (file.format, rows) == (name, [(0, 600, 7), (2, 90, 9)])


@pytest.mark.parametrize(("name", "span_s"), [("guidellm", 30), ("vllm", 30), ("Mooncake", 0.03), ("aiperf", 0.03)])
def test_times_without_a_unit_need_the_format(name, span_s, tmp_path):
    path = write(tmp_path, [lengths(10, 50, 5), lengths(40, 50, 5)])
    with pytest.raises(ConfigError, match="--prompts-format mooncake"):
        check_file(path)
    assert check_file(path, name).span_s == pytest.approx(span_s)


def test_an_unknown_format_gets_a_suggestion(tmp_path):
    with pytest.raises(ConfigError, match="Did you mean 'sharegpt'"):
        check_file(write(tmp_path, ["Hi"]), "shargpt")


def from_(speaker, text):
    return {"from": speaker, "value": text}


TEXTS = {
    "sharegpt": (
        [{"conversations": [from_("gpt", "x"), from_("human", "a"), from_("gpt", "b"), from_("human", "c")]}],
        [chat("a"), chat("a", "b", "c")],
    ),
    "alpaca": (
        [{"instruction": "a", "input": "b", "output": "x"}, {"instruction": "c", "input": "", "output": "x"}],
        [chat("a\n\nb"), chat("c")],
    ),
    "fine-tuning": ([{"messages": chat("a", "b", "c", "x")}], [chat("a", "b", "c")]),
    "mt-bench": ([{"question_id": 81, "turns": ["a", "c"]}], [chat("a"), chat("a", " tick tick", "c")]),
    "aiperf": (
        [{"session_id": "s", "turns": [{"text": "a"}, {"text": "c", "delay": 1}]}],
        [chat("a"), chat("a", " tick tick", "c")],
    ),
    "guidellm": ([{"prompt_0": "a", "prompt_1": "c"}], [chat("a"), chat("a", " tick tick", "c")]),
    "inferproof": (
        [{"session": 1, "prompt": "a"}, {"session": 2, "prompt": "b"}, {"session": 1.0, "prompt": "c"}],
        [chat("a"), chat("b"), chat("a", " tick tick", "c")],
    ),
}


@pytest.mark.parametrize("name", TEXTS)
def test_data_sets(name, tmp_path):
    records, expected = TEXTS[name]
    path = write(tmp_path, records)
    load, bodies, _ = replay(path, users=1, requests=len(expected))
    assert (check_file(path).format, [body["messages"] for body in bodies]) == (name, expected)
    assert load.ended_by == "requests"


def test_a_fine_tuning_file_keeps_its_tools_and_unused_columns_are_named(tmp_path):
    example = {"messages": chat("a", "x"), "tools": TOOLS, "parallel_tool_calls": False, "grade": 3}
    load, [body], _ = replay(write(tmp_path, [example]), users=1, requests=1)
    assert (body["tools"], body["parallel_tool_calls"]) == (TOOLS, False)
    assert "These columns of rows.jsonl are not used: grade." in load.notes


def test_a_batch_body_goes_whole_to_its_route(tmp_path):
    asked = {
        "/v1/chat/completions": {"messages": chat("a"), "max_tokens": 3, "tools": TOOLS, "seed": 4, "own": {"a": 1}},
        "/v1/completions": {"prompt": "b", "max_tokens": 4, "stream": False},
        "/v1/embeddings": {"input": ["c", "d"], "dimensions": 1},
    }
    lines = [{"custom_id": url, "url": url, "body": body | {"model": "theirs"}} for url, body in asked.items()]
    load, bodies, endpoint = replay(write(tmp_path, lines), users=1, requests=3)
    assert [line.split()[1] for line, _ in endpoint.heads[-3:]] == list(asked)
    streamed = {"model": "m", "stream": True, "stream_options": {"include_usage": True}}
    added = [streamed, {"model": "m"}, {"model": "embedder"}]
    assert bodies == [body | more for body, more in zip(asked.values(), added, strict=True)]
    assert "Requests for theirs were sent to embedder or m." in load.notes


def test_a_har_file_gives_bodies_and_times_and_nothing_else(tmp_path):
    def entry(second, path, body):
        request = {"method": "POST", "url": f"https://api.example{path}", "postData": {"text": json.dumps(body)}}
        request["headers"] = [{"name": "Cookie", "value": "private"}]
        return {"startedDateTime": f"2026-03-01T09:30:0{second}Z", "request": request}

    first, second = ({"model": "m", "messages": chat(text), "max_tokens": 3} for text in "ab")
    entries = [entry(1.2, "/v1/chat/completions", second), entry(0, "/track", {}), entry(1, "/chat/completions", first)]
    load, bodies, endpoint = replay(write(tmp_path, [{"log": {"entries": entries}}], "a.har"))
    assert (bodies, endpoint.heads[-1][1]["cookie"]) == ([first, second], None)
    assert load.workload.startswith("A trace of 2 calls over 0.2 s")


def common(one, other):
    return next(n for n, word in enumerate(one) if word != other[n])


def test_hash_ids_become_shared_prefixes(tmp_path):
    blocks = [[0, 1, 2], [0, 1, 3], [0, 4], [5, 6]]
    rows = [lengths(50 * n, 512 * len(ids) - 200, 2, hash_ids=ids) for n, ids in enumerate(blocks)]
    load, bodies, _ = replay(write(tmp_path, rows))
    bodies.sort(key=prompt_tokens, reverse=True)
    words = [body["messages"][0]["content"].split() for body in bodies]
    shared = sorted(2 * max(common(one, other) for other in words[:n]) for n, one in enumerate(words) if n)
    assert shared == pytest.approx([0, 512, 1024], abs=6)
    assert list(map(prompt_tokens, bodies)) == pytest.approx([1336, 1336, 824, 824], abs=4)
    assert load.cache.reusable_tokens == pytest.approx(1536, rel=0.04)


def test_rows_that_overflow_the_window_are_named_and_reported_as_sent(tmp_path):
    path = write(tmp_path, "at_s,prompt_tokens,max_tokens\n0,300,4\n0,9000,4\n0,300,4", "a.csv")
    load, bodies, _ = replay(path)
    mean = sum(map(prompt_tokens, bodies)) / 3
    assert (
        f"1 of 3 calls did not fit the window of {WINDOW:,} tokens, and were scaled down (line 3 of the file)."
        in load.notes
    )
    assert f"about {mean:,.0f} tokens in" in load.workload
    assert (load.work.input_lengths.max, load.work.asked_input_tokens) == (max(map(prompt_tokens, bodies)), 3200)


def sessions(**more):
    return [{"session_id": name, "turns": [{"text": f"{name}{n}"} | more for n in range(3)]} for name in "ab"]


@pytest.mark.parametrize("shape", [{}, {"rate": 200}, "trace"], ids=str)
def test_each_turn_waits_for_the_reply_before_it_and_its_delay(shape, tmp_path):
    path = write(tmp_path, sessions(delay=60, **{"timestamp": 0} if shape == "trace" else {}))
    load, bodies, endpoint = replay(path, lambda *_: {"ttft_s": 0.03}, **{} if shape == "trace" else shape)
    came = dict(zip((body["messages"][-1]["content"] for body in bodies), endpoint.arrivals[-6:], strict=True))
    assert sorted(len(body["messages"]) for body in bodies) == [1, 1, 3, 3, 5, 5]
    assert min(came[f"{name}{n + 1}"] - came[f"{name}{n}"] for name in "ab" for n in (0, 1)) >= 0.09
    assert (load.ended_by, load.gaps if shape == {} else []) == ("requests", [])


def test_a_session_goes_on_after_a_failed_turn(tmp_path):
    def fail_first(_, body):
        return body["messages"][-1]["content"] == "a0" and {"status": 500}

    load, bodies, _ = replay(write(tmp_path, sessions()), fail_first)
    assert (len(bodies), load.errors) == (6, 1)


def test_workers_share_the_rows_and_keep_each_session_whole(tmp_path):
    rows = [{"prompt": f"{n}", "session": n % 7 if n < 21 else None} for n in range(30)]
    plan = plan_for(users=3, requests=30).model_copy(update={"file": check_file(write(tmp_path, rows))})
    taken = []
    for worker in range(3):
        source = CallSource(plan, {}, worker, 3)
        while call := source.next():
            source.begun()
            source.answered(call, None, failed=False)
            taken.append((call.row.line, len(call.request.json["messages"])))
        assert source.finished
    assert sorted(taken) == [(n + 1, 2 * (n // 7) + 1 if n < 21 else 1) for n in range(30)]


def test_a_carried_file_needs_no_path(tmp_path):
    file = check_file(path := write(tmp_path, ["a"]))
    file.carry()
    path.unlink()
    assert [row.messages for row in file.rows()] == [chat("a")]


def test_made_up_turns_after_a_files_prompt_count_as_requests(tmp_path):
    with scripted_endpoint() as endpoint:
        path, calls = str(write(tmp_path, ["a", "b"])), {"turns": 3, "output_tokens": 2}
        load = run_generator(endpoint.url, prompts=path, users=1, requests=4, calls=calls)
    assert [len(body["messages"]) for body in endpoint.bodies[load.setup_requests :]] == [1, 3, 5, 1]
