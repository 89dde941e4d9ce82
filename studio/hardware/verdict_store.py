"""This module stores self-check verdicts until the model's files, our code, a library, a driver or a chip changes."""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from studio.catalog.cards import Card
from studio.core.errors import StudioError
from studio.core.files import write_atomically
from studio.core.paths import PACKAGE, Paths
from studio.core.plan import Plan
from studio.engines.cache import fingerprint
from studio.engines.environment import read_vnni_override
from studio.hardware.machine import Machine, installed_versions
from studio.hardware.verdicts import SelfCheckVerdict

# A single crash or hang may come from another program, so only repeated ones outlast a restart.
MIN_REMEMBERED_CRASHES = 2
MAX_CRASH_AGE_S = 7 * 24 * 3600
# A change to any of these source files, relative to the package, invalidates a family's verdicts.
CHECKED_CODE = ("engines/**/*.py", "nn/*.py", "music/*.py", "families/{family}/**/*.py", "workers/self_check.py")


class StoredVerdict(BaseModel):
    """A self-check verdict as it is written to disk, with the conditions under which it was reached."""

    circumstances: str  # a fingerprint of the model's files, the code, the libraries and the hardware
    plan: Plan
    verdict: SelfCheckVerdict
    weights: str = ""  # the fingerprint of a fine-tune, if the verdict applies only to that
    crashes: int = 0  # the consecutive checks, up to this one, that crashed or hung
    checked_at: float = 0.0

    @property
    def holds_after_restart(self) -> bool:
        is_recent = 0 <= time.time() - self.checked_at < MAX_CRASH_AGE_S
        return self.verdict.lasting and (not self.crashes or (self.crashes >= MIN_REMEMBERED_CRASHES and is_recent))


class VerdictStore:
    """The store reads and writes self-check verdicts, with one JSON file for each model and plan.

    The files are in the model's folder of the compiled cache, so clearing that gives every plan another chance. A
    verdict that is temporary, or cannot be written, is kept in memory.
    """

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._unwritten: dict[Path, StoredVerdict] = {}
        self._checked_since_start: set[float] = set()  # the `checked_at` of the records made since this studio started

    def read_current(self, machine: Machine, card: Card, weights: str = "") -> dict[Plan, SelfCheckVerdict]:
        """Return the verdicts that still apply. A fine-tune's own verdict overrides that of the published weights."""
        records = self._read_records(machine, card).values()
        valid = [one for one in records if one.holds_after_restart or one.checked_at in self._checked_since_start]
        published = {one.plan: one.verdict for one in valid if not one.weights}
        return published | {one.plan: one.verdict for one in valid if one.weights == weights}

    def read_latest(self, machine: Machine, card: Card) -> dict[Plan, SelfCheckVerdict]:
        """Return the latest verdicts on the published weights, including crashes that no longer rule a plan out."""
        return {one.plan: one.verdict for one in self._read_records(machine, card).values() if not one.weights}

    def record(self, machine: Machine, card: Card, plan: Plan, verdict: SelfCheckVerdict, weights: str = "") -> None:
        """Store a verdict. A fine-tune's pass also counts for the published weights, but its failure does not.

        A fine-tune may overflow where the published weights do not.
        """
        if weights and not verdict.failures:
            self.record(machine, card, plan, verdict)
        name = "-".join(filter(None, ["check", plan.engine, plan.device.replace(":", ""), plan.precision, weights]))
        path = self._paths.compiled / card.id / f"{name}.json"
        earlier = self._read_records(machine, card).get(path)
        earlier_crashes = earlier.crashes if earlier else 0
        record = StoredVerdict(
            circumstances=self._fingerprint_conditions(machine, card),
            plan=plan,
            verdict=verdict,
            weights=weights,
            crashes=earlier_crashes + 1 if verdict.crashed else 0,
            checked_at=time.time(),
        )
        self._checked_since_start.add(record.checked_at)
        self._write(path, record)

    def mark_reported(self, machine: Machine, card: Card, plan: Plan, weights: str = "") -> None:
        for path, record in self._read_records(machine, card).items():
            if record.plan == plan and record.weights in ("", weights) and not record.verdict.told:
                told = record.verdict.model_copy(update={"told": True})
                self._write(path, record.model_copy(update={"verdict": told}))

    def _read_records(self, machine: Machine, card: Card) -> dict[Path, StoredVerdict]:
        folder = self._paths.compiled / card.id
        records = {}
        for path in folder.glob("check-*.json"):
            with suppress(OSError, ValueError):
                records[path] = StoredVerdict.model_validate_json(path.read_bytes())
        records |= {path: record for path, record in self._unwritten.copy().items() if path.parent == folder}
        now = self._fingerprint_conditions(machine, card)
        return {path: record for path, record in records.items() if record.circumstances == now}

    def _write(self, path: Path, record: StoredVerdict) -> None:
        self._unwritten[path] = record
        if record.verdict.lasting:
            with suppress(StudioError):
                write_atomically(path, record.model_dump_json().encode())
                del self._unwritten[path]

    def _fingerprint_conditions(self, machine: Machine, card: Card) -> str:
        files = []
        for file in card.files:
            with suppress(OSError):
                stat = card.path(self._paths.models, file).stat()
                files.append((stat.st_size, stat.st_mtime_ns))
        hardware = machine.model_dump(exclude={"memory_gb", "cores"})
        return fingerprint(
            [], files, installed_versions(), hardware, read_vnni_override(), _code_fingerprint(card.family)
        )


@cache
def _code_fingerprint(family: str) -> str:
    """Hash the code that a self-check tests, since a checkout's version number does not change with a bug fix."""
    files = []
    for pattern in CHECKED_CODE:
        files += sorted(PACKAGE.glob(pattern.format(family=family)))
    return fingerprint(files)
