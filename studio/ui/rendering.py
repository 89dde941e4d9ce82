"""This module renders the Jinja templates in `templates/`, and reads the scripts and styles in `assets/`."""

import re
from html import escape, unescape
from typing import Any

import gradio as gr
from jinja2 import Environment, PackageLoader, StrictUndefined

from studio.catalog.cards import all_cards
from studio.core.formatting import format_duration, format_size, format_timestamp
from studio.core.paths import BUNDLED
from studio.core.plan import Plan
from studio.ui.messages import option_label, reword_for_page

ASSETS = BUNDLED / "assets"
WARNING_OR_FAILURE = re.compile(r'(<p class="notice (?:warning|failed)\b[^>]*>)([^<]*)')


def _format_length(seconds: float) -> str:
    """Format a length as a timestamp, and never as 0:00."""
    return format_timestamp(max(round(seconds), 1))


def _format_tenths(seconds: float) -> str:
    """Format a time to a tenth of a second, such as "0:05.2"."""
    minutes, seconds = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f}"


# Escaping is automatic, so a user's text stays text.
_TEMPLATES = Environment(loader=PackageLoader("studio.ui"), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters |= {
    "size": format_size,
    "label": option_label,
    "duration": format_duration,
    "audio_length": _format_length,
    "timestamp": format_timestamp,
    "tenths": _format_tenths,
    "model_name": lambda model: card.name if (card := all_cards().get(model)) else model,
    "plan": lambda take: str(Plan(take.engine, take.device, take.precision)),
}


def render(template: str, **values: Any) -> str:
    """Render a template. Its warnings and failures, which were written for any front end, are reworded for the page."""

    def reword(notice: re.Match[str]) -> str:
        opening_tag, text = notice.groups()
        return opening_tag + escape(reword_for_page(unescape(text)))

    html = _TEMPLATES.get_template(f"{template}.html").render(values).strip()
    return WARNING_OR_FAILURE.sub(reword, html)


def template_macros(template: str) -> Any:
    """Return an object whose attributes are a template's macros."""
    return _TEMPLATES.get_template(f"{template}.html").module


def render_notice(text: str, kind: str) -> str:
    """Render a paragraph whose `kind` is "warning", "failed", "aside" or "empty"."""
    return render("notice", text=text, kind=kind)


def read_asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def static_html(content: str = "", script: str = "", **settings: Any) -> gr.HTML:
    """Add a block of our own HTML, with none of Gradio's styling. `script` names an asset that runs once for it."""
    return gr.HTML(content, js_on_load=read_asset(script) if script else None, apply_default_css=False, **settings)
