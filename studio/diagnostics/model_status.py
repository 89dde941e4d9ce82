"""This module describes a model as it stands on this computer: its files, its plan and its speed."""

import os
from dataclasses import dataclass
from pathlib import Path

from studio.catalog.cards import Card, ModelFile
from studio.core.errors import StudioError
from studio.core.formatting import format_duration
from studio.core.options import Role
from studio.core.plan import Plan
from studio.core.tasks import ResultKind, SourceUse, Task
from studio.jobs.estimates import TimeEstimator
from studio.jobs.models import ModelService
from studio.library.presets import shipped_presets

TYPICAL_TEXT = "Welcome to Tonewright. Everything you hear is made on this computer, and none of it leaves."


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
        reason = plan.reason
        memory_gb = card.needs_gb(plan)
        speed = _describe_speed(estimator, card, plan)
    except StudioError as refusal:
        plan = None
        memory_gb = min(card.memory_gb.values())
        speed = ""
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


def typical_task(card: Card) -> Task | None:
    """Return the task that a model's speed is measured on: its first that makes audio and needs no source."""
    for task in card.task_records():
        if task.result is not ResultKind.TEXT and task.source is not SourceUse.AUDIO:
            return task
    return None


def _describe_speed(estimator: TimeEstimator, card: Card, plan: Plan) -> str:
    """Estimate the model's speed on its first preset, or on its defaults, in a cloned voice if it clones."""
    if not (task := typical_task(card)):
        return ""
    presets = list(shipped_presets(task.name, card).values())
    declared = card.options(task.name)
    given = presets[0].options if presets else dict.fromkeys(declared.names_of(Role.TEXT), TYPICAL_TEXT)
    options = declared.example(given)
    minute_s = 60 * sum(estimator.estimate(card, plan, options.workload()).values()) / options.expected_s()
    basis = "timed here" if estimator.is_measured(card, plan) else "a guess until the first take"
    return f"About {format_duration(minute_s)} for a minute of sound at the default settings ({basis})"
