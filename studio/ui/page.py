"""The page: a app-header and eight tabs."""

from contextlib import suppress

import gradio as gr
from fastapi import FastAPI

from studio.app.services import Services
from studio.core.errors import StudioError
from studio.ui.events import NO_PROGRESS, on_upload, receive_uploads_in
from studio.ui.rendering import ASSETS, THEME, render
from studio.ui.router import Router
from studio.ui.saved_forms import SavedForms
from studio.ui.tabs.cloning import CloningTab
from studio.ui.tabs.library import library_tab
from studio.ui.tabs.models import models_tab
from studio.ui.tabs.music import MusicTab
from studio.ui.tabs.narration import NarrationTab
from studio.ui.tabs.realtime import RealtimeTab
from studio.ui.tabs.rework import ReworkTab
from studio.ui.tabs.welcome import welcome_tab

STYLES = ("studio.css", "player.css", "cloning.css", "realtime.css", "narration.css")
SCRIPTS = ("window.js", "player.js", "drop.js", "desktop.js", "narration.js", "focus.js")
MAX_UPLOAD = "2gb"
VISITS_REMEMBERED = 32  # Gradio keeps a copy of every control for each of the last 10,000 loads of the page


def mount_page(app: FastAPI, services: Services) -> FastAPI:
    receive_uploads_in(services.paths.home / "uploads-in-progress")
    forms = SavedForms(services.paths.forms)
    app.include_router(forms.routes())
    return gr.mount_gradio_app(
        app,
        build_page(services, forms),
        "/",
        theme=THEME,
        css_paths=[ASSETS / name for name in STYLES],
        head="".join(f"<script>{(ASSETS / name).read_text(encoding='utf-8')}</script>" for name in SCRIPTS),
        favicon_path=str(ASSETS / "icon.svg"),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        max_file_size=MAX_UPLOAD,
    )


def build_page(services: Services, forms: SavedForms) -> gr.Blocks:
    with gr.Blocks(title="Tonewright", analytics_enabled=False) as page:
        with gr.Row(elem_classes="top"):
            gr.HTML(render("header", icon=(ASSETS / "icon.svg").read_text(encoding="utf-8")), js_on_load=None)
            opener = gr.UploadButton("Open or drop a file", size="sm", scale=0, min_width=0, elem_id="open-anything")
            gr.Button("Quit", size="sm", scale=0, min_width=0, elem_id="quit")
        with gr.Tabs(overflow_behavior="wrap", selected=_first_tab(services), elem_id="tabs") as tabs:
            with gr.Tab("Welcome", id="welcome"):
                welcome, sample = welcome_tab(services)
            with gr.Tab("Text to music", id="music") as tab:
                music = MusicTab(services, page, tab)
            with gr.Tab("Repaint / Extend / Audio2audio", id="rework") as tab:
                rework = ReworkTab(services, page, tab)
            with gr.Tab("Voice cloning", id="cloning") as tab:
                cloning = CloningTab(services, tab)
            with gr.Tab("Narration", id="narration") as tab:
                narration = NarrationTab(services, tab)
            with gr.Tab("Realtime", id="speak") as tab:
                speech = RealtimeTab(services, tab)
            with gr.Tab("Library", id="library"):
                library = library_tab(services)
            with gr.Tab("Models", id="models"):
                models_tab(services)
        router = Router(services, tabs, music, rework, cloning, speech, narration)
        feeds = (welcome, music.feed, rework.feed, cloning.feed, cloning.voices, speech.feed, library)
        carried = gr.on(
            [feed.select for feed in feeds],
            router.pressed,
            router.inputs,
            router.outputs,
            show_progress_on=opener,
            **NO_PROGRESS,
        )
        carried.success(None, js="() => followToTab()")
        on_upload(opener, router.opened, router.outputs, router.inputs)
        saved = [form for tab in (music, rework, cloning, narration, speech) for form in tab.saved]
        forms.connect(page, [sample, *saved])
    for event in page.fns.values():
        event.api_visibility = "private"  # Gradio's own API is no part of the studio's
    page.state_session_capacity = VISITS_REMEMBERED
    return page


def _first_tab(services: Services) -> str:
    with suppress(StudioError):  # the tabs will say what is wrong with the library
        if services.takes.newest(1):
            return "music"
    return "welcome"
