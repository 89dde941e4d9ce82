"""Timing a model on this computer: from an empty cache, from a full one, and then loaded."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

from studio.app.services import Services
from studio.catalog.cards import Card
from studio.core.errors import explain_write_errors
from studio.core.events import ProgressCallback
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.diagnostics.memory_meter import MemoryMeter
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.references import References
from studio.library.take import Take

SENTENCE = "The lighthouse keeper counted the ships as they came home at dusk."
REFERENCE = "We walked along the river until the lamps came on, and then we turned back."
Follow = Callable[[Callable[[ProgressCallback], Job[Take]]], Take]


@dataclass(frozen=True)
class Start:
    """A first take in a new worker."""

    compile_s: float  # with the self-check
    load_s: float
    generate_s: float
    memory_gb: float


@dataclass(frozen=True)
class Spread:
    median: float
    worst: float

    @classmethod
    def of(cls, values: list[float]) -> "Spread":
        return cls(round(median(values), 3), round(max(values), 3))


@dataclass(frozen=True)
class Result:
    model: str
    engine: str
    device: str
    precision: str
    recipe: dict[str, object]
    seconds: float  # of sound
    runs: int
    cold: Start
    warm: Start
    generate_s: Spread
    first_audio_s: Spread
    real_time_factor: Spread
    memory_gb: float
    cache_gb: float
    warnings: list[str]


class Bench:
    """Its takes and compiled models go to a home of their own. Only its timings are kept, for the estimates."""

    def __init__(self, services: Services, follow: Follow, download: bool = False) -> None:
        self._services, self._follow, self._download = services, follow, download

    def usual(self, card: Card, runs: int) -> Result:
        """On the card's own short request. A model that clones is given a recording of Piper."""
        task, options = card.tasks[0], {"seed": 1, **card.bench}
        self._require_consent(card)
        with self._scratch(PlanPreference()) as services:
            if task == "speak":
                options["text"] = SENTENCE
            if card.takes(task, ["ref_audio"]):
                recording = self._take(
                    services, services.order(Recipe("speak", "piper", {"text": REFERENCE, "seed": 1}))
                )
                options |= {"ref_audio": str(recording.path), "ref_text": REFERENCE}
                services.pool.close()
            return self.timed(Recipe(task, card.id, options), runs)

    def timed(self, recipe: Recipe, runs: int) -> Result:
        order = self._services.order(recipe)
        with self._scratch(
            order.preference
            if order.preference.explicit_choices()
            else self._services.planner.read_preference(order.card)
        ) as services:
            order = replace(order, preference=services.preference, references=_encoded_in(order, services.paths))
            cold, warnings = self._start(services, order)
            warm, _ = self._start(services, order)
            with MemoryMeter() as meter:
                takes = [self._take(services, order) for _ in range(runs)]
            return Result(
                model=order.card.id,
                engine=takes[0].engine,
                device=takes[0].device,
                precision=takes[0].precision,
                recipe=order.recipe,
                seconds=takes[0].seconds,
                runs=runs,
                cold=cold,
                warm=warm,
                generate_s=Spread.of([take.timings["generate"] for take in takes]),
                first_audio_s=Spread.of([take.timings["first_audio"] for take in takes]),
                real_time_factor=Spread.of([take.timings["generate"] / take.seconds for take in takes]),
                memory_gb=round(max(meter.private_gb, warm.memory_gb), 2),
                cache_gb=round(sum(services.cache.sizes().values()) / 1e9, 2),
                warnings=warnings,
            )

    def _start(self, services: Services, order: ResolvedRecipe) -> tuple[Start, list[str]]:
        services.pool.close()
        with MemoryMeter() as meter:
            take = self._take(services, order)
        compile_s, load_s, generate_s = (take.timings[name] for name in ("compile", "load", "generate"))
        return Start(compile_s, load_s, generate_s, round(meter.private_gb, 2)), take.warnings

    def _take(self, services: Services, order: ResolvedRecipe) -> Take:
        return self._follow(partial(services.submit, order, download=self._download))

    def _require_consent(self, card: Card) -> None:
        if not self._download:
            self._services.store.require_consent(card)

    @contextmanager
    def _scratch(self, preference: PlanPreference) -> Iterator[Services]:
        """Among the compiled models, so that it is on their drive, and goes with them if this process is killed."""
        paths = self._services.paths
        with explain_write_errors(parent := paths.compiled / "bench"):
            parent.mkdir(parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
        with scratch as home, closing(Services(Paths(Path(home), paths.models), preference)) as services:
            services.pace = self._services.pace
            yield services


def _encoded_in(order: ResolvedRecipe, paths: Paths) -> References | None:
    """So that the cold start encodes the voice, even if it has been used before."""
    if (found := order.references) is None:
        return None
    return replace(found, clips=replace(found.clips, encodings=paths.encodings))
