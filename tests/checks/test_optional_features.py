"""An endpoint that lacks a feature is told so cheaply, and the batch check leaves nothing behind."""

import httpx
import jsonschema
import pytest
from hypothesis import given

from inferproof import strategies
from inferproof.wire.budget import Budget
from inferproof_planted import Reply, dialect, start_planted
from tests.support.checking import accusations, run_checks


def listed(pipeline, route):
    page = httpx.get(f"{pipeline.base_url}/{route}", headers={"authorization": f"Bearer {pipeline.api_key}"})
    return {entry["id"]: entry for entry in page.json()["data"]}


@pytest.mark.parametrize(
    ("area", "dialect"),
    [
        ("tools", "no-tools"),
        ("embeddings", "no-embeddings"),
        ("responses", "no-responses"),
        ("batch", "files-without-batches"),
    ],
)
def test_a_missing_feature_is_unsupported_after_a_few_calls(area, dialect, pipeline):
    budget = Budget()
    with start_planted(pipeline.profile, pipeline.env, dialects=[dialect]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, [area], budget=budget, routes=["chat"] * (area == "tools"))
    assert {one.verdict for one in results.values() if one.id != "batch.file"} == {"unsupported"}
    assert budget.requests <= 7  # first contact and the model's traits included


@pytest.mark.parametrize(
    ("status", "message", "verdict"),
    [(401, "Invalid API key.", "fail"), (403, "Invalid API key.", "fail"), (403, "Missing scopes: responses.", "pass")],
)
def test_a_refused_key_is_not_a_missing_feature(status, message, verdict, pipeline):
    @dialect.request(on="responses")
    def closed(call):
        """One route refuses every key."""
        return Reply.refusal(status, message)

    with start_planted(pipeline.profile, pipeline.env, dialects=[closed]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, ["responses", "auth.accepted"])
    assert results.pop("auth.accepted").verdict == verdict
    served = [one for one in results.values() if one.area not in ("errors", "auth")]  # a refusal can keep those
    assert {(one.verdict, message in one.reason) for one in served} == {("inconclusive", True)}


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ("This response_format type is unavailable now", "unsupported"),
        ("response_format.type: Input should be 'text' or 'json_object'", "unsupported"),
        ("Bad request.", "inconclusive"),
        ("Invalid schema for response_format 'answer'.", "fail"),
    ],
)
def test_a_refusal_of_every_schema_is_read_for_what_it_says(message, verdict, engine):
    @dialect.request()
    def no_schemas(call):
        """Every schema is refused."""
        return Reply.refusal(400, message) if b"json_schema" in call.raw else None

    rule = "structured-output.simple-schema"
    with start_planted({"base_url": engine.base_url}, dialects=[no_schemas]) as proxy:
        assert run_checks(proxy.profile, only=[rule])[rule].verdict == verdict


def test_the_chat_model_is_tried_where_no_embedding_model_is_listed(engine):
    results = run_checks({"base_url": engine.base_url}, only=["embeddings"])
    assert {one.verdict for one in results.values()} == {"pass"}


def test_a_slow_batch_is_inconclusive_and_its_worst_case_is_counted(pipeline):
    budget = Budget()
    with start_planted(pipeline.profile, pipeline.env, dialects=["batch-takes-hours"]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, ["batch"], budget=budget)
    assert accusations(results) == []
    assert results["batch.result-files"].verdict == "inconclusive"
    assert "--thorough" in results["batch.result-files"].reason
    assert budget.tokens > 500


@pytest.mark.parametrize("requests", [8, 1000], ids=["budget spent midway", "to the end"])
def test_uploads_are_deleted(requests, pipeline):
    before = listed(pipeline, "files")
    results = run_checks(pipeline.profile, pipeline.env, ["batch"], budget=Budget(requests=requests))
    assert results["batch.file"].held
    assert [
        one for name, one in listed(pipeline, "files").items() if name not in before and one["purpose"] == "batch"
    ] == []


@given(strategies.schemas())
def test_generated_schemas_are_valid_and_closed(schema):
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["required"] == list(schema["properties"])
    assert schema["additionalProperties"] is False
