"""The HTML, in a real browser."""

import pytest
from PIL import Image

from inferproof.cli import main
from scripts.report_picture import picture
from tests.support.reports import FAILED_RULE, SAMPLE, WARNED_RULE, eventful, hostile, rule, sample, saved, troubled

OPEN_EVERYTHING = "document.querySelectorAll('details').forEach(one => one.open = true)"
AWAIT_A_COPY = """void (copied = new Promise(done => new MutationObserver(
  changes => changes.some(one => /^(Copied|Not copied)/.test(one.target.innerText)) && done()
).observe(document.body, {childList: true, subtree: true})))"""
LEAST_CONTRAST = """() => {
  const pen = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
  const light = colour => {
    pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = one => (colour => colour === 'rgba(0, 0, 0, 0)' ? behind(one.parentElement) : colour)(
    getComputedStyle(one).backgroundColor);
  return Math.min(...[...document.body.querySelectorAll('*')].filter(one => one.textContent.trim()).map(one => {
    const [ink, paper] = [light(getComputedStyle(one)[one.tagName === 'text' ? 'fill' : 'color']), light(behind(one))];
    return Math.max(ink / paper, paper / ink);
  }));
}"""


@pytest.fixture
def opened(page, tmp_path):
    """Nothing but the file itself may be asked for."""
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def open_page(data, name="report.html"):
        path = saved(data, tmp_path / "report.json")
        main(["report", path] if name == "report.html" else ["compare", str(SAMPLE), path, "--out", str(tmp_path)])
        page.goto((tmp_path / name).as_uri())
        return page

    yield open_page
    assert complaints == [] and all(url.startswith(tmp_path.as_uri()) for url in requests)


def test_the_readme_picture_is_small(tmp_path):
    """First, since it starts a Playwright of its own."""
    picture(SAMPLE, tmp_path / "report.png")
    with Image.open(tmp_path / "report.png") as image:
        assert image.width > image.height > 600
    assert (tmp_path / "report.png").stat().st_size < 200_000


def test_the_first_screen_says_what_was_tested_and_what_is_worst(opened):
    tab = opened(troubled())
    tab.set_viewport_size({"width": 1280, "height": 720})
    assert all(box["y"] + box["height"] <= 720 for box in (one.bounding_box() for one in tab.locator(".first").all()))
    header = tab.locator("header").inner_text()
    assert all(words in header for words in ("OpenAI-compatible", "LiteLLM 1.2.3", "simulated engine", "Failed"))
    harms = tab.locator(".gist .badge").all_inner_texts()
    assert harms == ["Crash", "Wrong bill", "Breaks clients", "Wrong answer", "Nonstandard"]
    assert "A valid request gets a server error" in tab.locator(".gist li").first.inner_text()
    assert {"Errors", "Token usage", "Stop sequences"} <= set(tab.locator(".areas .fail a").all_inner_texts())


@pytest.mark.parametrize("clipboard_api", [True, False])
def test_the_keyboard_copies_a_curl_line_and_a_bug_report(opened, page, clipboard_api):
    if not clipboard_api:
        page.add_init_script("delete Navigator.prototype.clipboard")
    tab, result = opened(sample()), rule(sample(), FAILED_RULE)

    def press(text):
        for _ in range(60):
            tab.keyboard.press("Tab")
            if tab.evaluate("document.activeElement.innerText") == text:
                return tab.keyboard.press("Enter")
        pytest.fail(f"{text} cannot be reached")

    def pasted():
        tab.evaluate("copied")
        tab.evaluate("document.activeElement.after(pad = document.createElement('textarea')); pad.focus()")
        tab.keyboard.press("Control+V")
        return tab.evaluate("pad.value")

    press("Tokens past the stop sequence are billed.")
    assert tab.url.endswith(f"#finding-{FAILED_RULE}")
    tab.evaluate(AWAIT_A_COPY)
    press("Copy")
    finding = result["breaches"][0]
    assert pasted() == finding["curl"][0]
    tab.evaluate(AWAIT_A_COPY)
    press("Copy as a bug report")
    copied = pasted()
    wanted = [finding["expected"], finding["got"], *finding["curl"], "# The control", "# The failure", "seed 7"]
    wanted += ["\n\nExchange 1 of ", "\n\n    POST /", "\n\n    HTTP 200\n    "]
    assert all(text in copied for text in wanted)


def test_the_index_filters_by_area_route_verdict_and_client(opened):
    tab = opened(troubled())

    def shown(**choices):
        for name in ("area", "route", "verdict", "client"):
            options = tab.locator(f"[name={name}] option").all_inner_texts()
            tab.select_option(f"[name={name}]", label=next(one for one in options if choices.get(name, "All") in one))
        rules = tab.locator(".index tr:visible small").all_inner_texts()
        assert tab.locator("#findings article:visible").count() == len(rules)
        return rules

    assert len(shown()) == 5
    assert shown(area="Tools") == ["errors.legal-request, tools.no-crash", "tools.arguments-once"]
    assert shown(route="messages") == ["stop.excluded"]
    assert shown(client="Codex") == ["tools.arguments-once"]
    assert shown(verdict="warn", area="Errors") == [WARNED_RULE]
    tab.locator(".gist a").first.click()
    assert tab.locator("article:target").is_visible()


def test_without_script_nothing_is_missing_and_no_dead_control_shows(opened, browser):
    address = opened(troubled()).url
    with browser.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.goto(address)
        assert tab.locator("#findings article:visible").count() == tab.locator(".index .what:visible").count() == 5
        assert tab.locator("button:visible, select:visible").count() == 0
        assert "curl " in tab.locator(".share textarea").first.text_content()


def test_the_comparison_keeps_its_row_and_column_names_in_view(opened):
    tab = opened(troubled(), "compare.html")
    tab.set_viewport_size({"width": 360, "height": 400})
    table = tab.locator(".table[aria-label=Conformance]")
    table.evaluate("box => { box.scrollIntoView(); box.scrollTo(999, 300) }")
    box = table.bounding_box()
    assert table.evaluate("box => box.scrollLeft > 0 && box.scrollTop > 0")
    assert table.locator("thead th").last.bounding_box()["y"] == pytest.approx(box["y"], abs=2)
    assert table.locator("tbody th").last.bounding_box()["x"] == pytest.approx(box["x"], abs=2)


def test_links_lead_somewhere_and_charts_are_drawn_and_it_reads_in_light_dark_and_print(opened):
    tab = opened(eventful())
    assert tab.evaluate(
        "[...document.querySelectorAll('a[href^=\"#\"]')].every(a => document.getElementById(a.hash.slice(1)))"
    )
    assert tab.locator("figure").count() >= 6
    assert tab.evaluate("[...document.querySelectorAll('svg .series path')].every(line => line.getBBox().width > 100)")
    tab.locator(".matrix a.fail").click()
    assert tab.locator(".scenarios article.fail").is_visible()
    papers = []
    for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        tab.emulate_media(media=media, color_scheme=scheme)
        papers.append(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert tab.evaluate(LEAST_CONTRAST) >= 4.5
    assert papers[0] == papers[2] != papers[1]
    assert not tab.locator("nav").is_visible() and tab.pdf().startswith(b"%PDF")
    with_its_evidence = tab.locator(".case:has(h3):has(.command)").first
    assert with_its_evidence.evaluate("one => getComputedStyle(one).breakInside") == "avoid"


def test_print_opens_a_failures_raw_bytes_and_the_broken_rules_of_a_comparison(opened, page):
    page.emulate_media(media="print")
    assert opened(sample()).locator("article.fail > .raw pre").first.evaluate("one => one.checkVisibility()")
    tab = opened(troubled(), "compare.html")
    tab.set_viewport_size({"width": 300, "height": 800})
    assert tab.locator(".row .badge.fail").first.evaluate("one => one.checkVisibility()")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 300


def test_hostile_text_adds_no_element_and_fits_a_phone(opened):
    for name in ("report.html", "compare.html"):
        tab = opened(hostile(), name)
        tab.set_viewport_size({"width": 360, "height": 740})
        tab.evaluate(OPEN_EVERYTHING)
        assert tab.locator("img, [onerror]").count() == 0 and tab.locator("script").count() == 1
        assert "<script>alert(2)</script>" in tab.locator("main").inner_text()
        outside = tab.evaluate("[...document.links].filter(a => a.protocol !== 'file:').map(a => [a.href, a.text])")
        assert all(address.startswith("https://") and address == text for address, text in outside)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
