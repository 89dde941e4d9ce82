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
from studio.jobs.speech.references import VoiceReferences
from studio.library.take import Take

SENTENCE = "The lighthouse keeper counted the ships as they came home at dusk."
REFERENCE = "We walked along the river until the lamps came on, and then we turned back."
Follow = Callable[[Callable[[ProgressCallback], Job[Take]]], Take]


@dataclass(frozen=True)
class StartupTimings:
    """A first take in a new worker."""

    compile_s: float  # with the self-check
    load_s: float
    generate_s: float
    memory_gb: float


@dataclass(frozen=True)
class MedianAndWorst:
    median: float
    worst: float

    @classmethod
    def of(cls, values: list[float]) -> "MedianAndWorst":
        return cls(round(median(values), 3), round(max(values), 3))


@dataclass(frozen=True)
class BenchmarkResult:
    model: str
    engine: str
    device: str
    precision: str
    recipe: dict[str, object]
    seconds: float  # of sound
    runs: int
    cold: StartupTimings
    warm: StartupTimings
    generate_s: MedianAndWorst
    first_audio_s: MedianAndWorst
    real_time_factor: MedianAndWorst
    memory_gb: float
    cache_gb: float
    warnings: list[str]


class Benchmark:
    """Its takes and compiled models go to a home of their own. Only its timings are kept, for the estimates."""

    def __init__(self, services: Services, follow: Follow, download: bool = False) -> None:
        self._services, self._follow, self._download = services, follow, download

    def run_default(self, card: Card, runs: int) -> BenchmarkResult:
        """On the card's own short request. A model that clones is given a recording of Piper."""
        task, options = card.tasks[0], {"seed": 1, **card.bench}
        self._require_consent(card)
        with self._scratch(PlanPreference()) as services:
            if task == "speak":
                options["text"] = SENTENCE
            if card.accepts(task, ["ref_audio"]):
                recording = self._take(
                    services, services.resolver.resolve(Recipe("speak", "piper", {"text": REFERENCE, "seed": 1}))
                )
                options |= {"ref_audio": str(recording.path), "ref_text": REFERENCE}
                services.models.pool.close()
            return self.run(Recipe(task, card.id, options), runs)

    def run(self, recipe: Recipe, runs: int) -> BenchmarkResult:
        resolved = self._services.resolver.resolve(recipe)
        with self._scratch(
            resolved.preference
            if resolved.preference.explicit_choices()
            else self._services.models.planner.read_preference(resolved.card)
        ) as services:
            resolved = replace(
                resolved, preference=services.models.preference, references=_encoded_in(resolved, services.paths)
            )
            cold, warnings = self._start(services, resolved)
            warm, _ = self._start(services, resolved)
            with MemoryMeter() as meter:
                takes = [self._take(services, resolved) for _ in range(runs)]
            return BenchmarkResult(
                model=resolved.card.id,
                engine=takes[0].engine,
                device=takes[0].device,
                precision=takes[0].precision,
                recipe=resolved.recipe,
                seconds=takes[0].seconds,
                runs=runs,
                cold=cold,
                warm=warm,
                generate_s=MedianAndWorst.of([take.timings["generate"] for take in takes]),
                first_audio_s=MedianAndWorst.of([take.timings["first_audio"] for take in takes]),
                real_time_factor=MedianAndWorst.of([take.timings["generate"] / take.seconds for take in takes]),
                memory_gb=round(max(meter.private_gb, warm.memory_gb), 2),
                cache_gb=round(sum(services.models.cache.sizes().values()) / 1e9, 2),
                warnings=warnings,
            )

    def _start(self, services: Services, resolved: ResolvedRecipe) -> tuple[StartupTimings, list[str]]:
        services.models.pool.close()
        with MemoryMeter() as meter:
            take = self._take(services, resolved)
        compile_s, load_s, generate_s = (take.timings[name] for name in ("compile", "load", "generate"))
        return StartupTimings(compile_s, load_s, generate_s, round(meter.private_gb, 2)), take.warnings

    def _take(self, services: Services, resolved: ResolvedRecipe) -> Take:
        return self._follow(partial(services.renderer.submit, resolved, download=self._download))

    def _require_consent(self, card: Card) -> None:
        if not self._download:
            self._services.models.store.require_consent(card)

    @contextmanager
    def _scratch(self, preference: PlanPreference) -> Iterator[Services]:
        """Among the compiled models, so that it is on their drive, and goes with them if this process is killed."""
        paths = self._services.paths
        with explain_write_errors(parent := paths.compiled / "bench"):
            parent.mkdir(parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
        with (
            scratch as home,
            closing(
                Services(Paths(Path(home), paths.models), preference, self._services.renderer.estimator)
            ) as services,
        ):
            yield services


def _encoded_in(resolved: ResolvedRecipe, paths: Paths) -> VoiceReferences | None:
    """So that the cold start encodes the voice, even if it has been used before."""
    if (found := resolved.references) is None:
        return None
    return replace(found, clips=replace(found.clips, encodings=paths.encodings))
