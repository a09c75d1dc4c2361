"""The curl line is run by a real shell, with curl replaced by a function that prints what it was given."""

import subprocess

from hypothesis import example, given, settings
from hypothesis import strategies as st

from inferproof.api.exchange import Request
from inferproof.api.routes import CHAT
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.curl import curl

TARGET = Target(
    Profile(base_url="http://localhost:1/v1?code=query-secret", headers={"X-Team": "header-secret"}),
    {"INFERPROOF_API_KEY": "key-secret"},
)
PRINT_BODY = 'curl() { if [ "${@: -1}" = @- ]; then cat; else printf %s "${@: -1}"; fi; }; '


@settings(max_examples=25)
@given(st.text())
@example("'; echo $(id) `id` \\ %s \x1b[31m !!")
@example("start " + " a" * 50_000 + " 100% end")
def test_the_shell_sends_exactly_the_body(text):
    request = Request.post(CHAT.path, {"prompt": text})
    line = curl(request, TARGET)
    assert subprocess.run(["bash", "-c", PRINT_BODY + line], capture_output=True, check=True).stdout == request.body
    assert line.isprintable() and len(line) < 1000 + 30 * len(set(text)) + 30 * min(len(text), 200)


def test_secrets_appear_as_variables():
    line = curl(Request.get("/models"), TARGET)
    assert "secret" not in line
    assert all(variable in line for variable in ("$INFERPROOF_API_KEY", "$X_TEAM", "$CODE"))


def test_a_login_in_the_url_is_shown_where_it_replaces_the_key():
    target = Target(Profile(base_url="http://ann:login-secret@localhost:1/v1"), {"INFERPROOF_API_KEY": "key-secret"})
    line = curl(Request.get("/models"), target)
    assert "$AUTHORIZATION" in line and "Bearer" not in line and "secret" not in line
