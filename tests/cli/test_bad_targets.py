"""One clear message and the right exit status, not a hundred failed checks."""

import asyncio

import pytest

from inferproof_base.processes import free_port
from inferproof_planted import Reply, defect, start_planted
from tests.support.commands import inferproof, read_report, verdicts
from tests.support.exchanges import chunk


@defect.request("none")
def web_page(call):
    """Everything is a login page."""
    reply = Reply.of({}, headers={"content-type": "text/html"})
    reply.raw = b"<html>Sign in</html>"
    return reply


@defect.around("none")
async def hangs(call):
    """Nothing is ever answered."""
    await asyncio.sleep(60)


@defect.request("none", on="chat/completions")
def endless(call):
    """A stream that never ends."""

    async def forever():
        while True:
            yield chunk({"content": "and on " * 2000})
            await asyncio.sleep(0)

    reply = Reply.stream([])
    reply.events = forever()
    return reply


@pytest.mark.parametrize(
    ("plant", "message"),
    [(web_page, "a web page"), (hangs, "did not finish"), (endless, "without end")],
    ids=["web page", "hangs", "endless"],
)
def test_an_endpoint_that_cannot_be_tested(plant, message, pipeline, tmp_path):
    with start_planted(pipeline.profile, pipeline.env, defects=[plant]) as proxy:
        timeout = 1 if plant is hangs else 30
        done = inferproof("check", proxy.base_url, "--timeout", timeout, "--out", tmp_path, env=pipeline.env)
    assert done.returncode == 3 and message in " ".join((done.stdout + done.stderr).split())
    assert "checks" not in read_report(tmp_path) or "fail" not in verdicts(tmp_path).values()


def test_nothing_listens(tmp_path):
    done = inferproof("run", f"http://127.0.0.1:{free_port()}", "--out", tmp_path)
    assert done.returncode == 3 and (done.stdout + done.stderr).count("Cannot connect") == 1


def test_a_proxy_that_is_down_is_named_without_its_login(pipeline, tmp_path):
    proxy = f"127.0.0.1:{free_port()}"
    done = inferproof("init", pipeline.base_url, "--proxy", f"http://me:secret@{proxy}", cwd=tmp_path)
    assert done.returncode == 3 and f"through the proxy {proxy}" in done.stderr and "secret" not in done.stderr


@pytest.mark.parametrize(
    ("key", "advice"),
    [("", "export INFERPROOF_API_KEY"), ("sk-wrong", "Check the key"), ("Bearer sk-wrong", "Leave the word Bearer")],
)
def test_a_wrong_key(key, advice, pipeline, tmp_path):
    done = inferproof(
        "check", pipeline.base_url, "--model", "simulated", "--out", tmp_path, env={"INFERPROOF_API_KEY": key}
    )
    assert done.returncode == 3 and advice in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--model", "simulatd"], "Did you mean 'simulated'"), (["--only", "stpo"], "Did you mean 'stop'")],
)
def test_a_wrong_name_gets_a_suggestion(arguments, message, pipeline, tmp_path):
    done = inferproof("check", pipeline.base_url, *arguments, "--out", tmp_path, env=pipeline.env)
    assert done.returncode == 2 and message in done.stderr
