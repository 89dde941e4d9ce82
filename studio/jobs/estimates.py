"""This module estimates how long a job will take, and how long a running job has left."""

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
from studio.hardware.machine import this_machine
from studio.jobs.resolve import ResolvedRecipe

# These rough speeds are in the unit of the cards' `pace`: one CPU core with VNNI and bf16, at int8.
CUDA_SPEED = 150
NO_BF16_FACTOR = 0.3
FLOAT32_FACTOR = 0.4
CORE_SCALING_EXPONENT = 0.8

PRIOR_WEIGHT_S = 3.0  # the card's guess counts as this much work, so that a tiny job's warm-up cannot skew the rate
DECAY = 0.5  # each new job multiplies the weight of the earlier ones by this
MIN_FRACTION_TO_EXTRAPOLATE = 0.02  # once this much of a phase is done, its own speed predicts the rest

# The timings file holds (seconds, units of work) for each phase of each model and plan.
TIMINGS_FORMAT = TypeAdapter(dict[str, dict[str, tuple[PositiveFloat, PositiveFloat]]])


class TimeEstimator:
    """Estimates how long generating will take, from the model's card at first and then from this computer's timings.

    The timings file is only a cache: losing it costs nothing but accuracy.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def is_measured(self, card: Card, plan: Plan) -> bool:
        """Return whether the model has been timed on this plan."""
        return _key(card, plan) in self._read_timings()

    def total_s(self, resolved: ResolvedRecipe) -> float:
        """Return the seconds that generating should take. Loading the model comes on top."""
        return sum(self.seconds_by_phase(resolved).values())

    def seconds_by_phase(self, resolved: ResolvedRecipe) -> dict[str, float]:
        return self.estimate(resolved.card, resolved.plan, resolved.options.workload())

    def estimate(self, card: Card, plan: Plan, workload: Mapping[str, float]) -> dict[str, float]:
        """Return the seconds for each phase of a workload, which gives the units of work in each."""
        speed = _guess_speed(card, plan)
        timings = self._read_timings().get(_key(card, plan), {})

        def seconds_per_unit(phase: str) -> float:
            seconds, units = timings.get(phase, (0, 0))
            return (seconds + PRIOR_WEIGHT_S) / (units + PRIOR_WEIGHT_S * speed / card.pace[phase])

        return {phase: units * seconds_per_unit(phase) for phase, units in workload.items()}

    def learn(self, card: Card, plan: Plan, workload: Mapping[str, float], seconds: Mapping[str, float]) -> None:
        """Add a finished job's seconds for each phase to the timings file."""
        all_timings = self._read_timings()
        for phase, units in workload.items():
            if units and seconds.get(phase):
                timings = all_timings.setdefault(_key(card, plan), {})
                earlier_s, earlier_units = timings.get(phase, (0, 0))
                timings[phase] = (DECAY * earlier_s + seconds[phase], DECAY * earlier_units + units)
        with suppress(StudioError):
            write_atomically(self._path, json.dumps(all_timings, indent=1).encode())

    def _read_timings(self) -> dict[str, dict[str, tuple[float, float]]]:
        try:
            return TIMINGS_FORMAT.validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            return {}


def _key(card: Card, plan: Plan) -> str:
    return f"{card.id} {plan.engine} {plan.device} {plan.precision}"


def _guess_speed(card: Card, plan: Plan) -> float:
    machine = this_machine()
    speed = CUDA_SPEED if plan.device.startswith("cuda") else machine.cores**CORE_SCALING_EXPONENT
    if plan.device == "cpu" and not machine.cpu_bf16:
        return speed * NO_BF16_FACTOR
    if plan.precision == "fp32" and len(card.memory_gb) > 1:
        return speed * FLOAT32_FACTOR
    return speed


class PhaseTimer:
    """Times the phases of one running job from its progress reports, and predicts how long is left."""

    def __init__(self, expected_s: Mapping[str, float]) -> None:
        self._expected_s = dict(expected_s)
        self._spent_s: dict[str, float] = {}  # summed, since converting a stage may interrupt a phase
        self._latest: tuple[Progress, float] | None = None  # the last report, and when it came
        self._clock = running_clock()
        self._suspended_before_s: float | None = None  # the clock's count when the first expected phase began

    def note(self, progress: Progress) -> None:
        """Record a progress report, and charge the time since the previous one to that one's phase."""
        now = self._clock.now_s()
        if self._suspended_before_s is None and progress.phase in self._expected_s:
            self._suspended_before_s = self._clock.suspended_s()
        if self._latest:
            previous, reported_at = self._latest
            self._spent_s[previous.phase] += now - reported_at
        self._spent_s.setdefault(progress.phase, 0.0)
        self._latest = (progress, now)

    def spent_s(self) -> dict[str, float]:
        """Return each phase's seconds, or nothing if the process was suspended meanwhile.

        Subtracting the pause would not do: a worker runs on through Ctrl-Z, and the rest of its job then seems instant.
        """
        return dict(self._spent_s) if self._suspended_before_s == self._clock.suspended_s() else {}

    def remaining_s(self) -> float | None:
        later_phases_s = sum(seconds for phase, seconds in self._expected_s.items() if phase not in self._spent_s)
        if self._latest is None:
            return later_phases_s
        progress, reported_at = self._latest
        if progress.phase not in self._expected_s:
            return progress.remaining_s  # loading and converting have no estimate
        done = progress.fraction or 0
        if done >= MIN_FRACTION_TO_EXTRAPOLATE:
            phase_s = self._spent_s[progress.phase] / done
        else:
            phase_s = self._expected_s[progress.phase]
        return later_phases_s + max(phase_s * (1 - done) - (self._clock.now_s() - reported_at), 0)
