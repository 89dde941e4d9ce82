"""The Models tab shows each model, this computer and the cache, chooses how a model runs, and imports its files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from studio.catalog.cards import Card, all_cards, card_named
from studio.core.errors import InputError
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.diagnostics.doctor import collect_report, format_report
from studio.diagnostics.model_status import describe_model
from studio.hardware.machine import this_machine
from studio.hardware.planner import PlanPreference
from studio.jobs.estimates import TimeEstimator
from studio.jobs.models import ModelService
from studio.jobs.queue import Job
from studio.ui.events import NO_PROGRESS
from studio.ui.messages import show_errors, show_info
from studio.ui.rendering import render
from studio.ui.widgets.feed import FeedItem, add_feed
from studio.ui.widgets.model_cards import find_transfer, model_actions

SCROLL_TO_IMPORT_JS = """() => {
    setTimeout(() => document.getElementById('import-feed').scrollIntoView({ block: 'nearest' }))
}"""


class ModelsTab:
    """The tab on which the user downloads, imports and removes models, and chooses the plan that each runs on."""

    def __init__(self, models: ModelService, estimator: TimeEstimator, paths: Paths) -> None:
        self._models = models
        self._estimator = estimator
        self._paths = paths
        self._latest_import: Job[None] | None = None
        self._model_choices = [(card.name, card.id) for card in all_cards().values()]
        add_feed("models", self._list_items, model_actions(models))
        self._add_plan_picker()
        self._add_import_form()

    def _list_items(self, _search: str, _pages: int) -> Iterator[FeedItem]:
        for card in all_cards().values():
            yield card.id, self._render_model(card)
        yield "machine", render("machine", machine=this_machine(), paths=self._paths)
        cache = self._models.cache
        names = {card.id: card.name for card in all_cards().values()}
        yield "cache", render("cache", sizes=cache.sizes(), limit=cache.limit, names=names)
        yield "doctor", render("doctor", report=format_report(collect_report(self._models, self._paths)))

    def _render_model(self, card: Card) -> str:
        return render(
            "model",
            model=describe_model(card, self._models, self._estimator, for_ui=True),
            missing=card.missing_by_folder(self._paths.models),
            job=find_transfer(self._models, card),
            preparation=next((job for job in self._models.preparations.jobs(card.id) if job.active), None),
            loaded=card.id in self._models.pool.loaded_workers(),
            to_fetch=self._models.store.bytes_to_fetch(card),
        )

    def _add_plan_picker(self) -> None:
        with gr.Accordion("Choose how a model runs", open=False) as panel, gr.Row(elem_classes="make"):
            model = gr.Dropdown(self._model_choices, label="For", filterable=False)
            plan = gr.Dropdown([_automatic_plan()], label="Engine, device and precision", filterable=False, scale=3)
            gr.Button("Remember").click(self._save_preference, [model, plan])
        gr.on([panel.expand, model.change], self._offer_plans, model, plan, **NO_PROGRESS)

    @show_errors()
    def _offer_plans(self, model: str) -> dict[str, Any]:
        """List the plans that a model can run on here, and select the saved preference."""
        card = card_named(model)
        choices = [_automatic_plan()]
        for candidate in self._models.plan_choices(card):
            choices.append((f"{candidate.plan} ({candidate.needs_gb:g} GB)", _plan_value(candidate.plan)))
        preference = self._models.planner.read_preference(card)
        selected = _plan_value(preference)
        if selected not in [value for _, value in choices]:  # the command line can save a partial preference
            choices.append((", ".join(preference.explicit_choices().values()), selected))
        return gr.update(choices=choices, value=selected)

    @show_errors()
    def _save_preference(self, model: str, plan_value: str) -> None:
        card = card_named(model)
        planner = self._models.planner
        planner.save_preference(card, PlanPreference(*plan_value.split()))
        message = f"{card.name} will run on {planner.plan(card, PlanPreference())}"
        if self._models.preference.explicit_choices():
            message += " from its next ordinary start; this one was told to use something else"
        show_info(f"{message}.")

    def _add_import_form(self) -> None:
        with gr.Accordion("Already have a model's files? Import a folder", open=False):
            with gr.Row(elem_classes="make"):
                model = gr.Dropdown(self._model_choices, label="Model", filterable=False)
                folder = gr.Textbox(label="Folder on this computer", max_lines=1, scale=3)
                button = gr.Button("Import")
            # The model's own card is screens away from this form, so the outcome is also shown here.
            outcome = add_feed("import", self._list_latest_import, {"stop": self._models.transfers.stop_job})
        outcome.submit(None, js=SCROLL_TO_IMPORT_JS)
        gr.on([button.click, folder.submit], self._import_folder, [model, folder])

    def _list_latest_import(self, _search: str, _pages: int) -> Iterator[FeedItem]:
        """Yield the latest import's card. Its key changes when the job ends, so that the page scrolls to it again."""
        job = self._latest_import
        if job and job in self._models.transfers.jobs():  # it is forgotten once the model is removed
            odd_sized = self._models.store.odd_sized(card_named(job.kind))
            yield f"{job.id} {job.active}", render("model_import", job=job, odd_sized=odd_sized)

    @show_errors()
    def _import_folder(self, model: str, folder: str) -> None:
        folder = folder.strip().strip("\"'")  # "Copy as path" adds quotes
        if not folder:
            raise InputError("Type the path of the folder that holds the model's files.")
        card = card_named(model)
        if not card.with_every_file().missing(self._paths.models):
            raise InputError(f"{card.name} already has all of its files.")
        self._latest_import = self._models.import_folder(card, Path(os.path.expanduser(folder)))


def _plan_value(plan: Plan | PlanPreference) -> str:
    """Return the dropdown's value for a plan."""
    return f"{plan.engine} {plan.device} {plan.precision}"


def _automatic_plan() -> tuple[str, str]:
    return "Automatic", _plan_value(PlanPreference())
