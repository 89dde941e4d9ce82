"""Models."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import all_cards, card_named
from studio.core.errors import InputError
from studio.diagnostics.doctor import collect_report, format_report
from studio.diagnostics.model_status import describe_model
from studio.hardware.machine import this_machine
from studio.hardware.planner import PlanPreference
from studio.hardware.ranking import rank_plans
from studio.jobs.queue import Job
from studio.ui.events import NO_PROGRESS
from studio.ui.messages import show_errors, show_info
from studio.ui.rendering import render
from studio.ui.widgets.feed import Item, feed
from studio.ui.widgets.model_card import model_actions, transfer_of

SHOW_OUTCOME = "() => { setTimeout(() => document.getElementById('import-feed').scrollIntoView({ block: 'nearest' })) }"


def models_tab(services: Services) -> None:
    def items(_search: str, _pages: int) -> Iterator[Item]:
        for card in all_cards().values():
            state = {
                "loaded": card.id in services.models.pool.loaded_workers(),
                "to_fetch": services.models.store.bytes_to_fetch(card),
            }
            model, missing = (
                describe_model(card, services.models, services.renderer.estimator, for_ui=True),
                card.missing_by_folder(services.paths.models),
            )
            yield card.id, render("model", model=model, missing=missing, job=transfer_of(services, card), **state)
        yield "machine", render("machine", machine=this_machine(), paths=services.paths)
        names = {card.id: card.name for card in all_cards().values()}
        yield (
            "cache",
            render("cache", sizes=services.models.cache.sizes(), limit=services.models.cache.limit, names=names),
        )
        yield "doctor", render("doctor", report=format_report(collect_report(services.models, services.paths)))

    imports: deque[Job[None]] = deque(maxlen=1)

    def latest_import(_search: str, _pages: int) -> Iterator[Item]:
        """The model's own card is screens away from the form, so the outcome is also shown beside it."""
        for job in tuple(imports):
            if job in services.models.transfers.jobs():  # it is forgotten once the model is removed
                odd_sized = services.models.store.odd_sized(card_named(job.kind))
                yield f"{job.id} {job.active}", render("model_import", job=job, odd_sized=odd_sized)

    @show_errors()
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


AUTOMATIC = ("Automatic", "auto auto auto")


def plan_picker(services: Services) -> None:
    @show_errors()
    def offered(model: str) -> dict[str, Any]:
        card = card_named(model)
        plans = [(one.plan, one.needs_gb) for one in rank_plans(this_machine(), card)]
        plans = [(plan, gb) for plan, gb in plans if (plan.engine, plan.device) != ("mlx", "cpu")]
        choices = [(f"{plan} ({gb:g} GB)", f"{plan.engine} {plan.device} {plan.precision}") for plan, gb in plans]
        preference = services.models.planner.read_preference(card)
        if (value := f"{preference.engine} {preference.device} {preference.precision}") not in dict(
            [AUTOMATIC, *choices]
        ).values():
            choices.append((", ".join(preference.explicit_choices().values()), value))
        return gr.update(choices=[AUTOMATIC, *choices], value=value)

    @show_errors()
    def prefer(model: str, plan: str) -> None:
        services.models.planner.save_preference(card := card_named(model), PlanPreference(*plan.split()))
        overruled = (
            " from its next ordinary start; this one was told to use something else"
            if services.models.preference.explicit_choices()
            else ""
        )
        show_info(f"{card.name} will run on {services.models.planner.plan(card, PlanPreference())}{overruled}.")

    with gr.Accordion("Choose how a model runs", open=False) as panel, gr.Row(elem_classes="make"):
        models = [(card.name, card.id) for card in all_cards().values()]
        model = gr.Dropdown(models, label="For", filterable=False)
        plan = gr.Dropdown([AUTOMATIC], label="Engine, device and precision", filterable=False, scale=3)
        gr.Button("Remember").click(prefer, [model, plan])
    gr.on([panel.expand, model.change], offered, model, plan, **NO_PROGRESS)
