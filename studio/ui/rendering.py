"""The page's theme and templates."""

import re
from html import escape, unescape
from typing import Any

import gradio as gr
from jinja2 import Environment, PackageLoader, StrictUndefined

from studio.core.formatting import format_duration, format_size, format_timestamp
from studio.core.paths import BUNDLED
from studio.core.plan import Plan
from studio.ui.messages import option_label, reword_for_page

ASSETS = BUNDLED / "assets"
MESSAGE = re.compile(r'(<p class="notice (?:warning|failed)\b[^>]*>)([^<]*)')

# System fonts: the page asks the network for nothing.
THEME = gr.themes.Base(
    primary_hue="orange",
    neutral_hue="stone",
    radius_size="lg",
    font=[gr.themes.Font(name) for name in ("system-ui", "Segoe UI", "sans-serif")],
    font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "Consolas", "monospace")],
).set(
    body_background_fill="*neutral_50",
    body_text_color_subdued="*neutral_500",
    body_text_color_subdued_dark="*neutral_400",
    block_background_fill_dark="*neutral_900",
    block_title_text_weight="600",
    block_title_text_color="*neutral_800",
    block_title_text_color_dark="*neutral_100",
    input_background_fill="*neutral_100",
    input_background_fill_dark="*neutral_800",
    input_placeholder_color="*neutral_500",
    input_placeholder_color_dark="*neutral_400",
    checkbox_border_color="*neutral_400",
    checkbox_border_color_dark="*neutral_500",
    color_accent="*primary_700",
    slider_color="*primary_700",
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_hover="*primary_800",
    button_primary_background_fill_dark="*primary_700",
    button_primary_background_fill_hover_dark="*primary_600",
)

# Escaping is automatic, so a user's text stays text.
_TEMPLATES = Environment(loader=PackageLoader("studio.ui"), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters |= {
    "size": format_size,
    "label": option_label,
    "wait": format_duration,
    "clock": lambda seconds: format_timestamp(max(round(seconds), 1)),
    "place": format_timestamp,
    "moment": lambda seconds: "{:.0f}:{:04.1f}".format(*divmod(round(seconds, 1), 60)),
    "plan": lambda take: str(Plan(take.engine, take.device, take.precision)),
}


def render(template: str, **values: Any) -> str:
    """Render a template. Its warnings and failures, which were written for any front end, are reworded for the page."""
    rendered = _TEMPLATES.get_template(f"{template}.html").render(values).strip()
    return MESSAGE.sub(lambda found: f"{found[1]}{escape(reword_for_page(unescape(found[2])))}", rendered)


def static_html(content: str, script: str = "", elem_id: str | None = None) -> gr.HTML:
    """Our own HTML, with none of Gradio's styling. `script` is an asset that runs once for it."""
    code = (ASSETS / script).read_text(encoding="utf-8") if script else None
    return gr.HTML(content, js_on_load=code, apply_default_css=False, elem_id=elem_id)
