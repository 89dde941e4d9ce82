"""Choosing how a model runs."""

from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import all_cards, card_named
from studio.hardware.machine import this_machine
from studio.hardware.planner import PlanPreference
from studio.hardware.ranking import rank_plans
from studio.ui.notices import inform, refusals
from studio.ui.wiring import QUIETLY

AUTOMATIC = ("Automatic", "auto auto auto")


def plan_picker(services: Services) -> None:
    @refusals()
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

    @refusals()
    def prefer(model: str, plan: str) -> None:
        services.models.planner.save_preference(card := card_named(model), PlanPreference(*plan.split()))
        overruled = (
            " from its next ordinary start; this one was told to use something else"
            if services.models.preference.explicit_choices()
            else ""
        )
        inform(f"{card.name} will run on {services.models.planner.plan(card, PlanPreference())}{overruled}.")

    with gr.Accordion("Choose how a model runs", open=False) as panel, gr.Row(elem_classes="make"):
        models = [(card.name, card.id) for card in all_cards().values()]
        model = gr.Dropdown(models, label="For", filterable=False)
        plan = gr.Dropdown([AUTOMATIC], label="Engine, device and precision", filterable=False, scale=3)
        gr.Button("Remember").click(prefer, [model, plan])
    gr.on([panel.expand, model.change], offered, model, plan, **QUIETLY)
