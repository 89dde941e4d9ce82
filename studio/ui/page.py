"""This module builds the web UI: it gives each of the nine tabs the services that it uses, and mounts the page."""

from contextlib import suppress

import gradio as gr
from fastapi import FastAPI

from studio.app.services import Services
from studio.core.errors import StudioError
from studio.library.takes import TakeLibrary
from studio.streaming.recorder import SessionRecorder
from studio.ui.events import NO_PROGRESS, on_upload, set_upload_folder
from studio.ui.gradio_overhead import edited_script_routes, skip_event_statistics, trim_page_work
from studio.ui.rendering import ASSETS, read_asset, render
from studio.ui.router import FormTabs, TabRouter
from studio.ui.saved_forms import FormSaver
from studio.ui.tabs.cloning import CloningTab
from studio.ui.tabs.library import add_library_tab
from studio.ui.tabs.models import ModelsTab
from studio.ui.tabs.music import add_music_tab
from studio.ui.tabs.narration import NarrationTab
from studio.ui.tabs.realtime import RealtimeTab
from studio.ui.tabs.rework import add_rework_tab
from studio.ui.tabs.transcribe import TranscribeTab
from studio.ui.tabs.welcome import WelcomeTab
from studio.ui.widgets.music_panel import MusicServices
from studio.ui.widgets.take_cards import TakeCards

STYLES = (
    "studio.css",
    "player.css",
    "cloning.css",
    "realtime.css",
    "narration.css",
    "export.css",
    "transcript.css",
    "voice_picker.css",
)
SCRIPTS = (
    "window.js",
    "player.js",
    "drop.js",
    "desktop.js",
    "narration.js",
    "focus.js",
    "export.js",
    "voice_picker.js",
    "playout.js",
    "preview.js",
)
MAX_UPLOAD_SIZE = "2gb"

# The theme uses system fonts, so that the page asks the network for nothing.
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


def mount_page(app: FastAPI, services: Services) -> FastAPI:
    """Serve the web UI at the root of the app."""
    set_upload_folder(services.paths)
    services.models.on_files_ready = services.preparer.prepare
    form_saver = FormSaver(services.paths.forms)
    app.include_router(form_saver.routes())
    skip_event_statistics()
    app.include_router(edited_script_routes())
    return gr.mount_gradio_app(
        app,
        build_page(services, form_saver),
        "/",
        theme=THEME,
        css_paths=[ASSETS / name for name in STYLES],
        head="".join(f"<script>{read_asset(name)}</script>" for name in SCRIPTS),
        favicon_path=str(ASSETS / "icon.svg"),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        max_file_size=MAX_UPLOAD_SIZE,
    )


def build_page(services: Services, form_saver: FormSaver) -> gr.Blocks:
    """Lay out the header and the tabs, and connect the tabs to the router and to the saved forms."""
    take_cards = TakeCards(services.takes, services.voices, services.queue, services.models)
    music_services = MusicServices(
        services.resolver,
        services.renderer,
        services.queue,
        services.loras,
        services.models,
        services.takes,
        services.preparer,
        services.paths,
        take_cards,
    )
    with gr.Blocks(title="Tonewright", analytics_enabled=False) as page:
        open_button = _add_header()
        with gr.Tabs(overflow_behavior="wrap", selected=_choose_first_tab(services.takes), elem_id="tabs") as tab_bar:
            with gr.Tab("Welcome", id="welcome"):
                welcome = _add_welcome_tab(services, take_cards)
            with gr.Tab("Text to music", id="music") as tab:
                music = add_music_tab(music_services, services.presets, services.models, [page.load, tab.select])
            with gr.Tab("Repaint / Extend / Audio2audio", id="rework") as tab:
                rework = add_rework_tab(music_services, services.takes, page, tab)
            with gr.Tab("Voice cloning", id="cloning") as tab:
                cloning = _add_cloning_tab(tab, services, take_cards)
            with gr.Tab("Narration", id="narration") as tab:
                narration = _add_narration_tab(tab, services, take_cards)
            with gr.Tab("Realtime", id="speak") as tab:
                realtime = _add_realtime_tab(tab, services, take_cards)
            with gr.Tab("Transcribe", id="transcribe"):
                transcribe = _add_transcribe_tab(services, take_cards)
            with gr.Tab("Library", id="library"):
                library_feed = add_library_tab(services.takes, take_cards)
            with gr.Tab("Models", id="models"):
                ModelsTab(services.models, services.renderer.estimator, services.paths)

        tabs = FormTabs(tab_bar, music, rework, cloning, realtime, narration, transcribe)
        router = TabRouter(tabs, music_services, services.voices)
        sections = (welcome, music, rework, cloning, narration, realtime, transcribe)
        feeds = [feed for section in sections for feed in section.feeds]
        _connect_router(router, [*feeds, library_feed], open_button)
        form_saver.connect(page, [form for section in sections for form in section.saved_forms])

    for event in page.fns.values():
        event.api_visibility = "private"  # Gradio's own API is no part of the studio's
    trim_page_work(page)
    return page


def _add_header() -> gr.UploadButton:
    """Add the title and its buttons, and return the one that opens a file. `desktop.js` handles Quit."""
    with gr.Row(elem_classes="top"):
        gr.HTML(render("header", icon=read_asset("icon.svg")), js_on_load=None)
        open_button = gr.UploadButton("Open or drop a file", size="sm", scale=0, min_width=0, elem_id="open-anything")
        gr.Button("Quit", size="sm", scale=0, min_width=0, elem_id="quit")
    return open_button


def _add_welcome_tab(services: Services, take_cards: TakeCards) -> WelcomeTab:
    return WelcomeTab(
        resolver=services.resolver,
        renderer=services.renderer,
        models=services.models,
        paths=services.paths,
        take_cards=take_cards,
    )


def _add_cloning_tab(tab: gr.Tab, services: Services, take_cards: TakeCards) -> CloningTab:
    return CloningTab(
        tab,
        voices=services.voices,
        catalog=services.voice_catalog,
        voice_builder=services.voice_builder,
        resolver=services.resolver,
        renderer=services.renderer,
        queue=services.queue,
        models=services.models,
        preparer=services.preparer,
        paths=services.paths,
        take_cards=take_cards,
    )


def _add_narration_tab(tab: gr.Tab, services: Services, take_cards: TakeCards) -> NarrationTab:
    return NarrationTab(
        tab,
        narration=services.narration_service,
        takes=services.takes,
        voices=services.voices,
        catalog=services.voice_catalog,
        queue=services.queue,
        models=services.models,
        preparer=services.preparer,
        paths=services.paths,
        take_cards=take_cards,
    )


def _add_realtime_tab(tab: gr.Tab, services: Services, take_cards: TakeCards) -> RealtimeTab:
    return RealtimeTab(
        tab,
        streams=services.streams,
        recorder=SessionRecorder.for_page(services.takes),
        catalog=services.voice_catalog,
        defaults=services.resolver.defaults,
        models=services.models,
        take_cards=take_cards,
    )


def _add_transcribe_tab(services: Services, take_cards: TakeCards) -> TranscribeTab:
    return TranscribeTab(
        resolver=services.resolver,
        transcription=services.transcription,
        transcripts=services.transcripts,
        takes=services.takes,
        narrations=services.narrations,
        queue=services.queue,
        models=services.models,
        uploads=services.paths.uploads,
        take_cards=take_cards,
    )


def _connect_router(router: TabRouter, feeds: list[gr.HTML], open_button: gr.UploadButton) -> None:
    pressed = [feed.select for feed in feeds]
    routed = gr.on(pressed, router.on_card_button, router.inputs, router.outputs, **NO_PROGRESS)
    routed.success(None, js="() => followToTab()")
    on_upload(open_button, router.open_file, router.outputs, router.inputs)


def _choose_first_tab(takes: TakeLibrary) -> str:
    with suppress(StudioError):  # the tabs will say what is wrong with the library
        if takes.list_newest(1):
            return "music"
    return "welcome"
