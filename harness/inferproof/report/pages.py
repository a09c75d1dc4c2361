"""HTML and Markdown, from the templates."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from inferproof.report import client_tables, escaping, fault_tables, load_tables, stage_tables, wording
from inferproof.report.audit_tables import host_table
from inferproof.report.charts import load_charts
from inferproof.report.digest import Digest
from inferproof.report.findings import BrokenRule, anchor
from inferproof.report.index import facets, filters
from inferproof.report.origins import origin_table
from inferproof.report.transcript import transcripts

_FORMATS: dict[str, dict[str, Any]] = {
    "html": {
        "text": escaping.html_text,
        "prose": escaping.html_prose,
        "source": escaping.html_source,
        "block": escaping.html_block,
    },
    "md": {
        "text": escaping.markdown_text,
        "prose": escaping.markdown_prose,
        "source": escaping.markdown_source,
        "code": escaping.markdown_code,
        "block": escaping.markdown_block,
    },
}
_FUNCTIONS = (
    *(wording.ms, wording.percent, wording.counted, wording.clipped, wording.some, anchor, transcripts, load_charts),
    *(host_table, origin_table, facets, filters),
    *(client_tables.client_table, client_tables.client_tiles),
    *(load_tables.load_tables, load_tables.cost_tables),
    *(fault_tables.fault_matrix, fault_tables.fault_table, fault_tables.fault_facts),
    *(stage_tables.bars, stage_tables.waterfall_table, stage_tables.latency_remarks, stage_tables.latency_tables),
)


@cache
def _environment(suffix: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("inferproof.report"),
        autoescape=True,
        finalize=_FORMATS[suffix]["text"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= _FORMATS[suffix]
    environment.globals |= {function.__name__: function for function in _FUNCTIONS}
    script = (Path(__file__).parent / "templates" / "page.js").read_text()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()  # no other script may run
    environment.globals |= {"script": Markup(script), "script_hash": digest}
    return environment


def render(template: str, **context: object) -> str:
    """The template's suffix chooses the escaping."""
    return _environment(template.rpartition(".")[2]).get_template(template).render(context)


def report_html(digest: Digest) -> str:
    return render("report.html", digest=digest, report=digest.report, bug_report=bug_report)


def report_markdown(digest: Digest, *, brief: bool = False) -> str:
    """The brief form leaves out the raw bytes and the longer tables."""
    return render("report.md", digest=digest, report=digest.report, brief=brief)


def bug_report(digest: Digest, broken: BrokenRule) -> str:
    """One finding as Markdown. The copy button adds its raw bytes from the page, which so holds them once."""
    return render("finding.md", digest=digest, report=digest.report, broken=broken, brief=False, alone=True)
