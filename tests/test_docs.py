"""The manual is true: its commands run, its examples pass, its links lead somewhere, and its rule list is current."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from inferproof.cli import parse
from inferproof_base.files import cache_dir
from inferproof_planted import start_planted
from scripts import rule_list
from tests.support.commands import inferproof, write_profile

ROOT = Path(__file__).parents[1]
CACHE_HOME = cache_dir().parent  # pytester moves HOME, and Toxiproxy would be built again
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "reports/README.md"]
LOCAL_TARGET = re.compile(r"http://(127\.0\.0\.1|localhost):8000(/v1)?|vllm|ollama|reference(\.toml)?|TARGET")
ON_REPORTS = ("report", "replay", "compare", "baseline")
# What keeps each command short. The commands' own tests run them at length.
BRIEFLY = {
    "check": ["--only", "usage.present"],
    "run": ["--parts", "check", "--only", "usage.present"],
    "load": ["--duration", "1"],
    "stages": ["--duration", "10"],
    "init": [],
}


def blocks(language, pages=PAGES):
    return [
        block for page in pages for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
    ]


def commands(program, language="sh"):
    lines = [line for block in blocks(language) for line in block.replace("\\\n", " ").splitlines()]
    typed = [line.removeprefix(program) for line in lines if line.startswith(f"{program} ")]
    return [shlex.split(line, comments=True) for line in typed]


def runs_here(words):
    waits_or_needs_more = {"--ui", "--prompts", "capacity", "capacity-users"} & set(words)
    return words[0] in BRIEFLY and len(words) > 1 and LOCAL_TARGET.fullmatch(words[1]) and not waits_or_needs_more


@pytest.mark.parametrize(
    "words",
    [*commands("inferproof"), *commands("$ inferproof", "console"), *(["run", *w] for w in commands("scripts/run"))],
    ids=" ".join,
)
def test_every_command_is_valid(words):
    assert parse(words).command == words[0]


@pytest.mark.parametrize("words", list(filter(runs_here, commands("inferproof"))), ids=" ".join)
def test_commands_on_a_local_target_run(words, pipeline, tmp_path):
    command, _, *options = words
    # An objective is set far out of this machine's way, so that the status does not depend on its pace.
    options = [re.sub(r"_ms=\d+", "_ms=60000", option) for option in options]
    done = inferproof(command, pipeline.base_url, *options, *BRIEFLY[command], env=pipeline.env, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


def test_commands_on_reports_run(pipeline, tmp_path):
    defects = ["stop-ignored", "total-omits-prompt"]
    with start_planted(pipeline.profile, pipeline.env, defects=defects) as proxy:
        profile = write_profile(tmp_path, proxy.profile)
        checked = inferproof("check", profile, "--only", "stop.excluded,usage.adds-up", env=pipeline.env, cwd=tmp_path)
        assert checked.returncode == 1
        shutil.copy(profile, tmp_path / "mine.toml")
        (tmp_path / "request.json").write_text('{"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 8}')
        for words in (words for words in commands("inferproof") if words[0] in ON_REPORTS):
            for name in (word for word in words if word.endswith(".json") and not (tmp_path / word).exists()):
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(tmp_path / "reports/latest/report.json", tmp_path / name)
            local = [pipeline.base_url if word == "reference" else word.removeprefix("/") for word in words]
            done = inferproof(*local, env=pipeline.env, cwd=tmp_path)
            still_broken = words[0] == "replay" and "--target" not in words
            assert done.returncode == (1 if still_broken else 0) and done.stdout, (words, done.stdout, done.stderr)


def test_the_example_tests_pass(pytester, pipeline, monkeypatch):
    pytester.makepyfile("\n\n".join(blocks("python", [ROOT / "docs/pytest.md", ROOT / "docs/chaos.md"])))
    monkeypatch.setenv("INFERPROOF_API_KEY", pipeline.api_key)
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE_HOME))
    result = pytester.runpytest_subprocess(f"--inferproof-target={pipeline.base_url}", "-m", "not inferproof")
    result.assert_outcomes(passed=3)


def test_the_rule_list_is_current():
    assert rule_list.PAGE.read_text() == rule_list.page(), "Run: python -m scripts.rule_list"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor
