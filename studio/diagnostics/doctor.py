"""This module writes the doctor's report on this computer and each model's plans, to paste into a bug report."""

import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from studio.catalog.cards import Card, all_cards
from studio.core.errors import StudioError
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.hardware.machine import installed_versions, this_machine
from studio.hardware.ranking import rank_plans
from studio.hardware.verdicts import SelfCheckVerdict
from studio.jobs.models import ModelService


def describe_computer() -> dict[str, Any]:
    """Return the system, hardware, drivers and library versions."""
    machine = this_machine()
    return {
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "hardware": str(machine),
        "drivers": machine.drivers,
        "versions": installed_versions(),
    }


def collect_report(models: ModelService, paths: Paths) -> dict[str, Any]:
    """Return the report as data for JSON. Its paths leave out the user's name."""
    return describe_computer() | {
        "home": _hide_home_in_path(paths.home),
        "models_root": _hide_home_in_path(paths.models),
        "models": [_report_model(models, card) for card in all_cards().values()],
    }


def format_report(report: dict[str, Any]) -> str:
    lines = list(format_facts({name: fact for name, fact in report.items() if name != "models"}))
    for model in report["models"]:
        state = "not downloaded" if model["missing_files"] else "downloaded"
        lines.append(f"\n{model['id']} ({state}): {model['reason']}")
        for plan in model["plans"]:
            lines += _format_plan(plan)
    return "\n".join(lines)


def format_facts(facts: dict[str, Any]) -> Iterator[str]:
    """Yield a line for each fact, with the values aligned."""
    for name, fact in facts.items():
        label = name.replace("_", " ").capitalize() + ":"
        value = ", ".join(map(" ".join, fact.items())) if isinstance(fact, dict) else fact
        yield f"{label:<13}{value or 'none'}"


def _report_model(models: ModelService, card: Card) -> dict[str, Any]:
    chosen: Plan | None
    try:
        chosen = models.plan(card)
        reason = chosen.reason
    except StudioError as error:
        chosen = None
        reason = str(error)
    verdicts = models.planner.latest_verdicts(card)
    plans = []
    for candidate in rank_plans(this_machine(), card):
        plan = candidate.plan
        if (plan.engine, plan.device) == ("mlx", "cpu") and plan != chosen and plan not in verdicts:
            continue  # MLX on a CPU is only for tests
        facts = {
            "plan": str(plan),
            "chosen": plan == chosen,
            "memory_gb": candidate.needs_gb,
            "obstacle": candidate.obstacle,
        }
        plans.append(facts | _report_self_check(verdicts.get(plan)))
    return {"id": card.id, "missing_files": len(card.missing(models.store.root)), "reason": reason, "plans": plans}


def _report_self_check(verdict: SelfCheckVerdict | None) -> dict[str, Any]:
    if not verdict:
        return {"self_check": "", "causes": [], "distances": {}}
    retry = ", and is checked again later" if verdict.crashed else ""
    return {
        "self_check": _hide_home_in_text(f"{verdict}{retry}"),
        "causes": [_hide_home_in_text(failure.cause) for failure in verdict.failures if failure.cause],
        "distances": verdict.distances,
    }


def _format_plan(plan: dict[str, Any]) -> Iterator[str]:
    self_check = plan["self_check"] and f"It {plan['self_check']}."
    remark = " ".join(filter(None, [plan["obstacle"], self_check]))
    if not (remark or plan["chosen"]):
        remark = "Ranked lower."
    marker = "*" if plan["chosen"] else " "
    yield f"  {marker} {plan['plan']:<24}{plan['memory_gb']:>5g} GB  {remark}".rstrip()
    for cause in plan["causes"]:
        yield from (f"      {line}" for line in cause.splitlines() if line)


def _hide_home_in_text(text: str) -> str:
    return text.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")


def _hide_home_in_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)
