"""Text stays text. Every value that a template prints passes through `html_text` or `markdown_text`."""

import html
import re

from markupsafe import Markup, escape

from inferproof_base.printable import printable

_CODE = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
_LINK = re.compile(r"(https?://[A-Za-z0-9.-]+(?:/[\w./#%?=&~+-]*[\w/])?)", re.ASCII)
# Also what GitHub turns into links, mentions, emoji and formulas.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>&|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=[/a-z+-])|(?<=www)\.|^[-+=](?![-a-z]*[a-z])", re.I
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def html_text(value: object) -> Markup:
    return value if isinstance(value, Markup) else escape(printable(str(value)))


def html_block(text: str) -> Markup:
    """For the content of a <pre> or <textarea>, never for an attribute: quotes, of which JSON is full, stay."""
    return Markup(html.escape(printable(text), quote=False))


def html_prose(text: str) -> Markup:
    """Backticks mark code."""
    parts = enumerate(map(html_text, _CODE.split(text)))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in parts)


def html_source(text: str) -> Markup:
    """The only links that leave the page: http or https, and shown in full."""
    link = Markup('<a href="{0}" rel="noreferrer">{0}</a>')
    return Markup().join(link.format(part) if n % 2 else html_text(part) for n, part in enumerate(_LINK.split(text)))


def markdown_text(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", _one_line(str(value)))
    return Markup(_LIST_NUMBER.sub(r"\1\\\2", escaped))


def markdown_code(text: str) -> Markup:
    """Not for a table's cell."""
    line = _one_line(text) or " "
    ticks = "`" * (_longest_backticks(line) + 1)
    return Markup(f"{ticks}{line}{ticks}" if ticks == "`" else f"{ticks} {line} {ticks}")


def markdown_block(text: str, language: str = "text") -> Markup:
    fence = "`" * max(_longest_backticks(text) + 1, 3)
    return Markup(f"{fence}{language}\n{printable(text).rstrip()}\n{fence}")


def markdown_prose(text: str) -> Markup:
    parts = enumerate(_CODE.split(text))
    return Markup().join(markdown_code(part) if n % 2 else markdown_text(part) for n, part in parts)


def markdown_source(text: str) -> Markup:
    return Markup("".join(f"<{part}>" if n % 2 else markdown_text(part) for n, part in enumerate(_LINK.split(text))))


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
