"""In a real browser, against a target that takes 1 s to answer. The tests share one web UI, and each leaves it idle."""

import csv
import os
import re
import signal
import subprocess
import time
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from inferproof_base.processes import free_port, port_is_open
from tests.support.commands import COMMAND, read_report
from tests.support.loading import SETUP, wait_for
from tests.support.scripted_endpoint import scripted_endpoint

KEY = "sk-load-0123456789abcdef"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    port, out = free_port(), tmp_path_factory.mktemp("reports")
    with scripted_endpoint(ttft_s=1, gap_s=0.005) as endpoint:
        command = [*COMMAND, "load", endpoint.url, "--ui", f"--ui-port={port}", f"--out={out}", "--max-tokens=5"]
        with subprocess.Popen(command, env=os.environ | {"INFERPROOF_API_KEY": KEY}) as process:
            try:
                wait_for(lambda: port_is_open(port))
                url = f"http://127.0.0.1:{port}"
                wait_for(lambda: httpx.get(f"{url}/worker-count", timeout=60).json()["worker_count"])
                yield SimpleNamespace(url=url, endpoint=endpoint, process=process, out=out)
            finally:
                process.terminate()


@pytest.fixture
def ui(served, page):
    served.endpoint.vary = None
    served.endpoint.bodies.clear()
    page.goto(served.url)
    yield served
    if served.process.poll() is None:
        httpx.post(f"{served.url}/stop", timeout=60)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def submit(page, action="Start", **fields):
    if action == "Update":
        button(page, "Edit").click()
    elif not page.locator("form").count():
        button(page, "New").click()
    if action == "Start":
        fields = {"scenario": "chat", "rate": "", "sweep": "", "userCount": 2, "runTime": 300} | fields
    for name, value in fields.items():
        (page.select_option if name == "scenario" else page.fill)(f"[name={name}]", str(value))
    button(page, action).click()


def tile(page, label):
    return page.locator(".tiles > div").filter(has_text=label).locator("b")


def listed(page):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name="JSON"))


def test_the_form_explains_itself_and_takes_orders_from_no_one_else(ui, page):
    form = {"user_count": 1, "spawn_rate": 1, "host": ui.endpoint.url}
    assert httpx.post(f"{ui.url}/swarm", data=form, headers={"origin": "http://elsewhere.invalid"}).status_code == 403
    assert httpx.get(ui.url, headers={"host": "elsewhere.invalid"}).status_code == 403
    assert httpx.post(f"{ui.url}/swarm", data=form | {"out": str(ui.out / "other")}).status_code == 400

    expect(page.get_by_label("Run time")).to_have_value("30")
    page.select_option("[name=scenario]", "spike")
    expect(page.get_by_text("Five times the rate")).to_be_visible()
    expect(page.get_by_label("Run time")).to_have_value("60")
    for fields, message in (
        ({"userCount": 0}, "“Number of users” must"),
        ({"rate": "fast"}, "“Rate” must be a valid number"),
        ({"runTime": "soon"}, "“Run time” is not a time"),
        ({"host": "no-such-profile"}, "The target is not a URL"),
    ):
        submit(page, **fields)
        expect(page.locator("form").get_by_role("alert")).to_contain_text(message)
    assert not ui.endpoint.bodies

    submit(page, host=f"http://127.0.0.1:{free_port()}/v1")
    banner = page.locator("#inferproof").get_by_role("alert")
    banner.get_by_role("button", name="Close").click()
    expect(button(page, "New")).to_be_visible()
    expect(banner).to_have_count(0)


def test_page_downloads_and_report_agree_on_a_run_whose_users_change(ui, page):
    ui.endpoint.vary = lambda number, _: number == SETUP + 2 and {"status": 429}
    submit(page, host=ui.endpoint.url, userCount=1)
    expect(page.get_by_role("row").filter(has_text="HTTP 429").first).to_contain_text("<b>No</b> Bearer ***")
    submit(page, "Update", userCount=6)
    wait_for(lambda: ui.endpoint.open_calls == 6)
    submit(page, "Update", userCount=2)
    expect(page.locator("#inferproof header")).to_contain_text("1, then 6, then 2 users")
    button(page, "Stop").click()
    expect(button(page, "New")).to_be_visible()

    load = read_report(ui.out)["load"]
    calls = len(ui.endpoint.bodies) - load["setup_requests"]
    assert (load["requests"], load["errors"], load["users"]) == (len(ui.endpoint.bodies), 1, 6)
    expect(tile(page, "Calls")).to_have_text(str(calls))
    cells = page.get_by_role("row").filter(has_text="Aggregated").get_by_role("cell").all_inner_texts()
    assert (cells[2], float(cells[-2])) == (str(calls), pytest.approx(load["requests_per_s"], abs=0.006))
    *_, total = csv.DictReader(httpx.get(f"{ui.url}/stats/requests/csv").text.splitlines())
    assert [float(total[name]) for name in ("Request Count", "Requests/s", "ttft_ms_p50")] == [
        *(calls, load["requests_per_s"], load["ttft_ms"]["p50"])
    ]
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Open the report").click()
    expect(popup.value.locator("body")).to_contain_text(f"{calls} calls after {load['setup_requests']} to set up")
    assert "1, then 6, then 2 users" in httpx.get(f"{ui.url}/stats/report").text
    assert KEY not in page.content() + httpx.get(f"{ui.url}/logs").text

    button(page, "Reset").click()
    expect(tile(page, "Calls")).to_have_count(0)
    expect(page.get_by_role("row").filter(has_text="chat m")).to_have_count(0)
    expect(listed(page).first).to_contain_text("1, then 6, then 2 users")


def test_a_second_run_can_be_edited_and_stopped_on_a_frozen_server(ui, page):
    submit(page, host=ui.endpoint.url, scenario="poisson", rate=4)
    expect(tile(page, "First token")).to_be_visible()
    refused = httpx.post(f"{ui.url}/swarm", data={"user_count": 1, "spawn_rate": 1, "host": "http://127.0.0.1:1/v1"})
    assert "running already" in refused.json()["message"]
    submit(page, "Update", userCount=9)
    expect(page.get_by_role("alert").filter(has_text="no fixed users")).to_be_visible()

    submit(page, "Update", rate=6, maxTokens=3)
    expect(page.locator("#inferproof header")).to_contain_text("6 Poisson requests per second")
    expect(listed(page).first).to_contain_text("4 Poisson requests per second")
    expect(tile(page, "Output tokens")).to_have_text(re.compile("^[1-9]"))
    assert ui.endpoint.bodies[-1]["max_tokens"] == 3

    ui.endpoint.vary = lambda *_: {"fault": "hang"}
    expect(tile(page, "Output tokens")).to_have_text("0/s")
    began_s = time.monotonic()
    button(page, "Stop").click()
    expect(button(page, "New")).to_be_visible()
    assert time.monotonic() - began_s < 20
    expect(page.locator("#inferproof h2")).to_have_text("Incomplete")
    with page.expect_popup() as popup:
        listed(page).filter(has_text="4 Poisson").get_by_role("link", name="Open").click()
    expect(popup.value.locator("body")).to_contain_text("4 Poisson requests per second")


def test_stop_during_the_set_up_calls_then_a_timed_run_of_embeddings(ui, page):
    ui.endpoint.vary = lambda *_: {"ttft_s": 300}
    submit(page, host=ui.endpoint.url)
    wait_for(lambda: any(body.get("stream") for body in ui.endpoint.bodies))
    button(page, "Stop").click()
    button(page, "Close").click()

    ui.endpoint.vary = None
    submit(page, scenario="embeddings", runTime=1, userCount=1, think=0.2)
    expect(page.get_by_role("link", name="Open the report")).to_be_visible()
    expect(tile(page, "Whole call")).to_contain_text("ms")
    expect(button(page, "New")).to_be_visible()
    assert read_report(ui.out)["load"]["ended_by"] == "duration"


def test_a_run_from_elsewhere_shows_on_the_page_and_an_interrupt_keeps_it(ui, page):
    form = {"user_count": 2, "spawn_rate": 2, "host": ui.endpoint.url, "scenario": "chat", "rate": ""}
    assert httpx.post(f"{ui.url}/swarm", data=form).json()["success"]
    expect(button(page, "Stop")).to_be_visible()
    expect(page.get_by_text("The budget ends the load")).to_be_visible()
    wait_for(lambda: len(ui.endpoint.bodies) > SETUP + 2)
    ui.process.send_signal(signal.SIGTERM)
    assert ui.process.wait(60) == 130
    assert read_report(ui.out)["load"]["requests"] == len(ui.endpoint.bodies)
