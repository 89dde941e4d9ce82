"""This module describes a model as it stands on this computer: its files, its plan and its speed."""

import os
from dataclasses import dataclass
from pathlib import Path

from studio.catalog.cards import Card, ModelFile
from studio.core.errors import StudioError
from studio.core.formatting import format_duration
from studio.core.plan import Plan
from studio.jobs.estimates import TimeEstimator
from studio.jobs.models import ModelService
from studio.library.presets import shipped_presets


@dataclass(frozen=True)
class ModelOverview:
    """The facts about a model that the Models tab and `tonewright models` show. The fields are the JSON keys."""

    id: str
    name: str
    summary: str
    licence: str
    credit: str
    languages: list[str]
    size: int
    folder: str
    missing: list[str]  # paths relative to `folder`
    set_aside: list[str]  # the same, for downloads that did not match their checksum
    plan: Plan | None  # None if it cannot run as the user asked
    reason: str
    memory_gb: float
    speed: str


def describe_model(
    card: Card, models: ModelService, estimator: TimeEstimator, *, for_ui: bool = False
) -> ModelOverview:
    """Return a model's overview. `for_ui` words a refusal for the web UI rather than the command line."""
    root = models.store.root

    def relative_path(file: ModelFile) -> str:
        return Path(os.path.relpath(card.path(root, file), card.folder(root))).as_posix()

    try:
        plan = models.plan(card)
        reason, memory_gb, speed = plan.reason, card.needs_gb(plan), _describe_speed(estimator, card, plan)
    except StudioError as refusal:
        plan, memory_gb, speed = None, min(card.memory_gb.values()), ""
        reason = refusal.ui_message if for_ui else str(refusal)
    return ModelOverview(
        id=card.id,
        name=card.name,
        summary=card.summary,
        licence=card.licence,
        credit=card.credit,
        languages=list(card.languages),
        size=card.size,
        folder=str(card.folder(root)),
        missing=[relative_path(file) for file in card.missing(root)],
        set_aside=[relative_path(file) for file in card.set_aside(root)],
        plan=plan,
        reason=reason,
        memory_gb=memory_gb,
        speed=speed,
    )


def _describe_speed(estimator: TimeEstimator, card: Card, plan: Plan) -> str:
    """Priced on a preset of its first task, in a cloned voice if it clones."""
    if not card.tasks:
        return ""
    declared, presets = card.options(card.tasks[0]), shipped_presets(card.tasks[0]).values()
    given = dict(next(preset for preset in presets if card.accepts(preset.task, preset.options)).options)
    options = declared.parse(given | ({"voice": "any"} if "voice" in declared.model_fields else {}))
    seconds = estimator.estimate(card, plan, options.workload())
    minute_s = 60 * sum(seconds.values()) / options.expected_s()
    source = "timed here" if estimator.is_measured(card, plan) else "a guess until the first take"
    return f"About {format_duration(minute_s)} for a minute of sound at the default settings ({source})"
