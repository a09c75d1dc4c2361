import pytest
from rich.console import Console

from inferproof.report.screen import show_table
from inferproof.report.table import Table

NAMES = ["reference", "vllm", "vllm-router", "llama-cpp", "litellm", "ollama"]


@pytest.mark.parametrize(("width", "tables"), [(40, 3), (80, 2), (120, 1)])
def test_a_wide_table_is_split_and_its_words_are_not(width, tables, capsys):
    show_table(Console(width=width), Table("Harm", ["", *NAMES], [["Nonstandard", *["12 warnings found"] * 6]]))
    words = capsys.readouterr().out.split()
    assert set(NAMES) < set(words)
    assert (words.count("Nonstandard"), words.count("warnings")) == (tables, 6)
