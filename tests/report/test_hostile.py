"""An endpoint writes much of a report, and a stranger may have written all of it."""

import math
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from inferproof.cli import main
from inferproof.report import escaping
from inferproof.report.output import write_report
from inferproof_base.printable import printable
from tests.support.commands import inferproof, read_report
from tests.support.reports import altered, eventful, hostile, report_of, sample, saved
from tests.support.scripted_endpoint import scripted_endpoint

GITHUB = MarkdownIt("gfm-like")
TRICKY = st.lists(st.sampled_from([*"\\`*_[]()<>&|~#!:-+=.1a /\n", "www.a.com", "http://a.com", "&lt;"])).map("".join)


def structure(markdown):
    blocks = GITHUB.parse(markdown)
    return blocks, [token for block in blocks for token in block.children or []]


def test_hostile_text_stays_text_in_markdown_xml_and_the_terminal(tmp_path, capsys):
    write_report(report_of(hostile()), tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    assert main(["compare", str(tmp_path), str(tmp_path), "--as", "side-by-side", "--out", str(tmp_path)]) == 0

    terminal = "".join(capsys.readouterr())
    assert "[bold red]x" in terminal and not {"\x1b", "\x07", "\r", "\u202e"} & set(terminal)
    assert not [line for line in terminal.splitlines() if line.lstrip().startswith("::")]
    assert "<script>alert(2)</script>" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text
    for name in ("report.md", "compare.md"):
        blocks, inline = structure((tmp_path / name).read_text())
        markup = {token.content.strip() for token in blocks + inline if token.type.startswith("html")}
        assert markup <= {"<details><summary>Raw bytes</summary>", "</details>"}
        assert "image" not in {token.type for token in inline}
        links = {link.attrs["href"] for link in inline if link.type == "link_open" and link.markup != "autolink"}
        assert links == ({"./report.md"} if name == "compare.md" else set())
        assert sum(block.type == "heading_open" and block.tag == "h1" for block in blocks) == 1


@given(TRICKY)
def test_any_text_reads_back_from_a_markdown_cell_a_code_span_and_a_block(text):
    line = printable(text).replace("\n", "\\n")
    _, inline = structure(f"| a | b |\n|---|---|\n| {escaping.markdown_text(text)} | c |")
    assert {token.type for token in inline} == {"text"}
    assert "".join(token.content for token in inline) == f"ab{line.strip()}c"
    _, inline = structure(f"a {escaping.markdown_code(text)} b")
    assert [token.content.strip() for token in inline] == ["a", line.strip(), "b"]
    blocks, _ = structure(f"{escaping.markdown_block(text)}\n")
    assert [block.type for block in blocks] == ["fence"]


@given(TRICKY)
def test_prose_and_paragraphs_gain_no_markup_but_code(text):
    blocks, inline = structure(f"{escaping.markdown_prose(text)}\n")
    assert {block.type for block in blocks} <= {"paragraph_open", "inline", "paragraph_close"}
    assert {token.type for token in inline} <= {"text", "code_inline"}


@pytest.mark.parametrize(
    ("real", "whole"),
    [(math.nan, 0), (math.inf, 1), (-math.inf, -1), (0.0, 0), (-5.0, -5), (1e308, 10**17), (1e-320, 10**400)],
    ids=lambda number: str(number)[:8],
)
def test_absurd_numbers_end_in_a_page_or_a_message(real, whole, tmp_path):
    def absurd(name, value):
        return {float: real, int: whole}.get(type(value), value)

    for data in (sample(), eventful()):
        path = saved(altered(data, absurd) | {"texts": data["texts"]}, tmp_path / "absurd.json")
        assert main(["report", path]) == 0
        assert main(["compare", saved(sample(), tmp_path / "sane.json"), path, "--out", str(tmp_path)]) in (0, 1, 2, 3)


@pytest.mark.parametrize("asked", [False, True])
def test_the_users_own_prompts_are_in_a_report_only_when_asked_for(asked, tmp_path):
    prompts, out = tmp_path / "prompts.txt", tmp_path / "out"
    prompts.write_text("The merger with Confidential Ltd closes in May.\n")

    def echo(number, body):
        if "Confidential" in str(body):
            return {"opening": "Confidential<|im_end|>", "extra_total": 1, "fault": None if number % 3 else "cut"}
        return None

    with scripted_endpoint(echo) as endpoint:
        flags = ["--prompts", prompts, "--users", 1, "--requests", 12, *["--prompts-in-report", "yes"] * asked]
        done = inferproof("load", endpoint.url, *flags, "--out", out)
    everything = done.stdout + done.stderr + "".join(path.read_text() for path in out.iterdir())
    assert "usage.adds-up" in [one["id"] for one in read_report(out)["load"]["checks"] if one["verdict"] == "fail"]
    assert ("Confidential" in everything) == asked
    assert ("--prompts-in-report" in done.stdout) != asked


def test_the_short_step_summary_escapes_an_endpoints_words(tmp_path, monkeypatch):
    step = tmp_path / "step.md"
    step.write_text("x" * ((1 << 20) - 1000))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step))
    problem = {"part": "load", "message": "HTTP 500: ![x](http://a.com/x.png) <b>y</b>"}
    write_report(report_of(sample() | {"problems": [problem]}), tmp_path)
    _, inline = structure(step.read_text().lstrip("x"))
    assert "<b>y</b>" in "".join(token.content for token in inline)
    assert {token.type for token in inline} <= {"text", "strong_open", "strong_close"}
