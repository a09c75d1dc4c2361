import pytest

from inferproof.api.exchange import Request
from inferproof.api.prompt import Format, Prompt, user
from inferproof.api.routes import CHAT, MESSAGES, RESPONSES
from inferproof.checks.skipping import skipped_area


@pytest.mark.parametrize("route", [CHAT, RESPONSES, MESSAGES], ids=repr)
def test_a_schema_belongs_to_structured_output_on_every_route(route):
    plain = Request.of(route, Prompt([user("Hi")], cap=16))
    assert skipped_area(plain, ["structured-output"]) is None
    assert skipped_area(plain.changed(format=Format({"type": "object"})), ["structured-output"]) == "structured-output"
