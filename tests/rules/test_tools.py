import pytest

from inferproof.rules.rule import HELD, Broken
from inferproof.rules.tools import calls, control, parsing
from tests.support.exchanges import chat_request, chunk, completion, events, exchange, usage

SCHEMA = {"type": "object", "properties": {"a": {"enum": [1]}}, "required": ["a"]}
NAMED = {"type": "function", "function": {"name": "get_time"}}


def tools(strict=False):
    return [{"type": "function", "function": {"name": "get_time", "parameters": SCHEMA, "strict": strict}}]


def whole(arguments=None, finish="tool_calls", text=None, written=5, name="get_time", strict=False, **fields):
    body = completion(text, finish, usage=usage(9, written))
    if arguments is not None:
        call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}
        body["choices"][0]["message"]["tool_calls"] = [call]
    return exchange(body, chat_request(tools=tools(strict), max_tokens=20, **fields))


def streamed(*fragments):
    chunks = [chunk({"tool_calls": [fragment]}) for fragment in fragments]
    return exchange(events(*chunks, chunk(finish="tool_calls"), "[DONE]"), chat_request(tools=tools(), stream=True))


def head(index=0, call_id="c1", name="get_time"):
    return {"index": index, "id": call_id, "type": "function", "function": {"name": name}}


def piece(arguments, index=0):
    return {"index": index, "function": {"arguments": arguments}}


def test_a_name_in_pieces_and_interleaved_calls_are_legal():
    rest = {"index": 0, "function": {"name": "_time"}}
    stream = streamed(head(name="get"), head(1, "c2"), rest, piece("{}", 1), piece("{}"))
    rules = (calls.fragment_index, calls.fragment_once, calls.call_shape, calls.distinct_ids)
    assert [rule.judge(stream) for rule in rules] == [HELD] * 4


@pytest.mark.parametrize("fragments", [[head(1)], [head(), head(2, "c2")], [head(), head(0, "c2")], [head("0")]])
def test_indexes_that_break_the_accumulator(fragments):
    assert isinstance(calls.fragment_index.judge(streamed(*fragments)), Broken)


def test_a_model_that_rambles_to_the_cap_has_not_disobeyed():
    assert control.choice.judge(whole(None, "length", "Once upon", tool_choice="required")) is None
    assert isinstance(control.choice.judge(whole(None, "stop", "Once upon", tool_choice="required")), Broken)


def test_only_a_strict_function_binds_names_and_arguments():
    assert control.choice.judge(whole("{}", name="made_up", tool_choice="required")) == HELD
    assert isinstance(control.choice.judge(whole("{}", name="made_up", tool_choice="required", strict=True)), Broken)
    assert control.strict_arguments.judge(whole('{"a": 2')) is None
    assert control.strict_arguments.judge(whole('{"a": ', "length", strict=True)) is None
    assert isinstance(control.strict_arguments.judge(whole('{"a": 2}', strict=True)), Broken)


def test_stop_will_do_only_for_a_named_function():
    assert calls.finish_reason.judge(whole("{}", "stop", tool_choice=NAMED)) is None
    assert isinstance(calls.finish_reason.judge(whole("{}", "stop", tool_choice="required")), Broken)


def test_a_call_may_end_exactly_at_the_cap():
    assert calls.cut_call.judge(whole('{"a": 1}', written=20, strict=True)) is None
    assert isinstance(calls.cut_call.judge(whole('{"a": ', written=20)), Broken)
    assert isinstance(calls.cut_call.judge(whole("{}", written=20, strict=True)), Broken)


def test_a_malformed_attempt_may_stay_in_the_text():
    assert parsing.no_markup.judge(whole(None, "stop", '<tool_call>{"name": "get_time", </tool_call>')) is None
    flawless = '<tool_call>{"name": "get_time", "arguments": {}}</tool_call>'
    assert isinstance(parsing.no_markup.judge(whole(None, "stop", flawless)), Broken)
    assert parsing.no_markup.judge(whole(None, "stop", flawless, tool_choice="none")) is None


@pytest.mark.parametrize("arguments", ["", "null", '"{\\"a\\": 1}"', '{"a": 1}{"a": 1}', '{}{"a": 1}'])
def test_arguments_that_a_parser_mangled(arguments):
    assert isinstance(parsing.arguments_once.judge(whole(arguments)), Broken)


@pytest.mark.parametrize("arguments", ["{}", "{'a': 1}", '{"a": 1}}', '{"a": 1} Done.', '"yes"'])
def test_other_flaws_in_arguments_are_the_models(arguments):
    assert parsing.arguments_once.judge(whole(arguments)) == HELD


def test_a_stream_need_not_match_a_failed_attempt_at_a_call():
    stream = streamed(head(), piece('{"a": 1}'))
    assert parsing.stream_agrees.judge(whole(None, "stop", "<tool_call>get_time("), stream, finish=True) is None
    assert isinstance(parsing.stream_agrees.judge(whole(None, "stop", "Noon."), stream, finish=True), Broken)


def test_an_empty_turn_counts_only_where_tokens_were_spent_on_it():
    assert parsing.output_kept.judge(whole(None, "stop", "", written=2)) is None
    assert parsing.output_kept.judge(whole(None, "length", "", written=20)) is None
    assert isinstance(parsing.output_kept.judge(whole(None, "stop", "", written=15)), Broken)


def test_a_choice_that_is_no_object_says_nothing_of_legacy_functions():
    reply = exchange(completion(choices=[None]), chat_request(function_call={"name": "get_time"}))
    assert control.legacy_functions.judge(reply) is None
