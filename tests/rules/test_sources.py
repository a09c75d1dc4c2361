"""A source's link goes to the place."""

import importlib.metadata
import re

from inferproof.rules.catalogue import all_rules

SOURCES = {rule.source for rule in all_rules().values()}


def test_no_link_goes_to_the_root_of_a_repository():
    assert [source for source in SOURCES if re.search(r"github\.com/[\w.-]+/[\w.-]+/?$", source)] == []


def test_a_link_to_the_specification_has_its_line():
    """Add a new part to rules/spec_lines.py."""
    assert [source for source in SOURCES if source.endswith("openapi.yaml")] == []


def test_links_to_the_official_clients_are_to_the_installed_releases():
    cited = {found for source in SOURCES for found in re.findall(r"/(openai|anthropic)[\w-]*/blob/v([\d.]+)/", source)}
    assert cited == {(name, importlib.metadata.version(name)) for name in ("openai", "anthropic")}
