"""What the self-check found, remembered until the model's files, the libraries, the drivers or the chips change."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from studio.core.errors import StudioError
from studio.core.files import write_whole
from studio.core.places import Places
from studio.core.plan import Plan
from studio.engines.cache import fingerprint
from studio.manager.cards import Card
from studio.manager.hardware import Machine, versions

# Relative distance from float32 past which a stage is wrong, not just rounded.
TOLERANCES = {"fp32": 0.02, "fp16": 0.25, "bf16": 0.25, "int8": 0.25, "int4": 0.7}


class Verdict(BaseModel):
    model_config = ConfigDict(frozen=True)

    fault: Literal["parted", "nan", "error", "crash", "hang", "memory"] | None = None
    stage: str = ""  # the furthest from float32
    distance: float = 0.0
    cause: str = ""
    lasting: bool = True  # false if it says more about this moment, or these weights, than about the plan
    told: bool = True  # false until a job has said that it stepped down for this

    @property
    def fatal(self) -> bool:
        """Wrong numbers may still be wanted, by someone who names the plan."""
        return self.fault not in (None, "parted")

    @property
    def gravity(self) -> int:
        return bool(self.fault) + self.fatal

    def __str__(self) -> str:
        stage = self.stage.replace("_", " ")
        return {
            None: f"passed its self-check, within {self.distance:.1e} of float32",
            "parted": f"gave wrong numbers in its self-check ({stage}, {self.distance:.0%} from float32)",
            "nan": f"gave NaN in its self-check ({stage})",
            "error": f"failed in its self-check ({self.cause})",
            "crash": "crashed in its self-check",
            "hang": "hung in its self-check",
            "memory": "ran out of memory in its self-check, and is tried again at the next start",
        }[self.fault]


class Record(BaseModel):
    circumstances: str
    plan: Plan
    verdict: Verdict
    weights: str = ""  # the fingerprint of the fine-tune that alone it speaks of


class Verdicts:
    """They lie among the model's compiled files, so clearing those gives every plan another chance."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._unwritten: dict[Path, Record] = {}

    def of(self, machine: Machine, card: Card, weights: str = "") -> dict[Plan, Verdict]:
        folder, records = self._places.compiled / card.id, []
        for path in folder.glob("check-*.json"):
            with suppress(OSError, ValueError):
                records.append(Record.model_validate_json(path.read_bytes()))
        records += [record for path, record in self._unwritten.items() if path.parent == folder]
        now = self._circumstances(machine, card)
        valid = [record for record in records if record.circumstances == now]
        return {one.plan: one.verdict for whose in ("", weights) for one in valid if one.weights == whose}

    def record(self, machine: Machine, card: Card, plan: Plan, verdict: Verdict, weights: str = "") -> None:
        """A fine-tune may overflow where the published weights do not, so its failure is its own."""
        if weights and not verdict.fault:
            self.record(machine, card, plan, verdict)
        record = Record(circumstances=self._circumstances(machine, card), plan=plan, verdict=verdict, weights=weights)
        name = "-".join(filter(None, ["check", plan.engine, plan.device.replace(":", ""), plan.precision, weights]))
        path = self._places.compiled / card.id / f"{name}.json"
        self._unwritten[path] = record
        if verdict.lasting:
            with suppress(StudioError):
                write_whole(path, record.model_dump_json().encode())
                del self._unwritten[path]

    def _circumstances(self, machine: Machine, card: Card) -> str:
        files = []
        for file in card.files:
            with suppress(OSError):
                stat = card.path(self._places.models, file).stat()
                files.append((stat.st_size, stat.st_mtime_ns))
        return fingerprint([], files, versions(), machine.model_dump(exclude={"memory_gb", "cores"}))
