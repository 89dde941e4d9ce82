"""This module is how the web UI, the command line, the API and `Studio` plan, start, fix and export narrations."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from studio.core.errors import InputError
from studio.core.events import ProgressCallback
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.documents.manuscript import Manuscript
from studio.jobs.models import ModelService
from studio.jobs.queue import Job, JobQueue
from studio.jobs.speech.batches import BatchRunner
from studio.jobs.speech.transcriber import Transcriber
from studio.library.narration_captions import untimed_passages
from studio.library.narration_folder import split_version_id
from studio.library.narration_records import ExportedFile, Narration, NarrationOptions, NarrationResult
from studio.library.narrations import NarrationLibrary
from studio.narration.exporting import NarrationExporter
from studio.narration.fixes import add_fix, carry_over_fixes, remove_fixes
from studio.narration.job import NarrationJob
from studio.narration.matching import continue_narration
from studio.narration.outputs import NarrationOutputs
from studio.narration.planning import NarrationPlanner
from studio.narration.recipes import NARRATE_TASK, NarrationSource, parse_recipe
from studio.narration.script import NarrationScript
from studio.narration.word_times import align_untimed_passages

RunnerFactory = Callable[[Job], BatchRunner]


class NarrationService:
    """Plans narrations and fixes to them, and queues the jobs that speak and export them.

    Each `plan` method checks a request and returns a `NarrationJob` without changing anything. `start` then saves the
    request as a version and queues it.
    """

    def __init__(
        self,
        library: NarrationLibrary,
        planner: NarrationPlanner,
        models: ModelService,
        transcriber: Transcriber,
        local_runner: RunnerFactory,
        queue: JobQueue,
        paths: Paths,
    ) -> None:
        self.library = library
        self._planner = planner
        self._models = models
        self._transcriber = transcriber
        self._exporter = NarrationExporter(library, transcriber)
        self._local_runner = local_runner
        self._queue = queue
        self._paths = paths
        self._started: dict[str, tuple[Narration, Job]] = {}  # keyed by version id

    def next_version(self, manuscript: Manuscript, options: NarrationOptions, source: str = "") -> Narration:
        """Return the next version of the narration that this text continues, with its fixes, or a new narration."""
        request = Narration(manuscript=manuscript, direction=self._planner.with_voice_ids(options), source=source)
        return continue_narration(request, self.library)

    def preview(self, narration: Narration) -> NarrationScript:
        """Return the words that would be spoken. This needs no voice, and loads no model."""
        return self._planner.preview(narration)

    def plan(self, narration: Narration, folder: Path | None = None) -> NarrationJob:
        """Plan a new request. Relative file names are looked for in `folder`; None confines them to the library."""
        return self._planner.plan(narration, folder, book_cover=None)

    def plan_source(self, source: NarrationSource, options: NarrationOptions, folder: Path | None) -> NarrationJob:
        """Plan the next version of a text that has just been read, with its file's cover unless another is named."""
        narration = self.next_version(source.manuscript, options, source.key)
        book_cover = None if options.cover else source.read_cover()
        return replace(self._planner.plan(narration, folder, book_cover), source_file=source.file)

    def plan_recipe(self, recipe: Recipe) -> NarrationJob:
        """Plan a recipe of the task `narrate`. One with no folder reaches only the library and the models root."""
        return self.plan_source(*parse_recipe(recipe, self._paths), recipe.folder)

    def plan_resume(self, version_id: str) -> NarrationJob:
        """Plan to finish a version that was interrupted, or whose audio was lost."""
        return self._planner.plan_stored(self.library.require(version_id))

    def plan_fix(self, version_id: str, audio: str, number: int, text: str) -> NarrationJob:
        """Plan to replace the words of one passage. The same words ask for another reading of them.

        `audio` is the name of the audio that the user was shown, which guards against a result that has changed since.
        """
        narration = self._with_latest_fixes(version_id)
        result = self.library.result(version_id)
        if not result or result.audio != audio or number not in range(len(result.passages)):
            raise InputError("The narration has just changed; make the fix again.")
        return self._planner.plan_stored(add_fix(narration, result.passages[number], text))

    def plan_undo(self, version_id: str, fix_ids: Iterable[str]) -> NarrationJob:
        """Plan a version without these fixes."""
        return self._planner.plan_stored(remove_fixes(self._with_latest_fixes(version_id), fix_ids))

    def require_consent(self, narration_job: NarrationJob) -> None:
        """Refuse a narration that needs a large download."""
        for resolved in narration_job.speaker_recipes():
            self._models.require_consent(resolved.bundles)

    def start(
        self,
        narration_job: NarrationJob,
        on_progress: ProgressCallback | None = None,
        *,
        download: bool = False,
        runner: RunnerFactory | None = None,
    ) -> Job[NarrationResult]:
        """Save the request in the library, so that it can always be resumed, and queue its job.

        `download` allows fetching a large model. `runner` speaks the passages elsewhere, such as on a cluster.
        """
        if not (download or runner):
            self.require_consent(narration_job)
        narration_job = replace(narration_job, narration=self._save_version(narration_job))
        make_runner = runner or self._local_runner

        def work(job: Job[NarrationResult]) -> NarrationResult:
            return narration_job.run(self.library, self._transcriber, self._paths, make_runner(job), job)

        job = Job(NARRATE_TASK, narration_job.script.title, work, on_progress)
        job.warnings = list(narration_job.warnings)
        job.model = narration_job.cards[0].id
        job.expected_s = narration_job.expected_s
        self._started = {name: (request, other) for name, (request, other) in self._started.items() if other.active}
        self._started[narration_job.narration.version_id] = narration_job.narration, job
        return self._queue.add(job)

    def export(
        self,
        result: NarrationResult,
        outputs: NarrationOutputs,
        inputs: Sequence[Path] = (),
        on_progress: ProgressCallback | None = None,
    ) -> Job[list[ExportedFile]]:
        """Queue the export of a finished version, since a long book takes minutes to encode."""
        return self._queue.add(self.create_export_job(result, outputs, inputs, on_progress))

    def create_export_job(
        self,
        result: NarrationResult,
        outputs: NarrationOutputs,
        inputs: Sequence[Path],
        on_progress: ProgressCallback | None = None,
    ) -> Job[list[ExportedFile]]:
        """Return a job, not yet queued, that writes the outputs and replaces none of the `inputs`."""
        title = result.tags.get("title", "")
        return Job(NARRATE_TASK, title, lambda job: self._exporter.write(result, outputs, job, inputs), on_progress)

    def create_download_job(self, result: NarrationResult, suffix: str, *, recipe: bool = True) -> Job[Path]:
        """Return a job, not yet queued, that exports into the library in the format that the suffix names."""
        title = result.tags.get("title", "")
        return Job(NARRATE_TASK, title, partial(self._exporter.write_download, result, suffix, recipe=recipe))

    def time_words(self, result: NarrationResult) -> None:
        """Wait until every word of a version has its time. That takes a job only if its model gave no times."""
        if untimed_passages(result, self.library.passages):
            work = partial(align_untimed_passages, result, self.library, self._transcriber)
            self._queue.add(Job(NARRATE_TASK, result.tags.get("title", ""), work)).result()

    def active_jobs(self, narration_id: str) -> dict[str, Job]:
        """Return the running and queued jobs of one narration, keyed by version id."""
        return {
            version_id: job
            for version_id, (request, job) in self._started.items()
            if request.id == narration_id and job.active
        }

    def _with_latest_fixes(self, version_id: str) -> Narration:
        """Return a version's text and settings, with the fixes of its narration's latest version."""
        narration = self.library.require(version_id)
        narration_id, _ = split_version_id(version_id)
        latest = self.library.latest(self.library.versions(narration_id)) or narration
        return narration.model_copy(update={"fixes": carry_over_fixes(latest, narration), "redos": latest.redos})

    def _save_version(self, narration_job: NarrationJob) -> Narration:
        """Save the request as a version. It replaces a queued version that has the same settings."""
        narration = narration_job.narration
        for version_id, job in self.active_jobs(narration.id).items():
            other, _ = self._started[version_id]
            if narration.is_same_request(other) and not job.stopping:
                raise InputError("That narration is already under way.")
            if job.state == "queued" and narration.has_same_settings(other):
                job.stop()
                self._queue.forget(job.id)
        busy = self.active_jobs(narration.id)
        # If another process is making this narration, the lock refuses the request before anything is written.
        with nullcontext() if busy else self.library.lock(narration.id):
            for file, name in narration_job.copies.items():
                self.library.files.save_copy(file, name)
            if narration_job.cover:
                self.library.files.save_cover(narration_job.cover)
            return self.library.add(narration, busy)
