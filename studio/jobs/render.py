"""Making one take: fetch the model, load it, run it, finish the audio and save it."""

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from studio.core.errors import StudioError
from studio.core.events import Audio, Event, Progress, WarningEvent
from studio.core.files import require_space, write_atomically
from studio.core.log import logger
from studio.core.plan import Plan
from studio.jobs.estimates import Countdown
from studio.jobs.postprocess import finished
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import LocalBatchRunner
from studio.jobs.speech.proofed_take import proofed_pieces
from studio.library.take import Take, exported_tags, take_bytes
from studio.library.takes import TakeLibrary
from studio.workers.channel import RunRequest
from studio.workers.worker import Worker

BYTES_PER_S = 400_000  # of float stereo at 48 kHz


@dataclass(frozen=True)
class RenderResult:
    audio: Audio
    plan: Plan
    timings: dict[str, float]


@dataclass
class TakeRenderer:
    order: ResolvedRecipe
    job: Job[Take]
    countdown: Countdown
    rescue: Path | None = None  # where the audio goes if the library cannot take it
    rescue_recipe: bool = True  # whether that file's tag has the recipe

    def __post_init__(self) -> None:
        self._pieces: list[Audio] = []
        self._timings = dict.fromkeys(("load", "compile", "generate", "first_audio"), 0.0)
        self._started = 0.0

    def make(self, runner: LocalBatchRunner, library: TakeLibrary) -> Take:
        require_space(library.folder, round(self.order.options.expected_s() * BYTES_PER_S))
        library.check()
        return self.save(self.perform(runner), library)

    def perform(self, runner: LocalBatchRunner) -> RenderResult:
        order, store = self.order, runner.store
        for bundle in order.bundles:
            store.download(bundle, self._report_download)
        checked = order.options.check_files(order.card.folder(store.root))  # again: they may only now have arrived
        self.job.warnings += [warning for warning in checked if warning not in self.job.warnings]
        if getattr(order.options, "proof", False):
            self.job.remaining_s = lambda: self.job.progress.remaining_s
            audio = finished(proofed_pieces(order, runner, self.job), order)
            return RenderResult(audio, runner.account.plan or order.plan, runner.account.timings())
        with runner.loader.loaded(order, self.job, self._hear) as loaded:
            order = self.order = loaded.order
            logger.info("{} with {} on {}: {}", order.task, order.card.id, order.plan, order.plan.reason)
            self._timings |= {"load": loaded.load_s, "compile": loaded.compile_s}
            self._generate(loaded.worker)
        self._hear(Progress("save", "Saving"))
        return RenderResult(finished(self._pieces, order), order.plan, self._timings)

    def _generate(self, worker: Worker) -> None:
        self._started = time.perf_counter()
        order = self.order
        compile_s = worker.run(
            RunRequest(order.options, order.references.clips if order.references else order.source, order.raw),
            self._hear,
        )
        self._timings["compile"] += compile_s
        self._timings["generate"] = time.perf_counter() - self._started - compile_s
        self._timings["first_audio"] = max(self._timings["first_audio"] - compile_s, 0)

    def _report_download(self, progress: Progress) -> None:
        self.job.end_if_stopped()
        self._hear(progress)

    def _hear(self, event: Event) -> None:
        match event:
            case Progress():
                self.countdown.note(event)
                self.job.report(event)
            case WarningEvent():
                self.job.warnings.append(event.text)
            case Audio():
                if not self._pieces:
                    self._timings["first_audio"] = time.perf_counter() - self._started
                self._pieces.append(event)

    def save(self, performance: RenderResult, library: TakeLibrary) -> Take:
        order, audio = replace(self.order, plan=performance.plan), performance.audio
        take = library.draft(
            audio,
            raw=order.raw,
            title=order.options.title(),
            recipe=order.recipe,
            engine=order.plan.engine,
            device=order.plan.device,
            precision=order.plan.precision,
            warnings=list(self.job.warnings),
            timings={name: round(seconds, 3) for name, seconds in performance.timings.items()},
            parent=order.parent,
        )
        try:
            library.add(take := library.titled(take), audio)
        except StudioError as error:
            raise self._rescued(take, audio, error) from error
        logger.info("Saved {} in {}", take.id, take.timings)
        return take

    def _rescued(self, take: Take, audio: Audio, error: StudioError) -> StudioError:
        """The library has failed, but the wait should not be lost: any other disk will do."""
        if take.path.exists():  # only its record is missing
            return error.with_note(f"the take is safe at {take.path}")
        tags = exported_tags(take, recipe=self.rescue_recipe)
        for path in filter(None, [self.rescue, Path(tempfile.gettempdir(), take.path.name)]):
            with suppress(StudioError):
                write_atomically(path, take_bytes(take, audio, path.suffix.lower(), tags))
                return error.with_note(f"the take is safe at {path}")
        return error
