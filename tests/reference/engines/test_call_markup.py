import json

from inferproof_reference.engines.vllm.call_markup import escape_end_tags

CALL = {"name": "save", "arguments": {"code": 'a \\" </tool_call> b\\'}}
OUTPUT = f'He said "</tool_call>. <tool_call>{json.dumps(CALL)}</tool_call> "<tool_call>{{}}</tool_call>'


def test_only_a_tag_inside_a_calls_string_is_escaped():
    before, first, second = escape_end_tags(OUTPUT).split("<tool_call>")
    assert (before, second) == ('He said "</tool_call>. ', "{}</tool_call>")
    assert json.loads(first.partition("</tool_call>")[0]) == CALL


def test_a_stream_that_holds_back_the_start_of_a_tag_never_has_to_take_text_back():
    whole = escape_end_tags(OUTPUT)
    for end in range(len(OUTPUT)):
        so_far = escape_end_tags(OUTPUT[:end])
        held = max(size for size in range(12) if so_far.endswith("</tool_call>"[:size]))
        assert whole.startswith(so_far[: len(so_far) - held])
