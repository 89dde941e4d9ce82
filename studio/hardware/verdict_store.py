"""The self-check's verdicts, remembered until the model's files, our code, a library, a driver or a chip changes."""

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

CRASHES_TO_REMEMBER = 2  # checks in a row; one crash or hang may come from whatever else the computer was doing
CRASH_REMEMBERED_S = 7 * 24 * 3600


class StoredVerdict(BaseModel):
    circumstances: str
    plan: Plan
    verdict: SelfCheckVerdict
    weights: str = ""  # the fingerprint of the fine-tune that alone it speaks of
    crashes: int = 0  # checks in a row, up to this one, that met a crash or a hang
    checked_at: float = 0.0

    @property
    def holds_after_restart(self) -> bool:
        is_recent = 0 <= time.time() - self.checked_at < CRASH_REMEMBERED_S
        return self.verdict.lasting and (not self.crashes or (self.crashes >= CRASHES_TO_REMEMBER and is_recent))


class VerdictStore:
    """They lie among the model's compiled files, so clearing those gives every plan another chance."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._unwritten: dict[Path, StoredVerdict] = {}
        self._checked_now: set[float] = set()  # the `checked_at` of the records made since this studio started

    def of(self, machine: Machine, card: Card, weights: str = "") -> dict[Plan, SelfCheckVerdict]:
        """Return the verdicts that are in force."""
        records = self._records(machine, card).values()
        valid = [one for one in records if one.holds_after_restart or one.checked_at in self._checked_now]
        return {one.plan: one.verdict for whose in ("", weights) for one in valid if one.weights == whose}

    def latest(self, machine: Machine, card: Card) -> dict[Plan, SelfCheckVerdict]:
        """Return the last verdicts on the published weights, with the crashes that no longer rule anything out."""
        return {one.plan: one.verdict for one in self._records(machine, card).values() if not one.weights}

    def record(self, machine: Machine, card: Card, plan: Plan, verdict: SelfCheckVerdict, weights: str = "") -> None:
        """A fine-tune may overflow where the published weights do not, so its failure is its own."""
        if weights and not verdict.failures:
            self.record(machine, card, plan, verdict)
        name = "-".join(filter(None, ["check", plan.engine, plan.device.replace(":", ""), plan.precision, weights]))
        path = self._paths.compiled / card.id / f"{name}.json"
        earlier = self._records(machine, card).get(path)
        record = StoredVerdict(
            circumstances=self._circumstances(machine, card),
            plan=plan,
            verdict=verdict,
            weights=weights,
            crashes=1 + (earlier.crashes if earlier else 0) if verdict.crashed else 0,
            checked_at=time.time(),
        )
        self._checked_now.add(record.checked_at)
        self._write(path, record)

    def mark_reported(self, machine: Machine, card: Card, plan: Plan, weights: str = "") -> None:
        for path, record in self._records(machine, card).items():
            if record.plan == plan and record.weights in ("", weights) and not record.verdict.told:
                told = record.verdict.model_copy(update={"told": True})
                self._write(path, record.model_copy(update={"verdict": told}))

    def _records(self, machine: Machine, card: Card) -> dict[Path, StoredVerdict]:
        folder, records = self._paths.compiled / card.id, {}
        for path in folder.glob("check-*.json"):
            with suppress(OSError, ValueError):
                records[path] = StoredVerdict.model_validate_json(path.read_bytes())
        records |= {path: record for path, record in self._unwritten.copy().items() if path.parent == folder}
        now = self._circumstances(machine, card)
        return {path: record for path, record in records.items() if record.circumstances == now}

    def _write(self, path: Path, record: StoredVerdict) -> None:
        self._unwritten[path] = record
        if record.verdict.lasting:
            with suppress(StudioError):
                write_atomically(path, record.model_dump_json().encode())
                del self._unwritten[path]

    def _circumstances(self, machine: Machine, card: Card) -> str:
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
    """A checkout's version number stays the same when a fault in it is fixed, so the code itself counts."""
    patterns = ("engines/**/*.py", "nn/*.py", f"families/{family}/*.py", "workers/self_check.py")
    return fingerprint(path for pattern in patterns for path in sorted(PACKAGE.glob(pattern)))
