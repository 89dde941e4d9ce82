"""Each model's plan on this computer: the ranking, the user's choice, and what the self-check has found."""

import math
from collections.abc import Collection
from dataclasses import asdict, replace

from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.options import Options
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.hardware.choice import PlanPreference, choose
from studio.hardware.machine import this_machine
from studio.hardware.memory import memory_warning
from studio.hardware.ranking import ranked
from studio.hardware.verdict_store import Verdicts
from studio.hardware.verdicts import Verdict
from studio.library.settings import read_settings, remember_plan


class Planner:
    def __init__(self, paths: Paths) -> None:
        self._settings, self._verdicts = paths.settings, Verdicts(paths)

    def plan(self, card: Card, flags: PlanPreference, weights: str = "", options: Options | None = None) -> Plan:
        """Any flag sets aside the choice that is remembered for the model. A long song may not fit on a card."""
        seconds = options.expected_s() if options and card.longer_gb_a_minute else 0
        if flags.named() or not (preferred := self.preferred(card)).named():
            return self._choose(card, flags, weights, seconds)
        try:
            return self._choose(card, preferred, weights, seconds)
        except InputError:
            lost = f"{card.name} cannot run as you once chose ({', '.join(preferred.named().values())})"
            raise InputError(
                f"{lost}; choose again, or undo it with: tonewright models prefer {card.id}",
                f"{lost}; choose again on the Models tab.",
            ) from None

    def named(self, card: Card, flags: PlanPreference) -> dict[str, str]:
        """Return what the user has named for the model, by flags or else as a remembered choice."""
        return flags.named() or self.preferred(card).named()

    def preferred(self, card: Card) -> PlanPreference:
        named = read_settings(self._settings).plans.get(card.id, {})
        try:
            return PlanPreference(**named)
        except InputError as error:
            raise error.with_note(f"as {card.name}'s choice in {self._settings}") from None

    def prefer(self, card: Card, preference: PlanPreference) -> None:
        choose(this_machine(), card, preference)
        remember_plan(self._settings, card.id, asdict(preference) if preference.named() else None)

    def verdicts(self, card: Card, weights: str = "", named: Collection[str] = ()) -> dict[Plan, Verdict]:
        """Return the verdicts in force for a user who has named these parts of the plan."""
        found = self._verdicts.of(this_machine(), card, weights)
        return {plan: given for plan, verdict in found.items() if (given := verdict.given(named))}

    def latest_verdicts(self, card: Card) -> dict[Plan, Verdict]:
        return self._verdicts.latest(this_machine(), card)

    def mark_told(self, card: Card, plan: Plan, weights: str = "") -> None:
        self._verdicts.mark_told(this_machine(), card, plan, weights)

    def spare_gb(self, card: Card, plan: Plan) -> float:
        """Return the memory that the plan's chip has beyond what the plan needs; on a CUDA card, for any job."""
        chosen = next(one for one in ranked(this_machine(), card, math.inf) if one.plan == plan)
        return max(chosen.has_gb - chosen.needs_gb, 0)

    def record(self, card: Card, plan: Plan, verdict: Verdict, weights: str = "") -> None:
        self._verdicts.record(this_machine(), card, plan, verdict, weights)

    def memory_warning(self, card: Card, plan: Plan, options: Options) -> str | None:
        return memory_warning(ranked(this_machine(), card), card, plan, options.expected_s())

    def warnings(self, card: Card, plan: Plan, options: Options, flags: PlanPreference | None = None) -> list[str]:
        verdict = self.verdicts(card, named=self.named(card, flags or PlanPreference())).get(plan)
        doubt = (
            [f"{plan} {verdict}, and is used only because you named it."]
            if verdict and verdict.fault == "parted"
            else []
        )
        return [*doubt, *filter(None, [self.memory_warning(card, plan, options)])]

    def _choose(self, card: Card, preference: PlanPreference, weights: str, seconds: float) -> Plan:
        verdicts = self.verdicts(card, weights, preference.named())
        plan = choose(this_machine(), card, preference, verdicts, seconds)
        if (verdict := verdicts.get(plan)) and verdict.step_downs:
            return replace(plan, reason=f"{plan.reason} {plan} {verdict}.")
        return plan
