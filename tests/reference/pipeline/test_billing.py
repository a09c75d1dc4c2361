"""Charges, batches, and what survives kill -9."""

import contextlib
import json
import shutil
import sqlite3
import threading
from decimal import Decimal
from pathlib import Path

import openai
import pytest

from inferproof_base.errors import ConfigError
from inferproof_reference.billing import batches
from inferproof_reference.defaults import LOW_QUOTA_KEY_ENV
from inferproof_reference.launch import start_pipeline
from tests.support.gateway import MESSAGES, OTHER_KEY, Client, chunk, ending, eventually

GOOD = [chunk("good"), ending(prompt=7, completion=3, cached=4)]
COST = (3 * Decimal("0.50") + 4 * Decimal("0.25") + 3 * Decimal("1.50")) / 10**6
SAMPLE = Path(__file__).parents[2] / "samples" / "ledger" / "v1.sqlite3"


def line(custom_id, **body):
    body = {"model": "toy", "messages": MESSAGES, **body}
    return json.dumps({"custom_id": str(custom_id), "method": "POST", "url": "/v1/chat/completions", "body": body})


def submit(client, lines, encoding="utf-8"):
    file = client.sdk.files.create(file=("in.jsonl", "\r\n".join(lines).encode(encoding)), purpose="batch")
    return client.sdk.batches.create(input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h")


def when(client, batch, status):
    return eventually(lambda: [each for each in [client.sdk.batches.retrieve(batch.id)] if each.status == status])[0]


def results(client, file_id):
    return [json.loads(each) for each in client.sdk.files.content(file_id).text.splitlines()]


def test_costs_are_exact_and_only_their_owner_sees_them(bench):
    client = bench.gateway(bench.engine(GOOD))
    ids = [client.chat(stream=stream).headers["x-request-id"] for stream in (False, True, False)]
    statement = client.get("usage", params={"after": ids[0], "limit": 1}).json()
    assert [(each["request_id"], Decimal(each["cost"])) for each in statement["data"]] == [(ids[1], COST)]
    assert (statement["has_more"], Decimal(statement["totals"]["cost"])) == (True, 3 * COST)
    assert client.get("usage", headers={"Authorization": f"Bearer {OTHER_KEY}"}).json()["data"] == []


def test_output_that_the_engine_does_not_count_is_counted_here(bench):
    usage = bench.gateway(bench.engine([chunk(" river stone"), ending(prompt=7, completion=0)])).chat().json()["usage"]
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (7, 2)


def test_embeddings_that_are_left_in_the_queue_cost_nothing(bench):
    engine = bench.engine([threading.Event()])
    client = bench.gateway(engine, replicas={"embedding-1": {"capacity": 1}})
    with contextlib.closing(client.send_only("embeddings", model="toy-embedding", input="first")):
        eventually(lambda: engine.running)
        with contextlib.closing(client.send_only("embeddings", model="toy-embedding", input="second")):
            eventually(lambda: client.metric("inferproof_queued"))
        assert [(each["outcome"], each["cost"]) for each in eventually(client.charges)] == [("abandoned", "0")]
    assert Decimal(eventually(lambda: client.charges()[1:])[0]["cost"]) > 0


def test_a_repeated_prompt_shows_cached_tokens_to_its_own_key_alone(client, pipeline):
    messages = [{"role": "user", "content": "a cached river " * 50}]
    with Client(pipeline.base_url, pipeline.env[LOW_QUOTA_KEY_ENV], client.model) as other:
        usages = [caller.chat(messages=messages, max_tokens=1).json()["usage"] for caller in (client, client, other)]
    first, repeated, others = (usage["prompt_tokens_details"]["cached_tokens"] for usage in usages)
    assert repeated > 100 and first == others == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_batch_costs_half_and_sorts_its_results(bench, encoding):
    client = bench.gateway(bench.engine(GOOD))
    batch = when(
        client, submit(client, [line("a"), "", line("bad", messages=[]), line("b", stream=True)], encoding), "completed"
    )
    assert batch.request_counts.model_dump() == {"total": 3, "completed": 2, "failed": 1}
    assert [each["custom_id"] for each in results(client, batch.output_file_id)] == ["a", "b"]
    assert [each["response"]["status_code"] for each in results(client, batch.error_file_id)] == [400]
    assert [Decimal(each["cost"]) for each in client.charges(batch_id=batch.id)] == [COST / 2] * 2


def test_a_batch_runs_under_its_keys_limits(bench):
    engine = bench.engine(GOOD)
    client = bench.gateway(engine, limits={"requests": 2, "tokens": 200, "window_s": 600})
    batch = submit(client, [line("too large", max_tokens=200), *(line(number, max_tokens=5) for number in range(9))])
    eventually(lambda: client.sdk.batches.retrieve(batch.id).request_counts.completed == 2)
    assert client.chat(max_tokens=5).status_code == 429
    client.sdk.batches.cancel(batch.id)
    assert when(client, batch, "cancelled").request_counts.model_dump() == {"total": 10, "completed": 2, "failed": 1}
    assert len(engine.bodies) == 2


def test_a_bad_file_fails_the_batch_with_line_numbers(bench):
    client = bench.gateway(bench.engine(GOOD))
    batch = submit(client, [line("a"), "{", line("a")])
    assert batch.status == "failed"
    assert [(each.line, each.code) for each in batch.errors.data] == [(2, "invalid_json"), (3, "duplicate_custom_id")]


def test_a_line_may_be_no_larger_than_a_request(bench):
    client = bench.gateway(bench.engine(GOOD), server={"max_body_bytes": 1000})
    batch = submit(client, [*map(line, range(20)), line("large", user="x" * 1000)])
    assert batch.status == "failed"
    assert [(each.line, each.code) for each in batch.errors.data] == [(21, "request_too_large")]


def test_files_and_batches_belong_to_their_key(bench):
    client = bench.gateway(bench.engine(GOOD), billing={"max_file_bytes": 1000})
    made = [submit(client, [line("a")]) for _ in range(3)]
    other = client.sdk.with_options(api_key=OTHER_KEY)
    assert [batch.id for batch in client.sdk.batches.list(limit=2)] == [batch.id for batch in reversed(made)]
    assert list(other.batches.list()) == list(other.files.list()) == []
    for reach in (other.files.content, other.files.delete):
        with pytest.raises(openai.NotFoundError):
            reach(made[0].input_file_id)
    assert client.sdk.files.delete(made[0].input_file_id).deleted
    assert len(list(client.sdk.files.list(purpose="batch", limit=1))) == 2
    assert client.post("files", files={"file": b"x" * 1001}, data={"purpose": "batch"}).status_code == 413


def test_cancelling_keeps_partial_results(bench):
    go = threading.Event()
    engine = bench.engine([go, *GOOD])
    client = bench.gateway(engine, billing={"batch_concurrency": 2})
    batch = submit(client, map(line, range(10)))
    eventually(lambda: engine.running == 2)
    assert client.sdk.batches.cancel(batch.id).status == "cancelling"
    go.set()
    assert len(results(client, when(client, batch, "cancelled").output_file_id)) == len(client.charges()) == 2


def test_a_batch_waits_for_a_full_engine_until_it_expires(bench, monkeypatch):
    monkeypatch.setattr(batches, "COMPLETION_WINDOW_S", 1)
    client = bench.gateway(bench.engine((503, {}, {})))
    batch = when(client, submit(client, [line("a")]), "expired")
    assert [each["error"]["code"] for each in results(client, batch.error_file_id)] == ["batch_expired"]


def test_kill_9_loses_no_batch_and_charges_no_line_twice(bench, tmp_path):
    engine, allowed = bench.engine(None), 0
    engine.script = lambda body: GOOD if len(engine.bodies) <= allowed else [chunk("half"), threading.Event()]
    with start_pipeline(engine.facts, tmp_path) as pipeline:
        client = Client(pipeline.base_url, pipeline.api_key, "toy")
        batch = submit(client, map(line, range(60)))
        for more in (10, 25, 100):  # killed just after it was accepted, then twice with lines in flight
            allowed = len(engine.bodies) + more
            pipeline.restart()
            eventually(lambda: len(engine.bodies) >= allowed or len(client.charges()) == 60)  # noqa: B023
        output = results(client, when(client, batch, "completed").output_file_id)
        assert len(engine.bodies) > 60
        assert [each["custom_id"] for each in output] == [str(number) for number in range(60)]
        charged = [each["request_id"] for each in client.charges()]
        assert sorted(charged) == sorted(each["response"]["request_id"] for each in output)


def test_two_gateways_on_one_ledger_charge_a_line_once(bench, tmp_path):
    go, billing = threading.Event(), {"ledger": tmp_path / "shared.sqlite3", "batch_concurrency": 2}
    engine = bench.engine([go, *GOOD])
    one = bench.gateway(engine, billing=billing)
    batch = submit(one, map(line, range(6)))
    other = bench.gateway(engine, billing=billing)  # takes the batch for one that was left unfinished
    eventually(lambda: engine.running == 4)
    go.set()
    assert when(other, batch, "completed").request_counts.completed == len(one.charges()) == 6


def test_neither_kill_9_nor_sigterm_loses_the_charge_of_an_ended_call(bench, tmp_path):
    with start_pipeline(bench.engine(GOOD).facts, tmp_path, {"billing": {"flush_interval_s": 600}}) as pipeline:
        client = Client(pipeline.base_url, pipeline.api_key, "toy")
        seen = client.chat().headers["x-request-id"]
        client.charges()  # a statement is written before it is shown
        before_kill = client.chat().headers["x-request-id"]
        pipeline.restart()
        before_sigterm = client.chat().headers["x-request-id"]
        pipeline.child.stop(grace_s=60)
        pipeline.restart()
        assert [each["request_id"] for each in client.charges()] == [seen, before_kill, before_sigterm]
        assert list(tmp_path.glob("*-charges-*")) == []


def test_a_version_1_ledger_opens_with_its_charges_files_and_unfinished_batch(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "is_running", lambda batch: True)  # its day is long over
    client = bench.gateway(bench.engine(GOOD), billing={"ledger": shutil.copy(SAMPLE, tmp_path)})
    [batch] = client.sdk.batches.list()
    assert [each["custom_id"] for each in results(client, when(client, batch, "completed").output_file_id)] == [
        "a",
        "b",
    ]
    assert [Decimal(each["cost"]) for each in client.charges()] == [COST, COST / 2, COST / 2]


@pytest.mark.parametrize(
    ("change", "message"), [("user_version = 2", "Upgrade"), ("application_id = 1", "another program")]
)
def test_a_ledger_that_is_newer_or_not_ours_is_left_alone(bench, tmp_path, change, message):
    path = Path(shutil.copy(SAMPLE, tmp_path))
    connection = sqlite3.connect(path)
    connection.execute(f"PRAGMA {change}")
    connection.close()
    before = path.read_bytes()
    with pytest.raises(ConfigError, match=message):
        bench.gateway(bench.engine(GOOD), billing={"ledger": path})
    assert path.read_bytes() == before
