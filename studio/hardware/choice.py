"""Choosing among a model's plans, by the user's wishes and by what the self-check has found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.formatting import join_words, shorten
from studio.core.plan import ENGINES, PRECISIONS, Plan
from studio.hardware.machine import Machine
from studio.hardware.ranking import Candidate, ranked
from studio.hardware.verdicts import Verdict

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

    def named(self) -> dict[str, str]:
        given = {name: value.lower() for name, value in asdict(self).items() if value.lower() != "auto"}
        return {name: ALIASES.get(value, value) for name, value in given.items()}


def choose(
    machine: Machine,
    card: Card,
    preference: PlanPreference,
    verdicts: Mapping[Plan, Verdict] | None = None,
    seconds: float = 0,
) -> Plan:
    """The best plan that grants the preference and has not failed; failing that, the one that failed least."""
    everything = ranked(machine, card, seconds)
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
    chosen = min([*usable, *last_resorts], key=lambda one: failed[one.plan].gravity if one.plan in failed else 0)
    reason = f"You asked for {join_words(preference.named().values())}." if preference.named() else chosen.plan.reason
    failures = [f"{one.plan} {failed[one.plan]}." for one in usable if one.plan in failed and one is not chosen]
    others = () if preference.named() else _passed_over(machine, card, everything, chosen)
    return replace(chosen.plan, reason=" ".join([reason, *failures, *others]))


def _granting(candidates: Sequence[Candidate], card: Card, preference: PlanPreference) -> Sequence[Candidate]:
    so_far = {}
    if preference.engine != "mlx":
        candidates = [one for one in candidates if (one.plan.engine, one.plan.device) != ("mlx", "cpu")]
    for name, wanted in preference.named().items():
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


def _passed_over(machine: Machine, card: Card, everything: Sequence[Candidate], chosen: Candidate) -> Iterator[str]:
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
