"""This module chooses the plan (engine, device and precision) on which a model runs.

`choose_plan` makes the decision: it takes the best-ranked plan that matches the user's preference and has not failed
its self-check. `Planner` calls it with this computer's hardware, saved preferences and stored verdicts.
"""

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

DEVICE_ALIASES = {"cuda:0": "cuda", "gpu.0": "gpu"}
LENGTH_STEP_S = 30  # a memory warning suggests a length that is a multiple of this


@dataclass(frozen=True)
class PlanPreference:
    """The engine, device and precision that the user asked for, each of which may be "auto".

    An explicit choice is used or refused, and never replaced with another.
    """

    engine: str = "auto"
    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        for name, known in (("engine", ENGINES), ("precision", PRECISIONS)):
            if (value := getattr(self, name)) not in known:
                raise InputError(f"There is no {name} {shorten(value, 40)!r}; choose {join_words(known, 'or')}.")

    def explicit_choices(self) -> dict[str, str]:
        """Return the parts that are not "auto", by name, in the spelling that plans use."""
        given = {name: value.lower() for name, value in asdict(self).items() if value.lower() != "auto"}
        return {name: DEVICE_ALIASES.get(value, value) for name, value in given.items()}


class Planner:
    """The planner chooses each model's plan on this computer, and keeps the preferences and verdicts that affect it.

    The methods' `weights` argument is the fingerprint of a fine-tune, or empty for the published weights.
    """

    def __init__(self, paths: Paths) -> None:
        self._settings = paths.settings
        self._verdicts = VerdictStore(paths)

    def plan(self, card: Card, flags: PlanPreference, weights: str = "", options: Options | None = None) -> Plan:
        """Choose the plan for a job.

        Any explicit flag overrides the model's whole saved preference. The options give the job's length, since a long
        song may not fit on a GPU.
        """
        seconds = options.expected_s() if options and card.longer_gb_a_minute else 0
        preference = flags if flags.explicit_choices() else self.read_preference(card)
        if flags.explicit_choices() or not preference.explicit_choices():
            return self._choose(card, flags, weights, seconds)
        try:
            return self._choose(card, preference, weights, seconds)
        except InputError:
            problem = f"{card.name} cannot run as you once chose ({', '.join(preference.explicit_choices().values())})"
            raise InputError(
                f"{problem}; choose again, or undo it with: tonewright models prefer {card.id}",
                f"{problem}; choose again on the Models tab.",
            ) from None

    def explicit_choices(self, card: Card, flags: PlanPreference) -> dict[str, str]:
        """Return the parts of the plan that the user chose, by flags or else in the saved preference."""
        return flags.explicit_choices() or self.read_preference(card).explicit_choices()

    def read_preference(self, card: Card) -> PlanPreference:
        """Return the preference that is saved for the model, which is all "auto" if there is none."""
        named = read_settings(self._settings).plans.get(card.id, {})
        try:
            return PlanPreference(**named)
        except InputError as error:
            raise error.with_note(f"as {card.name}'s choice in {self._settings}") from None

    def save_preference(self, card: Card, preference: PlanPreference) -> None:
        """Save a preference for the model, or raise `InputError` if this computer cannot satisfy it."""
        choose_plan(this_machine(), card, preference)
        remember_plan(self._settings, card.id, asdict(preference) if preference.explicit_choices() else None)

    def verdicts(self, card: Card, weights: str = "", named: Collection[str] = ()) -> dict[Plan, SelfCheckVerdict]:
        """Return the self-check verdicts that apply to a user who explicitly chose the `named` parts of the plan."""
        found = self._verdicts.read_current(this_machine(), card, weights)
        adjusted = {plan: verdict.adjust_for_choices(named) for plan, verdict in found.items()}
        return {plan: verdict for plan, verdict in adjusted.items() if verdict}

    def latest_verdicts(self, card: Card) -> dict[Plan, SelfCheckVerdict]:
        """Return each plan's latest verdict for diagnostics, including those that no longer apply."""
        return self._verdicts.read_latest(this_machine(), card)

    def mark_reported(self, card: Card, plan: Plan, weights: str = "") -> None:
        """Record that the user has been told about this plan's verdict."""
        self._verdicts.mark_reported(this_machine(), card, plan, weights)

    def spare_gb(self, card: Card, plan: Plan) -> float:
        """Return the memory that the plan's chip has left over. On a CUDA GPU, this allows for the longest job."""
        chosen = next(one for one in rank_plans(this_machine(), card, math.inf) if one.plan == plan)
        return max(chosen.has_gb - chosen.needs_gb, 0)

    def record(self, card: Card, plan: Plan, verdict: SelfCheckVerdict, weights: str = "") -> None:
        """Store the verdict of a self-check."""
        self._verdicts.record(this_machine(), card, plan, verdict, weights)

    def memory_warning(self, card: Card, plan: Plan, options: Options) -> str | None:
        """Return a warning if the job may not fit in the plan's memory, or else None."""
        return memory_warning(rank_plans(this_machine(), card), card, plan, options.expected_s())

    def warnings(self, card: Card, plan: Plan, options: Options, flags: PlanPreference | None = None) -> list[str]:
        """Return the warnings about running a job on this plan: a failed self-check, and too little memory."""
        warnings = []
        named = self.explicit_choices(card, flags or PlanPreference())
        verdict = self.verdicts(card, named=named).get(plan)
        if verdict and verdict.fault == "diverged":
            warnings.append(f"{plan} {verdict}, and is used only because you named it.")
        if warning := self.memory_warning(card, plan, options):
            warnings.append(warning)
        return warnings

    def _choose(self, card: Card, preference: PlanPreference, weights: str, seconds: float) -> Plan:
        verdicts = self.verdicts(card, weights, preference.explicit_choices())
        plan = choose_plan(this_machine(), card, preference, verdicts, seconds)
        if (verdict := verdicts.get(plan)) and verdict.step_downs:
            return replace(plan, reason=f"{plan.reason} {plan} {verdict}.")
        return plan


def choose_plan(
    machine: Machine,
    card: Card,
    preference: PlanPreference,
    verdicts: Mapping[Plan, SelfCheckVerdict] | None = None,
    seconds: float = 0,
) -> Plan:
    """Return the best plan that matches the preference and has not failed, or else the one that failed least badly.

    `seconds` is the length of the job. The plan's `reason` explains the choice to the user.
    """
    candidates = rank_plans(machine, card, seconds)
    if not candidates:
        raise InputError(f"{card.name} needs OpenVINO, which does not start on this computer; the log says why.")
    matching = _filter_by_preference(candidates, card, preference)
    usable = [one for one in matching if not one.obstacle] or [min(matching, key=_memory_shortfall)]
    last_resorts = [one for one in matching if one.is_acceptable]
    last_resorts += [one for one in matching if one.plan == Plan("torch", "cpu", "fp32")]
    failed = {plan: verdict for plan, verdict in (verdicts or {}).items() if verdict.fault}
    chosen = min([*usable, *last_resorts], key=lambda one: failed[one.plan].severity if one.plan in failed else 0)

    failures = [f"{one.plan} {failed[one.plan]}." for one in usable if one.plan in failed and one is not chosen]
    if choices := preference.explicit_choices():
        sentences = [f"You asked for {join_words(choices.values())}.", *failures]
    else:
        sentences = [chosen.plan.reason, *failures, *_explain_unused_chips(machine, card, candidates, chosen)]
    return replace(chosen.plan, reason=" ".join(sentences))


def _memory_shortfall(candidate: PlanCandidate) -> float:
    """Return 0 for a candidate that fits, and otherwise the ratio of the memory it needs to the memory there is."""
    return 0 if candidate.fits else candidate.needs_gb / max(candidate.has_gb, 0.1)


def _filter_by_preference(
    candidates: Sequence[PlanCandidate], card: Card, preference: PlanPreference
) -> Sequence[PlanCandidate]:
    """Return the candidates that match the explicit choices, or raise an `InputError` that lists alternatives."""
    so_far = {}
    if preference.engine != "mlx":
        candidates = [one for one in candidates if (one.plan.engine, one.plan.device) != ("mlx", "cpu")]
    for name, wanted in preference.explicit_choices().items():
        so_far[name] = wanted
        offered = dict.fromkeys(getattr(one.plan, name) for one in candidates)
        candidates = [one for one in candidates if getattr(one.plan, name) == wanted]
        if not candidates:
            raise InputError(
                f"{card.name} cannot run with {_format_flags(so_far)} here; use --{name} {join_words(offered, 'or')}.",
                f"{card.name} cannot run with {shorten(join_words(so_far.values()), 80)} here; "
                "choose another way under Choose how a model runs, on the Models tab.",
            )
    return candidates


def _format_flags(named: Mapping[str, str]) -> str:
    return " ".join(f"--{name} {shorten(value, 40)}" for name, value in named.items())


def _explain_unused_chips(
    machine: Machine, card: Card, candidates: Sequence[PlanCandidate], chosen: PlanCandidate
) -> Iterator[str]:
    """Yield the sentences that explain why no GPU or NPU is used, if the chosen plan is on the CPU."""
    if chosen.plan.device != "cpu":
        return
    if len(card.engines) == 1:
        yield "It is small enough not to need a graphics card."
        return
    best_of_each = {one.chip: one for one in reversed(candidates) if one.plan.device != "cpu"}
    yield from (one.obstacle for one in reversed(best_of_each.values()) if one.obstacle)
    if machine.nvidia_driver and not machine.cuda:
        yield "An NVIDIA driver is installed, but this build of PyTorch cannot use it."
    elif not (machine.cuda or machine.apple_gpu):
        yield "No NVIDIA card was found."


def memory_warning(candidates: Sequence[PlanCandidate], card: Card, plan: Plan, seconds: float) -> str | None:
    """Return a warning if a job of this length does not fit the plan's chip, with the ways to make it fit."""
    chosen = next(one for one in candidates if one.plan == plan)
    needs_gb = card.needs_gb(plan, seconds)
    if needs_gb <= chosen.has_gb:
        return None
    fitting = [one.plan for one in candidates if one.is_acceptable and card.needs_gb(one.plan, seconds) <= one.has_gb]
    fitting.sort(key=lambda other: (other.engine, other.device) != (plan.engine, plan.device))
    lengths = [
        length
        for length in range(LENGTH_STEP_S, int(seconds), LENGTH_STEP_S)
        if card.needs_gb(plan, length) <= chosen.has_gb
    ]
    ways = [f"{_differing_flags(fitting[0], plan)} fits"] if fitting else []
    ways += [f"up to {format_duration(lengths[-1])} fits"] if lengths else []
    return (
        f"{card.name} wants {needs_gb:.1f} GB for this at {plan.precision}, and the {chosen.chip} has room for "
        f"{chosen.has_gb:.1f} GB, so it may be slow or fail; {', and '.join(ways) or 'close other programs first'}."
    )


def _differing_flags(other: Plan, plan: Plan) -> str:
    names = [name for name in ("engine", "device", "precision") if getattr(other, name) != getattr(plan, name)]
    return " ".join(f"--{name} {getattr(other, name)}" for name in names)
