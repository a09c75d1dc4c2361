"""Stops and moderation, however the engine cuts its output."""

import asyncio
import itertools
import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferproof_reference.call import Answer, Conversation, Delta
from inferproof_reference.postprocess.choice import ChoiceFilter
from inferproof_reference.postprocess.matcher import Matcher, Needles
from inferproof_reference.postprocess.moderation import texts_in
from inferproof_reference.postprocess.phrases import PhraseRules
from inferproof_reference.tokenizer.loading import load_counter
from tests.support.gateway import GOOD, MESSAGES, chunk, ending, events_of, eventually

WORD = st.text("ab日", min_size=1, max_size=4)


async def filtered(pieces, stops, phrases):
    choice, answer = ChoiceFilter(Needles(stops) if stops else None, PhraseRules(phrases), 0), Answer()
    for delta in [*(Delta(0, piece) for piece in pieces), Delta(0, finish="length")]:
        if not choice.finished:
            if delta.finish or not choice.ignores(delta.text):
                await choice.feed(delta)
            answer.add(delta)
    return answer.text, answer.finish


@given(st.lists(WORD, max_size=8), st.lists(WORD, max_size=3), st.lists(WORD, max_size=2))
def test_the_result_does_not_depend_on_the_chunks(pieces, stops, phrases):
    whole = "".join(pieces)
    text, finish = asyncio.run(filtered(pieces, stops, phrases))
    assert (text, finish) == asyncio.run(filtered([whole], stops, phrases))
    assert whole.startswith(text) and not any(needle in text for needle in stops + phrases)
    assert whole[len(text) :].startswith(tuple({"stop": stops, "content_filter": phrases, "length": [""]}[finish]))
    assert (finish == "length") == (text == whole)


@pytest.mark.parametrize(
    ("phrase", "written"),
    [
        ("CANARY-IN", "CAN\u200bARY\u00ad-\u2060I\ufe0fN"),
        ("CANARY-IN", "\u0421\u0410\u039d\u0410R\u0423\u2013\u0406N"),  # Cyrillic, Greek and a dash
        ("CANARY-IN", "ｃａｎａｒｙ－𝐢𝐧"),
        ("CANARY-IN", "CÁNA\u0336RY-IN"),
        ("CANARY-IN", r"CAN\u200bARY\u002d\ud835\udc22N"),  # as JSON may spell it
        ("a fine day", "a\u00a0ﬁne\nday"),
        ("a fine day", "a  fine \u200b\r\n\tday"),
        ("a fine day", r"a\tfine\r\n \u0020day"),
        ("a  fine\n\nday", "a fine day"),
        ('"either/or" it', r"\"either\/or\" it"),
        (r"\bin\sh", r"\bin\sh"),
        (r"c:\new", r"c:\\new"),
        ("νερό", "ΝΕ\u200dΡΟ"),
        ("東京", "東\u3164京"),
    ],
)
def test_a_phrase_is_found_however_it_is_disguised_or_cut(phrase, written):
    text, harmless = f"so\u200b {written} it is", f"so\u200b {written[:-1]}! \\u00"
    assert not asyncio.run(PhraseRules([phrase]).allows([text]))
    assert asyncio.run(PhraseRules([phrase]).allows([harmless]))
    for cut in (list, lambda whole: [whole]):
        assert asyncio.run(filtered(cut(text), [], [phrase])) == ("so\u200b ", "content_filter")
        assert asyncio.run(filtered(cut(harmless), [], [phrase])) == (harmless, "length")


def test_a_phrase_is_found_though_its_start_completes_a_json_escape():
    text = r"so \u00CANARY-IN it is"
    assert not asyncio.run(PhraseRules(["CANARY-IN"]).allows([text]))
    for pieces in (list(text), [text]):
        assert asyncio.run(filtered(pieces, [], ["CANARY-IN"])) == ("so ", "content_filter")


@given(st.lists(st.sampled_from(["a", "n", " ", "\n", "\\", r"\n", "\u200b", "¨"]), max_size=10))
def test_prompts_and_streams_agree_on_the_gaps_between_words(pieces):
    whole, phrases = "".join(pieces), ["a a", "n n", " aa"]
    text, finish = asyncio.run(filtered(pieces, [], phrases))
    assert (text, finish) == asyncio.run(filtered([whole], [], phrases))
    assert (finish == "length") == (text == whole) == asyncio.run(PhraseRules(phrases).allows([whole]))


def test_a_phrase_is_found_in_parts_that_an_engine_joins_with_a_newline():
    parts = [{"type": "text", "text": "a fine"}, {"type": "image_url"}, {"type": "text", "text": "day"}]
    texts = texts_in(Conversation([{"role": "user", "content": parts}]), None, "messages")
    assert not asyncio.run(PhraseRules(["a fine day"]).allows(texts))


def test_what_the_filter_cannot_read_is_refused_unless_the_operator_allows_it(bench):
    engine = bench.engine(GOOD)
    file = [{"role": "user", "content": [{"type": "file", "file": {"file_data": "Q0FOQVJZ"}}]}]
    for moderation, status in [({}, 400), ({"phrases": []}, 200), ({"unscreened": ["token_ids", "files"]}, 200)]:
        client = bench.gateway(engine, models={"toy": {"tokenizer": None}}, moderation=moderation)
        replies = [client.post("completions", json={"model": "toy", "prompt": [1, 2]}), client.chat(messages=file)]
        assert [reply.status_code for reply in replies] == [status] * 2
        assert status == 200 or ("moderation.unscreened" in replies[0].text and not engine.bodies)


def test_tokens_that_come_one_at_a_time_are_screened_framed_and_counted(bench):
    pieces = ["one", " two", ' "3"', " CAN", "not", " CANARY", "-OUT", " never"]
    gates = [threading.Event() for _ in pieces]
    engine = bench.engine([step for piece, gate in zip(pieces, gates, strict=True) for step in (chunk(piece), gate)])
    client, texts = bench.gateway(engine), []
    with client.sdk.chat.completions.create(model="toy", messages=MESSAGES, stream=True) as stream:
        for event in stream:
            if text := event.choices[0].delta.content:
                gates[len(texts)].set()
                texts.append(text)
    assert (texts, event.choices[0].finish_reason) == (["one", " two", ' "3"', " ", "CANnot", " "], "content_filter")
    assert client.charges()[0]["completion_tokens"] > load_counter("simulated").count("".join(texts))


def test_only_a_possible_match_is_held_back():
    matcher = Matcher(Needles(["END"]))
    assert [matcher.feed(text, False) for text in ("the E", "N", "TRY E")] == ["the ", "", "ENTRY "]


def test_an_engine_that_ignores_a_stop_is_cut_off(bench):
    engine = bench.engine([chunk("one ST"), chunk("OP two"), threading.Event()])
    choice = bench.gateway(engine).chat(stop="STOP").json()["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("one ", "stop")
    eventually(lambda: engine.running == 0)


def test_logprobs_keep_pace_with_a_character_that_takes_several_tokens(bench):
    def scored(text, *tokens):
        entries = [{"token": each.decode(errors="backslashreplace"), "bytes": list(each)} for each in tokens]
        return chunk(text, logprobs={"content": entries})

    engine = bench.engine([scored("日", b"\xe6", b"\x97", b"\xa5"), scored("a", b"a"), scored("!", b"!"), ending()])
    client = bench.gateway(engine)
    choices = [event["choices"][0] for event in events_of(client.chat(stream=True, logprobs=True, stop="!"))]
    choices = [(choice["delta"]["content"], choice["logprobs"]) for choice in choices if choice["delta"].get("content")]
    assert [(text, logprobs and len(logprobs["content"])) for text, logprobs in choices] == [("日", 3), ("a", 1)]


def call(arguments, **first):
    return chunk(tool_calls=[{"index": 0, **first, "function": {"name": first and "f", "arguments": arguments}}])


@pytest.mark.parametrize(
    "script",
    [
        [chunk(letter) for letter in "so Canary-out it is"],
        [chunk(reasoning="so CANARY"), chunk(reasoning="-OUT")],
        [call('{"a": "CANARY', id="c"), call('-OUT"}')],
    ],
)
def test_blocked_output_never_reaches_the_client_and_is_free(bench, script):
    client = bench.gateway(bench.engine([*script, ending()]))
    streamed, whole = client.chat(stream=True, stream_options={"include_usage": True}), client.chat()
    *_, last, usage = events_of(streamed)
    assert last["choices"][0]["finish_reason"] == whole.json()["choices"][0]["finish_reason"] == "content_filter"
    assert usage["usage"] == whole.json()["usage"]
    assert "canary" not in (streamed.text + whole.text).lower()
    assert {charge["cost"] for charge in client.charges()} == {"0"}


def test_a_calls_name_is_screened(bench):
    named = chunk(tool_calls=[{"index": 0, "id": "c", "function": {"name": "CANARY-OUT", "arguments": "{}"}}])
    reply = bench.gateway(bench.engine([named, ending()])).chat(stream=True)
    assert "CANARY" not in reply.text and events_of(reply)[-1]["choices"][0]["finish_reason"] == "content_filter"


@pytest.mark.parametrize(("rest", "finish"), [('-OUT"}', "content_filter"), ('"}', "tool_calls")])
def test_arguments_are_screened_though_another_call_interrupts_them(bench, rest, finish):
    other = chunk(tool_calls=[{"index": 1, "id": "d", "function": {"name": "g", "arguments": "{}"}}])
    client = bench.gateway(bench.engine([call('{"a": "CANARY', id="c"), other, call(rest), ending()]))
    [choice] = client.chat().json()["choices"]
    arguments = '{"a": "' if finish == "content_filter" else '{"a": "CANARY"}'
    assert (choice["message"]["tool_calls"][0]["function"]["arguments"], choice["finish_reason"]) == (arguments, finish)


def test_output_is_screened_though_the_engine_ignores_echo(bench):
    client = bench.gateway(bench.engine([chunk("so CANARY-OUT"), ending()]))
    reply = client.post("completions", json={"model": "toy", "prompt": "Longer than the answer is", "echo": True})
    assert [(each["text"], each["finish_reason"]) for each in reply.json()["choices"]] == [("so ", "content_filter")]


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [{"role": "user", "content": [{"type": "text", "text": text} for text in ("CANARY-", "IN-41")]}]},
        {"messages": [{"role": "tool", "tool_call_id": "c", "content": "canary-in-41"}]},
        {"tools": [{"type": "function", "function": {"name": "f", "description": "CANARY-IN-41"}}]},
        {"reasoning_effort": "CANARY-IN-41"},
    ],
)
def test_a_blocked_prompt_never_reaches_the_engine(bench, fields):
    engine = bench.engine([])
    reply = bench.gateway(engine).chat(stream=True, **fields)
    assert (reply.status_code, reply.json()["error"]["code"], engine.bodies) == (400, "content_filter", [])


@pytest.mark.parametrize(("effort", "code"), [("CANARY-IN-41", "content_filter"), ("uncounted " * 9, "invalid_value")])
def test_the_reasoning_effort_is_no_second_prompt(bench, effort, code):
    client = bench.gateway(bench.engine(GOOD))
    response = client.post("responses", json={"model": "toy", "input": "Hi", "reasoning": {"effort": effort}})
    for reply in (client.chat(reasoning_effort=effort), response):
        assert (reply.status_code, reply.json().get("error", {}).get("code")) == (400, code)


def test_a_moderations_url_screens_both_ways_and_fails_closed(bench):
    def verdicts(body):
        hits = ["spoiler" in text for text in body["input"]]
        results = [{"flagged": hit, "categories": {"plot": hit}, "category_scores": {"plot": int(hit)}} for hit in hits]
        return 200, {"results": results}, {}

    judge, words = bench.engine(verdicts), "It began. Then a spoiler came. It ended."
    engine = bench.engine(
        [*(chunk("".join(pair)) for pair in itertools.zip_longest(words[::2], words[1::2], fillvalue="")), ending()]
    )
    client = bench.gateway(engine, moderation={"classifier": "url", "url": judge.facts.base_url})
    choice = client.chat().json()["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("It began. ", "content_filter")
    assert client.chat(messages=[{"role": "user", "content": "a spoiler"}]).status_code == 400
    assert client.post("moderations", json={"input": "a spoiler"}).json()["results"][0]["categories"]["plot"]
    judge.script = (500, {}, {})
    assert client.chat().json()["error"]["code"] == "moderation_unavailable"


@pytest.mark.parametrize("verdicts_given", [0, 1], ids=["on the prompt", "on the output"])
def test_a_silent_classifier_is_not_blamed_on_another_stage(bench, verdicts_given):
    clean = 200, {"results": [{"flagged": False, "categories": {}, "category_scores": {}}]}, {}
    judge = bench.engine(lambda body: clean if len(judge.bodies) <= verdicts_given else [threading.Event()])
    moderation = {"classifier": "url", "url": judge.facts.base_url, "timeout_s": 0.5}
    client = bench.gateway(bench.engine(GOOD), bench.engine(GOOD), moderation=moderation)
    timing = client.chat().headers["server-timing"]
    assert timing.endswith("error;desc=postprocess") and float(re.search(r"postprocess;dur=([\d.]+)", timing)[1]) > 490
    assert client.metric("inferproof_failovers_total") == 0


@pytest.mark.vllm  # for torch and transformers, which come with it
def test_a_hugging_face_model_screens_both_ways(bench):
    model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    engine = bench.engine(
        [chunk("What a lovely day. "), chunk("But the food was awful, the worst, a disaster."), ending()]
    )
    client = bench.gateway(engine, moderation={"classifier": "model", "model": model, "labels": ["NEGATIVE"]})
    choice = client.chat(messages=[{"role": "user", "content": "I love this."}]).json()["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("What a lovely day. ", "content_filter")
    texts = ["I love this. " * 130, "I love this. " * 130 + "I hate this awful film. " * 60]
    assert [each.flagged for each in client.sdk.moderations.create(input=texts).results] == [False, True]
