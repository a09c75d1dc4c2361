from inferproof.api.exchange import RESPONSES, Ending, Request
from inferproof.rules.responses import events as rules
from inferproof.rules.responses.options import sampling
from inferproof.rules.responses.requests import cap
from inferproof.rules.rule import HELD, Broken
from tests.support.exchanges import completion, events, exchange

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
    return exchange(events(*numbered), Request.post(RESPONSES, {"stream": True}), ending=ending)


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
        return exchange(response("completed", written), Request.post(RESPONSES, {"max_output_tokens": limit}))

    assert cap.judge(completed(16, 16)) is None
    assert cap.judge(completed(16, 16), completed(23, 16)) is None
    assert isinstance(cap.judge(completed(16, 16), completed(23, 23)), Broken)


def test_a_near_tie_is_not_taken_for_an_ignored_temperature():
    def judged(own, chats):
        responses = [exchange(response("incomplete", text=text), Request.post(RESPONSES, {})) for text in own]
        controls = [exchange(completion(text)) for text in chats]
        return sampling.judge(*responses, *controls, option="temperature 0", chats=len(controls))

    assert judged("aaaa", ["a", "ab"]) == HELD
    assert judged("abab", ["a", "ab"]) is None
    assert judged("abcd", ["a", "b"]) is None
    assert isinstance(judged("abcd", ["a", "ab"]), Broken)
