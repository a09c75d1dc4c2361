"""Keeps a call whole when one of its arguments holds the tag that ends calls, as source code can."""

import re

_START, _END, _ESCAPED_END = "<tool_call>", "</tool_call>", r"<\/tool_call>"
_STRING = r'"(?:\\.|[^"\\])*\\?(?:"|\Z)'  # perhaps still being written
_CALL = re.compile(rf'{_START}(?:{_STRING}|(?!{_END})[^"])*', re.S)


def escape_end_tags(output: str) -> str:
    """Inside a call's JSON strings the tag gets an escaped slash, which means the same to a JSON parser."""
    return _CALL.sub(lambda call: call[0].replace(_END, _ESCAPED_END), output)
