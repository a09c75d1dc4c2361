"""The HTML, in a real browser."""

import pytest
from PIL import Image

from inferproof.cli import main
from scripts.report_picture import picture
from tests.support.reports import FAILED_RULE, SAMPLE, eventful, hostile, rule, sample, saved

OPEN_EVERYTHING = "document.querySelectorAll('details').forEach(one => one.open = true)"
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


def test_the_first_screen_answers_the_three_questions_and_the_keyboard_reaches_a_bug_report(opened):
    tab = opened(sample())
    tab.set_viewport_size({"width": 1280, "height": 720})
    answers = tab.locator(".first")
    assert answers.count() == 3 and all(
        box["y"] + box["height"] <= 720 for box in (a.bounding_box() for a in answers.all())
    )
    assert tab.locator(".promises li").count() == 5 and "broken" in tab.locator(".promises .fail").inner_text()
    assert "simulated engine" in tab.locator("header").inner_text()

    def tab_to(text):
        for _ in range(40):
            tab.keyboard.press("Tab")
            if tab.evaluate("document.activeElement.innerText") == text:
                return tab.keyboard.press("Enter")
        pytest.fail(f"{text} cannot be reached")

    tab_to(FAILED_RULE)
    assert tab.url.endswith(f"#finding-{FAILED_RULE}")
    tab_to("Copy as a bug report")
    tab.keyboard.press("Tab")
    copied, result = tab.evaluate("document.activeElement.value"), rule(sample(), FAILED_RULE)
    finding = result["breaches"][0]
    wanted = [finding["expected"], finding["got"], *finding["curl"], "HTTP 200", result["stage"], "seed 7", "https://"]
    assert all(text in copied for text in wanted)
    tab.locator(".command").first.click()
    assert tab.evaluate("getSelection().toString()").strip() == finding["curl"][0]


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


def test_hostile_text_adds_no_element_and_fits_a_phone(opened):
    for name in ("report.html", "compare.html"):
        tab = opened(hostile(), name)
        tab.set_viewport_size({"width": 360, "height": 740})
        tab.evaluate(OPEN_EVERYTHING)
        assert tab.locator("script, img, [onerror]").count() == 0
        assert "<script>alert(2)</script>" in tab.locator("main").inner_text()
        outside = tab.evaluate("[...document.links].filter(a => a.protocol !== 'file:').map(a => [a.href, a.text])")
        assert all(address.startswith("https://") and address == text for address, text in outside)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_readme_picture_is_small(tmp_path):
    picture(SAMPLE, tmp_path / "report.png")
    with Image.open(tmp_path / "report.png") as image:
        assert image.width > image.height > 600
    assert (tmp_path / "report.png").stat().st_size < 200_000
