from inferproof.api.exchange import Ending, Request
from inferproof.api.routes import RESPONSES
from inferproof.rules.responses import events as rules
from inferproof.rules.rule import HELD, Broken
from inferproof.rules.sampling.logprobs import logprobs, logprobs_spelling
from inferproof.rules.stop.finish import finish_at_cap
from inferproof.rules.usage.counts import reaches_cap
from tests.support.exchanges import events, exchange

ITEM = {"type": "message", "id": "m1", "role": "assistant"}
PLACE = {"item_id": "m1", "output_index": 0, "content_index": 0}
OPENING = [
    {"type": "response.created", "response": {"id": "r1"}},
    {"type": "response.output_item.added", "output_index": 0, "item": ITEM | {"content": []}},
    {"type": "response.content_part.added", **PLACE},
    {"type": "response.output_text.delta", "delta": "Hi", **PLACE},
]
STREAM_RULES = (rules.event_numbers, rules.event_order, rules.stream_end, rules.deltas_add_up)


def response(status, written=16, text="Hi"):
    output = [ITEM | {"content": [{"type": "output_text", "text": text}]}]
    reason = {"reason": "max_output_tokens"} if status == "incomplete" else None
    head = {"id": "r1", "object": "response", "status": status, "incomplete_details": reason}
    return head | {"output": output, "usage": {"input_tokens": 3, "output_tokens": written}}


def stream(*more, ending=Ending.COMPLETE):
    numbered = [event | {"sequence_number": at} for at, event in enumerate([*OPENING, *more])]
    return exchange(events(*numbered), Request.post(RESPONSES.path, {"stream": True}), ending=ending)


def test_a_cut_response_need_not_close_its_items_but_keeps_its_text():
    def cut(text):
        return stream({"type": "response.incomplete", "response": response("incomplete", text=text)})

    assert [rule.judge(cut("Hi")) for rule in STREAM_RULES] == [HELD] * 4
    assert isinstance(rules.deltas_add_up.judge(cut("Ho")), Broken)


def test_only_a_clean_close_without_an_end_is_a_finding():
    assert isinstance(rules.stream_end.judge(stream()), Broken)
    for excused in (stream({"type": "error", "message": "Lost"}), stream(ending=Ending.BROKEN)):
        assert not any(isinstance(rule.judge(excused), Broken) for rule in STREAM_RULES)


def test_ending_at_one_cap_may_be_chance():
    def completed(limit, written):
        return exchange(response("completed", written), Request.post(RESPONSES.path, {"max_output_tokens": limit}))

    assert finish_at_cap.judge(completed(16, 16), completed(23, 16)) is None
    broken = finish_at_cap.judge(completed(16, 16), completed(23, 23))
    assert broken.got == 'status "completed" in choice 0'


def test_hidden_reasoning_may_be_counted_short_of_the_cap():
    asked, cut = Request.post(RESPONSES.path, {"max_output_tokens": 16}), response("incomplete", 0)
    assert isinstance(reaches_cap.judge(exchange(cut, asked)), Broken)
    assert reaches_cap.judge(exchange(cut | {"output": [{"type": "reasoning", "id": "rs_1"}]}, asked)) is None


def test_the_log_probabilities_of_a_delta_need_no_bytes():
    delta = OPENING[-1] | {"logprobs": [{"token": "Hi", "logprob": -0.5}]}
    ended = events(*OPENING[:-1], delta, {"type": "response.completed", "response": response("completed")})
    scored = exchange(
        ended, Request.post(RESPONSES.path, {"stream": True, "include": ["message.output_text.logprobs"]})
    )
    assert [rule.judge(scored) for rule in (logprobs, logprobs_spelling)] == [HELD, HELD]
