"""The Models tab: this computer, each model, and the cache."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import all_cards, card_named
from studio.core.errors import InputError
from studio.diagnostics.doctor import collect_report, format_report
from studio.diagnostics.model_status import overview
from studio.hardware.machine import this_machine
from studio.jobs.queue import Job
from studio.ui.look import html
from studio.ui.notices import refusals
from studio.ui.widgets.feed import Item, feed
from studio.ui.widgets.model_card import model_actions, transfer_of
from studio.ui.widgets.plan_picker import plan_picker

SHOW_OUTCOME = "() => { setTimeout(() => document.getElementById('import-feed').scrollIntoView({ block: 'nearest' })) }"


def models_tab(services: Services) -> None:
    def items(_search: str, _pages: int) -> Iterator[Item]:
        for card in all_cards().values():
            state = {
                "loaded": card.id in services.models.pool.loaded_workers(),
                "to_fetch": services.models.store.bytes_to_fetch(card),
            }
            model, missing = overview(services, card, in_page=True), card.missing_by_folder(services.paths.models)
            yield card.id, html("model", model=model, missing=missing, job=transfer_of(services, card), **state)
        yield "machine", html("machine", machine=this_machine(), paths=services.paths)
        names = {card.id: card.name for card in all_cards().values()}
        yield (
            "cache",
            html("cache", sizes=services.models.cache.sizes(), limit=services.models.cache.limit, names=names),
        )
        yield "doctor", html("doctor", report=format_report(collect_report(services)))

    imports: deque[Job[None]] = deque(maxlen=1)

    def latest_import(_search: str, _pages: int) -> Iterator[Item]:
        """The model's own card is screens away from the form, so the outcome is also shown beside it."""
        for job in tuple(imports):
            if job in services.models.transfers.jobs():  # it is forgotten once the model is removed
                odd_sized = services.models.store.odd_sized(card_named(job.kind))
                yield f"{job.id} {job.active}", html("model_import", job=job, odd_sized=odd_sized)

    @refusals()
    def import_folder(model: str, folder: str) -> None:
        if not (typed := folder.strip().strip("\"'")):  # "Copy as path" adds quotes
            raise InputError("Type the path of the folder that holds the model's files.")
        if not (card := card_named(model)).with_every_file().missing(services.paths.models):
            raise InputError(f"{card.name} already has all of its files.")
        imports.append(services.models.import_folder(card, Path(os.path.expanduser(typed))))

    feed("models", items, model_actions(services))
    plan_picker(services)
    with gr.Accordion("Already have a model's files? Import a folder", open=False):
        with gr.Row(elem_classes="make"):
            choices = [(card.name, card.id) for card in all_cards().values()]
            model = gr.Dropdown(choices, label="Model", filterable=False)
            folder = gr.Textbox(label="Folder on this computer", max_lines=1, scale=3)
            button = gr.Button("Import")
        outcome = feed("import", latest_import, {"stop": services.models.transfers.stop_job})
    outcome.submit(None, js=SHOW_OUTCOME)  # which a feed triggers when it gains a card, and the key changes at the end
    gr.on([button.click, folder.submit], import_folder, [model, folder])
