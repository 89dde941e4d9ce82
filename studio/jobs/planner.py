"""Each model's plan on this computer: the ranking, the user's choice, and what the self-check has found."""

import math
from collections.abc import Collection
from dataclasses import asdict, replace

from studio.core.errors import InputError
from studio.core.options import Options
from studio.core.places import Places
from studio.core.plan import Plan
from studio.library.settings import read_settings, remember_plan
from studio.manager.cards import Card
from studio.manager.choice import Wish, choose
from studio.manager.hardware import this_machine
from studio.manager.memory import memory_caution
from studio.manager.ranking import ranked
from studio.manager.verdict_store import Verdicts
from studio.manager.verdicts import Verdict


class Planner:
    def __init__(self, places: Places) -> None:
        self._settings, self._verdicts = places.settings, Verdicts(places)

    def plan(self, card: Card, flags: Wish, weights: str = "", options: Options | None = None) -> Plan:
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

    def named(self, card: Card, flags: Wish) -> dict[str, str]:
        """Return what the user has named for the model, by flags or else as a remembered choice."""
        return flags.named() or self.preferred(card).named()

    def preferred(self, card: Card) -> Wish:
        named = read_settings(self._settings).plans.get(card.id, {})
        try:
            return Wish(**named)
        except InputError as error:
            raise error.adding(f"as {card.name}'s choice in {self._settings}") from None

    def prefer(self, card: Card, wish: Wish) -> None:
        choose(this_machine(), card, wish)
        remember_plan(self._settings, card.id, asdict(wish) if wish.named() else None)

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

    def memory_caution(self, card: Card, plan: Plan, options: Options) -> str | None:
        return memory_caution(ranked(this_machine(), card), card, plan, options.expected_s())

    def cautions(self, card: Card, plan: Plan, options: Options, flags: Wish | None = None) -> list[str]:
        verdict = self.verdicts(card, named=self.named(card, flags or Wish())).get(plan)
        doubt = (
            [f"{plan} {verdict}, and is used only because you named it."]
            if verdict and verdict.fault == "parted"
            else []
        )
        return [*doubt, *filter(None, [self.memory_caution(card, plan, options)])]

    def _choose(self, card: Card, wish: Wish, weights: str, seconds: float) -> Plan:
        verdicts = self.verdicts(card, weights, wish.named())
        plan = choose(this_machine(), card, wish, verdicts, seconds)
        if (verdict := verdicts.get(plan)) and verdict.step_downs:
            return replace(plan, reason=f"{plan.reason} {plan} {verdict}.")
        return plan
