"""HTML that the pages and the report share. It is made by Jinja macros, which escape every value."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from dashboard.views.urls import url
from scoring.core import text
from scoring.core.cases import UnapprovedCall
from scoring.core.identity import given_id
from scoring.wording import blame, figures, reliability, sentences, steps

BLOCK_STYLES = ("blocks.css", "timeline.css", "blame.css", "leaderboard.css")
STATIC = Path(__file__).parent.parent / "static"


def block(name: str, /, *arguments: Any, **keywords: Any) -> Markup:
    """Call a macro, named as `file.macro`."""
    file, macro = name.split(".")
    return Markup(getattr(_templates.get_template(f"{file}.html").module, macro)(*arguments, **keywords))


def compile_templates() -> None:
    """Compile every template now, so that no visitor waits for it."""
    for name in _templates.list_templates():
        _templates.get_template(name)


def static_text(*names: str) -> Markup:
    """Read files of styles or scripts, to be put in a page as they are."""
    return Markup("\n".join((STATIC / name).read_text(encoding="utf-8") for name in names))


def _with_code(sentence: str) -> Markup:
    parts = text.split_at_code(sentence)
    return Markup().join(Markup("<code>{}</code>").format(part) if is_code else part for part, is_code in parts)


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    BLOCK_STYLES=BLOCK_STYLES,
    blame=blame,
    figures=figures,
    reliable=reliability,
    sentences=sentences,
    words=steps,
    counted=text.counted,
    url=url,
    static_text=static_text,
)
_templates.tests.update(unapproved=lambda call: isinstance(call, UnapprovedCall))
_templates.filters.update(
    code=_with_code,
    given_id=given_id,
    json=steps.as_json,
    shorten=text.shorten,
    short_name=figures.short_name,
    number="{:,}".format,
)
