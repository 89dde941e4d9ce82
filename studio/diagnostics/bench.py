"""This module times a model on this computer: from an empty cache, from a full one, and then already loaded."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

from studio.app.services import Services
from studio.catalog.cards import Card, default_card
from studio.core.errors import InputError, explain_write_errors
from studio.core.events import ProgressCallback
from studio.core.options import Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.diagnostics.memory_meter import MemoryMeter
from studio.diagnostics.model_status import typical_task
from studio.hardware.planner import PlanPreference
from studio.jobs.estimates import TimeEstimator
from studio.jobs.models import ModelService
from studio.jobs.queue import Job
from studio.jobs.render import RenderService
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.library.take import Take
from studio.speech.cloning import CloningOptions

SENTENCE = "The lighthouse keeper counted the ships as they came home at dusk."
REFERENCE_TEXT = "We walked along the river until the lamps came on, and then we turned back."

# This starts a job, shows its progress and returns its take.
JobFollower = Callable[[Callable[[ProgressCallback], Job[Take]]], Take]


@dataclass(frozen=True)
class StartupTimings:
    """The time and peak memory of the first take in a new worker process."""

    compile_s: float  # including the self-check
    load_s: float
    generate_s: float
    memory_gb: float


@dataclass(frozen=True)
class MedianAndWorst:
    """The median and the largest value of one measurement over several runs."""

    median: float
    worst: float

    @classmethod
    def of(cls, values: list[float]) -> "MedianAndWorst":
        return cls(round(median(values), 3), round(max(values), 3))


@dataclass(frozen=True)
class BenchmarkResult:
    """The measurements of one recipe. The fields are the JSON keys of `tonewright bench`."""

    model: str
    engine: str
    device: str
    precision: str
    recipe: dict[str, object]
    seconds: float  # of audio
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
    """Measures how fast a model starts and generates on this computer, and how much memory it needs.

    Its takes and compiled models go to a temporary data folder. Only its timings are kept, to improve the estimates.
    """

    def __init__(
        self,
        paths: Paths,
        models: ModelService,
        resolver: RecipeResolver,
        estimator: TimeEstimator,
        follow: JobFollower,
        download: bool = False,
    ) -> None:
        self._paths = paths
        self._models = models
        self._resolver = resolver
        self._estimator = estimator
        self._follow = follow
        self._download = download

    def run_default(self, card: Card, runs: int) -> BenchmarkResult:
        """Time the short request on a model's card. A model that clones gets a recording of the default voice."""
        if not (task := typical_task(card)):
            raise InputError(f"{card.name} cannot be timed without a source; give a recipe that names one.")
        if not self._download:
            self._models.require_consent([card])
        declared = card.options(task.name)
        options = {"seed": 1, **card.bench}
        if text_option := declared.name_of(Role.TEXT):
            options[text_option] = SENTENCE
        with self._temporary_services(PlanPreference()) as services:
            if issubclass(declared, CloningOptions):
                recipe = Recipe(SPEAK.name, default_card(SPEAK.name).id, {"text": REFERENCE_TEXT, "seed": 1})
                recording = self._render(services.renderer, services.resolver.resolve(recipe))
                options |= {"ref_audio": str(recording.path), "ref_text": REFERENCE_TEXT}
                services.models.pool.close()
            return self.run(Recipe(task.name, card.id, options), runs)

    def run(self, recipe: Recipe, runs: int) -> BenchmarkResult:
        """Time a recipe's cold start, its warm start, and then `runs` takes with the model loaded."""
        resolved = self._resolver.resolve(recipe)
        preference = resolved.preference
        if not preference.explicit_choices():
            preference = self._models.planner.read_preference(resolved.card)
        with self._temporary_services(preference) as services:
            # With an empty folder of encodings, the cold start encodes the voice even if it has been used before.
            resolved = replace(resolved.with_encodings(services.paths.encodings), preference=preference)
            cold, warnings = self._time_startup(services, resolved)
            warm, _ = self._time_startup(services, resolved)
            with MemoryMeter() as meter:
                takes = [self._render(services.renderer, resolved) for _ in range(runs)]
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

    def _time_startup(self, services: Services, resolved: ResolvedRecipe) -> tuple[StartupTimings, list[str]]:
        """Render a take in a new worker, and return its timings and warnings."""
        services.models.pool.close()
        with MemoryMeter() as meter:
            take = self._render(services.renderer, resolved)
        timings = take.timings
        startup = StartupTimings(timings["compile"], timings["load"], timings["generate"], round(meter.private_gb, 2))
        return startup, take.warnings

    def _render(self, renderer: RenderService, resolved: ResolvedRecipe) -> Take:
        return self._follow(partial(renderer.submit, resolved, download=self._download))

    @contextmanager
    def _temporary_services(self, preference: PlanPreference) -> Iterator[Services]:
        """Open services on an empty data folder that shares the real models root.

        The folder is among the compiled models, so that it is on their drive, and is cleared with them if this process
        is killed.
        """
        parent = self._paths.compiled / "bench"
        with explain_write_errors(parent):
            parent.mkdir(parents=True, exist_ok=True)
            temporary = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
        with temporary as home:
            paths = Paths(Path(home), self._paths.models)
            with closing(Services(paths, preference, self._estimator)) as services:
                yield services
