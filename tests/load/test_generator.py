import time
from statistics import fmean

import pytest

from inferproof.load.sending import reader
from inferproof.rules.cross_talk import canaries_in
from inferproof.wire.budget import Budget
from tests.support.loading import SETUP, run_generator, wait_for
from tests.support.scripted_endpoint import WINDOW, prompt_tokens, scripted_endpoint


def after_setup(**script):
    return lambda number, _: number > SETUP and script


def load_bodies(endpoint, load):
    return endpoint.bodies[load.setup_requests :]


def assert_counts_agree(load, endpoint):
    assert (load.requests, load.errors, load.output_tokens) == (len(endpoint.bodies), endpoint.errors, endpoint.tokens)


@pytest.mark.parametrize(
    "script",
    [
        {},
        {"usage": False},
        {"tokens_per_chunk": 3},
        {"tokens_per_chunk": 3, "usage": False},
        {"refuses": ("ignore_eos",)},
        {"refuses": ("stream_options", "ignore_eos")},
        {"framing": "close"},
        {"framing": "gzip"},
    ],
    ids=str,
)
def test_the_same_load_works_on_any_endpoint(script):
    with scripted_endpoint(**script) as endpoint:
        load = run_generator(endpoint.url, users=3, requests=12)
    assert_counts_agree(load, endpoint)
    assert (load.errors, load.ttft_ms.count, load.ended_by) == (0, 12, "requests")
    assert ("ignore_eos" in endpoint.bodies[-1]) == ("refuses" not in script)


def test_failures_are_counted_and_classed():
    faults = [{"status": 429}, {"status": 500}, *({"fault": name} for name in ("cut", "end", "done", "error")), {}, {}]
    with scripted_endpoint(lambda number, _: number > SETUP and faults[number % 8]) as endpoint:
        load = run_generator(endpoint.url, users=4, requests=16)
    assert_counts_agree(load, endpoint)
    assert {(failure.cause, failure.stage): failure.count for failure in load.failures} == {
        ("rate-limit", "gateway"): 2,
        ("server-error", "unknown"): 2,
        ("broken-connection", "decode"): 2,
        ("cut-short", "decode"): 4,
        ("upstream", "decode"): 2,
    }
    assert (load.rate_limited, load.e2e_ms.count) == (2, 4)
    assert load.misses == ["error_rate is 0.75; the objective is at most 0.01"]


def test_calls_in_flight_at_the_deadline_are_waited_for():
    with scripted_endpoint(after_setup(ttft_s=1.2)) as endpoint:
        load = run_generator(endpoint.url, users=3, ramp_s=0, duration_s=0.6)
    assert_counts_agree(load, endpoint)
    assert (load.ttft_ms.count, load.unfinished) == (3, 0)
    assert load.ttft_ms.min >= 1200


def test_a_stop_abandons_calls_without_blaming_the_target():
    def stop(generator):
        wait_for(lambda: endpoint.errors == 3)
        generator.stop(0.2)

    with scripted_endpoint(after_setup(fault="hang")) as endpoint:
        load = run_generator(endpoint.url, users=3, duration_s=60, meanwhile=stop)
    assert (load.requests, load.unfinished, load.errors, load.ended_by) == (SETUP + 3, 3, 0, "stop")
    assert load.output_tokens == endpoint.tokens


def test_arrivals_go_on_while_the_server_stalls_and_queue_behind_no_pool():
    def release(_):
        wait_for(lambda: endpoint.open_calls == 150)
        endpoint.closing.set()

    with scripted_endpoint(after_setup(ttft_s=60)) as endpoint:
        load = run_generator(endpoint.url, rate=150, duration_s=1, meanwhile=release)
    assert (load.requests - SETUP, endpoint.most_open_calls, load.errors) == (150, 150, 0)


def test_a_generator_that_stalls_counts_the_delay_and_says_so():
    def stall(_):
        wait_for(lambda: len(endpoint.bodies) > SETUP)
        time.sleep(1)

    with scripted_endpoint() as endpoint:
        load = run_generator(endpoint.url, rate=20, duration_s=2, meanwhile=stall)
    assert load.requests - SETUP == 40
    assert load.ttft_ms.max > 500  # from when the call was due
    assert load.generator.saturated
    assert "--processes" in load.generator.advice


@pytest.mark.parametrize("shape", [{"users": 6}, {"rate": 100}], ids=str)
@pytest.mark.parametrize("limit", [{"requests": 20}, {"tokens": 6000}], ids=str)
def test_the_budget_is_a_hard_limit(shape, limit):
    with scripted_endpoint(gap_s=0.002) as endpoint:
        load = run_generator(endpoint.url, budget=Budget(**limit), duration_s=60, **shape)
    spent = {"requests": len(endpoint.bodies) + 1, "tokens": endpoint.tokens + sum(map(prompt_tokens, endpoint.bodies))}
    [(name, most)] = limit.items()
    assert load.requests > SETUP
    assert (spent[name] <= most, load.ended_by) == (True, "budget")


@pytest.mark.parametrize("stream", [True, False])
def test_the_budget_holds_when_the_server_ignores_caps(stream):
    with scripted_endpoint(tokens=500) as endpoint:
        load = run_generator(endpoint.url, budget=Budget(5000), users=16, ramp_s=0, calls={"stream": stream})
    assert endpoint.tokens + sum(map(prompt_tokens, endpoint.bodies)) <= 5000
    assert load.ended_by == "budget"


def test_a_stream_that_runs_past_its_cap_is_left_when_the_budget_cannot_pay():
    with scripted_endpoint(after_setup(tokens=1000, gap_s=0.001)) as endpoint:
        load = run_generator(endpoint.url, budget=Budget(4000), users=4, ramp_s=0, calls={"prompt_tokens": 50})
    assert load.input_tokens + load.output_tokens <= 4000
    assert (load.ended_by, load.errors, load.unfinished > 0) == ("budget", 0, True)


@pytest.mark.parametrize("end_stated", [True, False])
def test_on_loopback_only_a_stated_end_lifts_the_default_budget(end_stated):
    calls = {"prompt_tokens": 3500, "output_tokens": 2}
    with scripted_endpoint() as endpoint:
        load = run_generator(endpoint.url, end_stated=end_stated, users=2, requests=70, calls=calls)
    assert (load.input_tokens > Budget().max_tokens) == end_stated


def test_one_users_text_in_anothers_reply_is_found(monkeypatch):
    monkeypatch.setattr(reader, "_MOST_SAVED_S", 0)

    def echo(number, body):
        source = endpoint.bodies[-2] if number == 60 else body
        return {"opening": " ".join(canaries_in(str(source))[:1])}

    with scripted_endpoint(echo) as endpoint:
        load = run_generator(endpoint.url, users=4, requests=80)
    [finding] = [result for result in load.findings if result.verdict == "fail"]
    assert (finding.id, finding.broken, finding.held) == ("auth.no-cross-talk", 1, 79)
    assert load.errors == 0


def test_a_rare_fault_is_not_sampled_away(monkeypatch):
    monkeypatch.setattr(reader, "_MOST_SAVED_S", 0)
    with scripted_endpoint(lambda number, _: number == 60 and {"extra_total": 1}) as endpoint:
        load = run_generator(endpoint.url, users=4, requests=80)
    assert load.judged < 40
    assert [result.id for result in load.findings if result.verdict == "fail"] == ["usage.adds-up"]


def test_one_odd_chunk_in_one_reply_is_judged(monkeypatch):
    monkeypatch.setattr(reader, "_MOST_SAVED_S", 0)
    with scripted_endpoint(lambda number, _: number == 60 and {"odd_chunk": {"created": "now"}}) as endpoint:
        load = run_generator(endpoint.url, users=4, requests=80)
    assert "streaming.chunk-shape" in [result.id for result in load.findings]


def test_prompts_have_their_length_in_the_targets_tokens_and_share_no_start():
    with scripted_endpoint() as endpoint:
        calls = {"prompt_tokens": {"min": 200, "max": 600}, "output_tokens": {"mean": 6, "stdev": 2}}
        bodies = load_bodies(endpoint, run_generator(endpoint.url, users=4, requests=100, calls=calls))
    lengths = list(map(prompt_tokens, bodies))
    assert 194 <= min(lengths) < 250 < 550 < max(lengths) <= 606
    assert fmean(body["max_tokens"] for body in bodies) == pytest.approx(6, abs=0.7)
    assert len({body["messages"][0]["content"][:10] for body in bodies}) == 100


def test_shared_prefixes():
    with scripted_endpoint() as endpoint:
        calls = {"shared_prefix_tokens": 400, "prefixes": 3, "output_tokens": 2}
        bodies = load_bodies(endpoint, run_generator(endpoint.url, users=2, requests=30, calls=calls))
    prompts = [body["messages"][0]["content"] for body in bodies]
    assert (len({" ".join(prompt.split()[:200]) for prompt in prompts}), len(set(prompts))) == (3, 30)


def test_calls_are_scaled_to_the_window():
    with scripted_endpoint() as endpoint:
        load = run_generator(endpoint.url, users=1, requests=1, calls={"prompt_tokens": 9000, "output_tokens": 100})
    assert 0.9 * WINDOW < prompt_tokens(endpoint.bodies[-1]) + endpoint.bodies[-1]["max_tokens"] <= WINDOW
    assert "scaled down" in load.notes[0]


def test_a_conversation_carries_its_history():
    with scripted_endpoint() as endpoint:
        calls = {"turns": 3, "output_tokens": 2}
        bodies = load_bodies(endpoint, run_generator(endpoint.url, users=1, requests=4, calls=calls))
    assert [len(body["messages"]) for body in bodies] == [1, 3, 5, 1]
    assert bodies[2]["messages"][:4] == [*bodies[1]["messages"], {"role": "assistant", "content": " tick tick"}]


def test_a_mix_is_reported_by_kind():
    calls = [
        {"weight": 3, "output_tokens": 4},
        {"model": "large", "stream": False, "output_tokens": 4},
        {"route": "embeddings", "inputs": 2},
    ]
    with scripted_endpoint() as endpoint:
        load = run_generator(endpoint.url, users=3, requests=60, calls=calls)
    models = [body["model"] for body in load_bodies(endpoint, load)]
    assert {kind.name: kind.requests for kind in load.kinds} == {
        "chat m": models.count("m"),
        "chat large": models.count("large"),
        "embeddings embedder": models.count("embedder"),
    }
    assert models.count("m") > models.count("large") > 0 == load.errors


def test_a_trace_is_replayed_as_written(tmp_path):
    trace = tmp_path / "trace.csv"
    trace.write_text("at_s,prompt,max_tokens\n5.0,One,3\n5.8,Three,5\n5.2,Two,4\n")
    with scripted_endpoint() as endpoint:
        load = run_generator(endpoint.url, prompts=str(trace))
    sent = {body["messages"][0]["content"]: body["max_tokens"] for body in load_bodies(endpoint, load)}
    assert (sent, load.ended_by) == ({"One": 3, "Two": 4, "Three": 5}, "requests")
    assert load.duration_s >= 0.79


def test_the_warm_up_is_left_out_of_the_percentiles_only():
    with scripted_endpoint() as endpoint:
        load = run_generator(endpoint.url, rate=10, duration_s=1, warmup_s=0.45)
    assert_counts_agree(load, endpoint)
    assert load.ttft_ms.count == 5


def test_a_correct_pipeline_is_not_accused_and_its_stages_are_named(pipeline):
    load = run_generator(pipeline.base_url, profile=pipeline.profile, env=pipeline.env, users=8, requests=40, calls={})
    assert (load.errors, [result.id for result in load.findings]) == (0, [])
    assert {"auth.no-cross-talk", "usage.adds-up", "streaming.done"} <= {result.id for result in load.checks}
    assert {"gateway", "prefill", "decode", "billing"} <= {stage.name for stage in load.stages}


def test_calls_fit_a_window_that_is_listed_as_llama_cpp_lists_it():
    with scripted_endpoint() as endpoint:
        endpoint.card = {"meta": {"n_ctx": 512}}
        run_generator(endpoint.url, users=1, requests=2, calls={"prompt_tokens": 2000, "output_tokens": 8})
    assert 400 < max(map(prompt_tokens, endpoint.bodies)) <= 512


@pytest.mark.parametrize(
    "delta",
    [lambda text: {"reasoning": text}, lambda text: {"reasoning_details": [{"type": "reasoning.text", "text": text}]}],
)
def test_replies_that_are_all_reasoning_are_timed_and_their_conversation_goes_on(delta):
    with scripted_endpoint(delta=delta) as endpoint:
        load = run_generator(endpoint.url, users=1, requests=3, calls={"turns": 3, "output_tokens": 4})
    assert [len(body["messages"]) for body in load_bodies(endpoint, load)] == [1, 3, 5]
    assert (load.ttft_ms.count, load.empty) == (3, 0)


def test_the_report_gives_the_lengths_that_came_back():
    with scripted_endpoint(tokens=10, finish="stop") as endpoint:
        load = run_generator(endpoint.url, users=1, requests=2, calls={"output_tokens": 500})
    assert (load.workload[-14:], load.asked[-15:]) == ("10 out a call.", "500 out a call.")


@pytest.mark.parametrize(("from_tokens", "failed", "advice"), [(0, 0, "left out"), (20, 4, "exact_length = false")])
def test_a_server_that_fails_on_ignore_eos(from_tokens, failed, advice):
    def fail(_, body):
        return "ignore_eos" in body and body["max_tokens"] > from_tokens and {"fault": "error"}

    with scripted_endpoint(fail) as endpoint:
        load = run_generator(endpoint.url, users=1, requests=4, calls={"output_tokens": 30})
    assert load.calls - (load.e2e_ms.count if load.e2e_ms else 0) == failed
    assert any("ignore_eos" in note and advice in note for note in load.notes)


def test_a_request_that_the_server_never_read_is_sent_again():
    with scripted_endpoint(closes_after_s=0.004) as endpoint:
        load = run_generator(endpoint.url, users=2, requests=12, calls={"output_tokens": 2})
    assert (load.e2e_ms.count, load.errors) == (12, 0)


def test_a_request_that_the_server_read_and_dropped_is_a_failure():
    with scripted_endpoint(lambda number, _: number == SETUP + 3 and {"fault": "drop"}) as endpoint:
        load = run_generator(endpoint.url, users=1, requests=4)
    assert_counts_agree(load, endpoint)
    assert load.errors == 1
