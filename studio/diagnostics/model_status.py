"""What a user wants to know about a model on this computer."""

import os
from dataclasses import dataclass
from pathlib import Path

from studio.app.services import Services
from studio.catalog.cards import Card, ModelFile
from studio.core.errors import StudioError
from studio.core.formatting import format_duration
from studio.core.plan import Plan
from studio.hardware.machine import this_machine
from studio.library.presets import shipped_presets


@dataclass(frozen=True)
class ModelOverview:
    id: str
    name: str
    summary: str
    licence: str
    credit: str
    languages: list[str]
    size: int
    folder: str
    missing: list[str]  # paths from `folder`
    set_aside: list[str]  # likewise, of downloads that did not match their checksum
    plan: Plan | None  # none if it cannot run as the user asked
    reason: str
    memory_gb: float
    speed: str


def overview(services: Services, card: Card, *, in_page: bool = False) -> ModelOverview:
    root = services.paths.models

    def from_folder(file: ModelFile) -> str:
        return Path(os.path.relpath(card.path(root, file), card.folder(root))).as_posix()

    try:
        plan = services.models.plan(card)
        reason, memory_gb, speed = plan.reason, card.needs_gb(plan), _speed(services, card, plan)
    except StudioError as refusal:
        plan, memory_gb, speed = None, min(card.memory_gb.values()), ""
        reason = refusal.ui_message if in_page else str(refusal)
    return ModelOverview(
        id=card.id,
        name=card.name,
        summary=card.summary,
        licence=card.licence,
        credit=card.credit,
        languages=list(card.languages),
        size=card.size,
        folder=str(card.folder(root)),
        missing=[from_folder(file) for file in card.missing(root)],
        set_aside=[from_folder(file) for file in card.set_aside(root)],
        plan=plan,
        reason=reason,
        memory_gb=memory_gb,
        speed=speed,
    )


def _speed(services: Services, card: Card, plan: Plan) -> str:
    """Priced on a preset of its first task, in a cloned voice if it clones."""
    if not card.tasks:
        return ""
    declared, presets = card.options(card.tasks[0]), shipped_presets(card.tasks[0]).values()
    given = dict(next(preset for preset in presets if card.accepts(preset.task, preset.options)).options)
    options = declared.parse(given | ({"voice": "any"} if "voice" in declared.model_fields else {}))
    seconds = services.renderer.estimator.phase_seconds(this_machine(), card, plan, options.workload())
    minute_s = 60 * sum(seconds.values()) / options.expected_s()
    source = "timed here" if services.renderer.estimator.is_measured(card, plan) else "a guess until the first take"
    return f"About {format_duration(minute_s)} for a minute of sound at the default settings ({source})"
