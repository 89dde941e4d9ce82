"""Choosing among a model's plans, by the user's wishes and by what the self-check has found."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.formatting import format_duration, join_words, shorten
from studio.core.options import Options
from studio.core.paths import Paths
from studio.core.plan import ENGINES, PRECISIONS, Plan
from studio.core.settings import read_settings, remember_plan
from studio.hardware.machine import Machine, this_machine
from studio.hardware.ranking import PlanCandidate, rank_plans
from studio.hardware.verdict_store import VerdictStore
from studio.hardware.verdicts import SelfCheckVerdict

ALIASES = {"cuda:0": "cuda", "gpu.0": "gpu"}


@dataclass(frozen=True)
class PlanPreference:
    """What the user named. It is used or refused, never swapped."""

    engine: str = "auto"
    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        for name, known in (("engine", ENGINES), ("precision", PRECISIONS)):
            if (value := getattr(self, name)) not in known:
                raise InputError(f"There is no {name} {shorten(value, 40)!r}; choose {join_words(known, 'or')}.")

    def explicit_choices(self) -> dict[str, str]:
        given = {name: value.lower() for name, value in asdict(self).items() if value.lower() != "auto"}
        return {name: ALIASES.get(value, value) for name, value in given.items()}


def choose_plan(
    machine: Machine,
    card: Card,
    preference: PlanPreference,
    verdicts: Mapping[Plan, SelfCheckVerdict] | None = None,
    seconds: float = 0,
) -> Plan:
    """The best plan that grants the preference and has not failed; failing that, the one that failed least."""
    everything = rank_plans(machine, card, seconds)
    failed = {plan: one for plan, one in (verdicts or {}).items() if one.fault}
    if not everything:
        raise InputError(f"{card.name} needs OpenVINO, which does not start on this computer; the log says why.")
    granting = _granting(everything, card, preference)
    # Where nothing is free of obstacles, what fits comes first, and then what lacks the least.
    usable = [one for one in granting if not one.obstacle] or [
        min(granting, key=lambda one: not one.fits and one.needs_gb / max(one.has_gb, 0.1))
    ]
    last_resorts = [one for one in granting if one.will_do]
    last_resorts += [one for one in granting if one.plan == Plan("torch", "cpu", "fp32")]
    chosen = min([*usable, *last_resorts], key=lambda one: failed[one.plan].severity if one.plan in failed else 0)
    reason = (
        f"You asked for {join_words(preference.explicit_choices().values())}."
        if preference.explicit_choices()
        else chosen.plan.reason
    )
    failures = [f"{one.plan} {failed[one.plan]}." for one in usable if one.plan in failed and one is not chosen]
    others = () if preference.explicit_choices() else _passed_over(machine, card, everything, chosen)
    return replace(chosen.plan, reason=" ".join([reason, *failures, *others]))


def _granting(candidates: Sequence[PlanCandidate], card: Card, preference: PlanPreference) -> Sequence[PlanCandidate]:
    so_far = {}
    if preference.engine != "mlx":
        candidates = [one for one in candidates if (one.plan.engine, one.plan.device) != ("mlx", "cpu")]
    for name, wanted in preference.explicit_choices().items():
        so_far[name], offered = wanted, dict.fromkeys(getattr(one.plan, name) for one in candidates)
        if not (candidates := [one for one in candidates if getattr(one.plan, name) == wanted]):
            raise InputError(
                f"{card.name} cannot run with {_flags(so_far)} here; use --{name} {join_words(offered, 'or')}.",
                f"{card.name} cannot run with {shorten(join_words(so_far.values()), 80)} here; "
                "choose another way under Choose how a model runs, on the Models tab.",
            )
    return candidates


def _flags(named: Mapping[str, str]) -> str:
    return " ".join(f"--{name} {shorten(value, 40)}" for name, value in named.items())


def _passed_over(
    machine: Machine, card: Card, everything: Sequence[PlanCandidate], chosen: PlanCandidate
) -> Iterator[str]:
    """Why no other chip is used, if the CPU is."""
    if chosen.plan.device != "cpu":
        return
    if len(card.engines) == 1:
        yield "It is small enough not to need a graphics card."
        return
    best_of_each = {one.chip: one for one in reversed(everything) if one.plan.device != "cpu"}
    yield from (one.obstacle for one in reversed(best_of_each.values()) if one.obstacle)
    if machine.nvidia_driver and not machine.cuda:
        yield "An NVIDIA driver is installed, but this build of PyTorch cannot use it."
    elif not (machine.cuda or machine.apple_gpu):
        yield "No NVIDIA card was found."


STEP_S = 30


def memory_warning(candidates: Sequence[PlanCandidate], card: Card, plan: Plan, seconds: float) -> str | None:
    chosen = next(one for one in candidates if one.plan == plan)
    if (needs_gb := card.needs_gb(plan, seconds)) <= chosen.has_gb:
        return None
    fitting = [one.plan for one in candidates if one.will_do and card.needs_gb(one.plan, seconds) <= one.has_gb]
    fitting.sort(key=lambda other: (other.engine, other.device) != (plan.engine, plan.device))
    lengths = [length for length in range(STEP_S, int(seconds), STEP_S) if card.needs_gb(plan, length) <= chosen.has_gb]
    ways = [f"{_differing_flags(fitting[0], plan)} fits"] if fitting else []
    ways += [f"up to {format_duration(lengths[-1])} fits"] if lengths else []
    return (
        f"{card.name} wants {needs_gb:.1f} GB for this at {plan.precision}, and the {chosen.chip} has room for "
        f"{chosen.has_gb:.1f} GB, so it may be slow or fail; {', and '.join(ways) or 'close other programs first'}."
    )


def _differing_flags(other: Plan, plan: Plan) -> str:
    names = [name for name in ("engine", "device", "precision") if getattr(other, name) != getattr(plan, name)]
    return " ".join(f"--{name} {getattr(other, name)}" for name in names)


class Planner:
    def __init__(self, paths: Paths) -> None:
        self._settings, self._verdicts = paths.settings, VerdictStore(paths)

    def plan(self, card: Card, flags: PlanPreference, weights: str = "", options: Options | None = None) -> Plan:
        """Any flag sets aside the choice that is remembered for the model. A long song may not fit on a card."""
        seconds = options.expected_s() if options and card.longer_gb_a_minute else 0
        if flags.explicit_choices() or not (preferred := self.read_preference(card)).explicit_choices():
            return self._choose(card, flags, weights, seconds)
        try:
            return self._choose(card, preferred, weights, seconds)
        except InputError:
            lost = f"{card.name} cannot run as you once chose ({', '.join(preferred.explicit_choices().values())})"
            raise InputError(
                f"{lost}; choose again, or undo it with: tonewright models prefer {card.id}",
                f"{lost}; choose again on the Models tab.",
            ) from None

    def explicit_choices(self, card: Card, flags: PlanPreference) -> dict[str, str]:
        """Return what the user has named for the model, by flags or else as a remembered choice."""
        return flags.explicit_choices() or self.read_preference(card).explicit_choices()

    def read_preference(self, card: Card) -> PlanPreference:
        named = read_settings(self._settings).plans.get(card.id, {})
        try:
            return PlanPreference(**named)
        except InputError as error:
            raise error.with_note(f"as {card.name}'s choice in {self._settings}") from None

    def save_preference(self, card: Card, preference: PlanPreference) -> None:
        choose_plan(this_machine(), card, preference)
        remember_plan(self._settings, card.id, asdict(preference) if preference.explicit_choices() else None)

    def verdicts(self, card: Card, weights: str = "", named: Collection[str] = ()) -> dict[Plan, SelfCheckVerdict]:
        """Return the verdicts in force for a user who has named these parts of the plan."""
        found = self._verdicts.of(this_machine(), card, weights)
        return {plan: given for plan, verdict in found.items() if (given := verdict.given(named))}

    def latest_verdicts(self, card: Card) -> dict[Plan, SelfCheckVerdict]:
        return self._verdicts.latest(this_machine(), card)

    def mark_reported(self, card: Card, plan: Plan, weights: str = "") -> None:
        self._verdicts.mark_reported(this_machine(), card, plan, weights)

    def spare_gb(self, card: Card, plan: Plan) -> float:
        """Return the memory that the plan's chip has beyond what the plan needs; on a CUDA card, for any job."""
        chosen = next(one for one in rank_plans(this_machine(), card, math.inf) if one.plan == plan)
        return max(chosen.has_gb - chosen.needs_gb, 0)

    def record(self, card: Card, plan: Plan, verdict: SelfCheckVerdict, weights: str = "") -> None:
        self._verdicts.record(this_machine(), card, plan, verdict, weights)

    def memory_warning(self, card: Card, plan: Plan, options: Options) -> str | None:
        return memory_warning(rank_plans(this_machine(), card), card, plan, options.expected_s())

    def warnings(self, card: Card, plan: Plan, options: Options, flags: PlanPreference | None = None) -> list[str]:
        verdict = self.verdicts(card, named=self.explicit_choices(card, flags or PlanPreference())).get(plan)
        doubt = (
            [f"{plan} {verdict}, and is used only because you named it."]
            if verdict and verdict.fault == "diverged"
            else []
        )
        return [*doubt, *filter(None, [self.memory_warning(card, plan, options)])]

    def _choose(self, card: Card, preference: PlanPreference, weights: str, seconds: float) -> Plan:
        verdicts = self.verdicts(card, weights, preference.explicit_choices())
        plan = choose_plan(this_machine(), card, preference, verdicts, seconds)
        if (verdict := verdicts.get(plan)) and verdict.step_downs:
            return replace(plan, reason=f"{plan.reason} {plan} {verdict}.")
        return plan
