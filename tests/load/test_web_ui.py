import os
import signal
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from inferproof_base.processes import free_port, port_is_open
from tests.support.commands import COMMAND, read_report
from tests.support.loading import wait_for
from tests.support.scripted_endpoint import scripted_endpoint

KEY = "sk-load-0123456789abcdef"
PATIENT = {"timeout": 60_000}


@pytest.fixture
def ui(tmp_path):
    port = free_port()
    with scripted_endpoint(lambda number, _: number % 10 == 9 and {"status": 429}, gap_s=0.005) as endpoint:
        command = [*COMMAND, "load", endpoint.url, "--ui", f"--ui-port={port}", f"--out={tmp_path}"]
        with subprocess.Popen(command, env=os.environ | {"INFERPROOF_API_KEY": KEY}) as process:
            try:
                wait_for(lambda: port_is_open(port))
                url = f"http://127.0.0.1:{port}"
                wait_for(lambda: httpx.get(f"{url}/worker-count", timeout=60).json()["worker_count"])
                yield url, endpoint, process
            finally:
                process.terminate()


def test_runs_from_the_form_to_the_report(ui, page, tmp_path):
    url, endpoint, process = ui
    form = {"user_count": 1, "spawn_rate": 1, "host": endpoint.url}
    assert httpx.post(f"{url}/swarm", data=form, headers={"origin": "http://elsewhere.invalid"}).status_code == 403
    assert httpx.get(url, headers={"host": "elsewhere.invalid"}).status_code == 403
    assert httpx.post(f"{url}/swarm", data=form | {"out": str(tmp_path / "other")}).status_code == 400
    assert httpx.post(f"{url}/swarm", data=form | {"host": "no-such-profile"}).json()["success"]

    page.goto(url)
    panel = page.locator("#inferproof")
    expect(panel.get_by_role("alert")).to_contain_text("The target is not a URL", **PATIENT)
    page.fill("[name=host]", endpoint.url)
    page.select_option("[name=scenario]", "poisson")
    page.fill("[name=rate]", "fast")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("--rate must be a valid number")).to_be_visible(**PATIENT)

    page.fill("[name=rate]", "15")
    page.get_by_label("Max Tokens").fill("5")
    page.get_by_role("button", name="Start").click()
    expect(panel.get_by_role("img", name="Time to first token")).to_be_in_viewport(**PATIENT)
    expect(panel.get_by_role("row").filter(has_text="HTTP 429").first).to_contain_text(
        "<b>No</b> Bearer ***", **PATIENT
    )
    expect(panel).to_contain_text("poisson: 15 Poisson arrivals a second")

    page.get_by_role("button", name="Stop").click()
    with page.expect_popup() as popup:
        panel.get_by_role("link", name="Open the report").click()
    expect(popup.value.locator("body")).to_contain_text("15 Poisson arrivals a second", **PATIENT)
    load = read_report(tmp_path)["load"]
    assert (load["requests"], load["errors"]) == (len(endpoint.bodies), endpoint.errors)
    assert endpoint.bodies[-1]["max_tokens"] == 5
    calls = load["requests"] - load["setup_requests"]
    wait_for(lambda: httpx.get(f"{url}/stats/requests").json()["stats"][-1]["num_requests"] == calls)
    assert KEY not in page.content() + httpx.get(f"{url}/logs").text

    endpoint.bodies.clear()
    assert httpx.post(f"{url}/swarm", data=form | {"scenario": "chat", "rate": ""}).json()["success"]
    wait_for(lambda: len(endpoint.bodies) > 5)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 130
    assert read_report(tmp_path)["load"]["requests"] == len(endpoint.bodies)
