"""How long a job will take: from this computer's own timings once it has some, from the card until then."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import PositiveFloat, TypeAdapter

from studio.catalog.cards import Card
from studio.core.clock import running_clock
from studio.core.errors import StudioError
from studio.core.events import Progress
from studio.core.files import write_atomically
from studio.core.plan import Plan
from studio.hardware.machine import Machine, this_machine
from studio.jobs.resolve import ResolvedRecipe

# Rough speeds, in the cards' unit: one core with VNNI and bf16, at int8.
CUDA_CORES = 150
PLAIN_CORE = 0.3
FLOAT32_SHARE = 0.4
TRUSTED_AFTER = 0.02  # of a phase, from when its own speed predicts the rest of it
GUESS_WEIGHT_S = 3.0  # the card's guess counts as this much work, so that a tiny job's warm-up cannot skew the rate
FADING = 0.5  # of earlier jobs' weight, with each new one
TOTALS = TypeAdapter(dict[str, dict[str, tuple[PositiveFloat, PositiveFloat]]])  # plan, phase: (seconds, units)


class TimeEstimator:
    """Seconds for each unit of a workload. The file is only a cache: losing it costs nothing but accuracy."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def is_measured(self, card: Card, plan: Plan) -> bool:
        return _key(card, plan) in self._totals()

    def total_s(self, resolved: ResolvedRecipe) -> float:
        """Return the seconds that generating should take. Loading the model comes on top."""
        return sum(self.seconds_by_phase(resolved).values())

    def seconds_by_phase(self, resolved: ResolvedRecipe) -> dict[str, float]:
        return self.phase_seconds(this_machine(), resolved.card, resolved.plan, resolved.options.workload())

    def phase_seconds(
        self, machine: Machine, card: Card, plan: Plan, workload: Mapping[str, float]
    ) -> dict[str, float]:
        speed = CUDA_CORES if plan.device.startswith("cuda") else machine.cores**0.8
        if plan.device == "cpu" and not machine.cpu_bf16:
            speed *= PLAIN_CORE
        elif plan.precision == "fp32" and len(card.memory_gb) > 1:
            speed *= FLOAT32_SHARE
        totals = self._totals().get(_key(card, plan), {})

        def rate(phase: str) -> float:
            seconds, units = totals.get(phase, (0, 0))
            return (seconds + GUESS_WEIGHT_S) / (units + GUESS_WEIGHT_S * speed / card.pace[phase])

        return {phase: units * rate(phase) for phase, units in workload.items()}

    def learn(self, card: Card, plan: Plan, workload: Mapping[str, float], seconds: Mapping[str, float]) -> None:
        everything = self._totals()
        for phase, units in workload.items():
            if units and seconds.get(phase):
                totals = everything.setdefault(_key(card, plan), {})
                earlier_s, earlier_units = totals.get(phase, (0, 0))
                totals[phase] = (FADING * earlier_s + seconds[phase], FADING * earlier_units + units)
        with suppress(StudioError):
            write_atomically(self._path, json.dumps(everything, indent=1).encode())

    def _totals(self) -> dict[str, dict[str, tuple[float, float]]]:
        try:
            return TOTALS.validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            return {}


def _key(card: Card, plan: Plan) -> str:
    return f"{card.id} {plan.engine} {plan.device} {plan.precision}"


class PhaseTimer:
    """Follows one job through its phases, and says how long is left."""

    def __init__(self, expected_s: Mapping[str, float]) -> None:
        self._expected_s = dict(expected_s)
        self._spent_s: dict[str, float] = {}  # a phase may be interrupted, as by converting a stage
        self._now: tuple[Progress, float] | None = None
        self._clock = running_clock()
        self._suspended_before_s: float | None = None  # the clock's count when the first expected phase began

    def note(self, progress: Progress) -> None:
        now = self._clock.now_s()
        if self._suspended_before_s is None and progress.phase in self._expected_s:
            self._suspended_before_s = self._clock.suspended_s()
        if self._now:
            self._spent_s[self._now[0].phase] += now - self._now[1]
        self._spent_s.setdefault(progress.phase, 0.0)
        self._now = (progress, now)

    def spent_s(self) -> dict[str, float]:
        """Returns each phase's seconds, or nothing if the work was suspended.

        Subtracting the pause would not do: a worker runs on through Ctrl-Z, and the rest of its job then seems instant.
        """
        return dict(self._spent_s) if self._suspended_before_s == self._clock.suspended_s() else {}

    def remaining_s(self) -> float | None:
        ahead = sum(seconds for phase, seconds in self._expected_s.items() if phase not in self._spent_s)
        if self._now is None:
            return ahead
        progress, heard = self._now
        if progress.phase not in self._expected_s:
            return progress.remaining_s  # loading and converting cannot be foretold
        done, spent = progress.fraction or 0, self._spent_s[progress.phase]
        whole = spent / done if done >= TRUSTED_AFTER else self._expected_s[progress.phase]
        return ahead + max(whole * (1 - done) - (self._clock.now_s() - heard), 0)
