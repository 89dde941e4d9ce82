"""A report on this computer and each model's plans, to paste into a bug report."""

import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from studio.app.services import Services
from studio.catalog.cards import Card, all_cards
from studio.core.errors import StudioError
from studio.core.plan import Plan
from studio.hardware.machine import installed_versions, this_machine
from studio.hardware.ranking import rank_plans
from studio.hardware.verdicts import SelfCheckVerdict


def describe_computer() -> dict[str, Any]:
    machine = this_machine()
    return {
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "hardware": str(machine),
        "drivers": machine.drivers,
        "versions": installed_versions(),
    }


def collect_report(services: Services) -> dict[str, Any]:
    return describe_computer() | {
        "home": _without_the_users_name(services.paths.home),
        "models_root": _without_the_users_name(services.paths.models),
        "models": [_model(services, card) for card in all_cards().values()],
    }


def format_report(found: dict[str, Any]) -> str:
    return "\n".join(_lines(found))


def _model(services: Services, card: Card) -> dict[str, Any]:
    chosen: Plan | None
    try:
        reason = (chosen := services.models.plan(card)).reason
    except StudioError as error:
        chosen, reason = None, str(error)
    verdicts = services.models.planner.latest_verdicts(card)
    plans = [
        {
            "plan": str(one.plan),
            "chosen": one.plan == chosen,
            "memory_gb": one.needs_gb,
            "obstacle": one.obstacle,
        }
        | _self_check(verdicts.get(one.plan))
        for one in rank_plans(this_machine(), card)
        if (one.plan.engine, one.plan.device) != ("mlx", "cpu") or one.plan == chosen or one.plan in verdicts
    ]
    return {"id": card.id, "missing_files": len(card.missing(services.paths.models)), "reason": reason, "plans": plans}


def _self_check(verdict: SelfCheckVerdict | None) -> dict[str, Any]:
    causes = [failure.cause for failure in verdict.failures if failure.cause] if verdict else []
    again = ", and is checked again later" if verdict and verdict.crashed else ""
    return {
        "self_check": _without_the_home_folder(f"{verdict or ''}{again}"),
        "causes": [_without_the_home_folder(cause) for cause in causes],
        "distances": verdict.distances if verdict else {},
    }


def format_facts(facts: dict[str, Any]) -> Iterator[str]:
    for name, fact in facts.items():
        value = ", ".join(map(" ".join, fact.items())) if isinstance(fact, dict) else fact
        yield f"{name.replace('_', ' ').capitalize() + ':':<13}{value or 'none'}"


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield from format_facts({name: fact for name, fact in found.items() if name != "models"})
    for model in found["models"]:
        yield f"\n{model['id']} ({'not downloaded' if model['missing_files'] else 'downloaded'}): {model['reason']}"
        for plan in model["plans"]:
            check = plan["self_check"] and f"It {plan['self_check']}."
            remark = " ".join(filter(None, [plan["obstacle"], check])) or ("" if plan["chosen"] else "Ranked lower.")
            yield f"  {'*' if plan['chosen'] else ' '} {plan['plan']:<24}{plan['memory_gb']:>5g} GB  {remark}".rstrip()
            yield from (f"      {line}" for cause in plan["causes"] for line in cause.splitlines() if line)


def _without_the_home_folder(text: str) -> str:
    return text.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")


def _without_the_users_name(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)
