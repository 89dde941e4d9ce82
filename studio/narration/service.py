"""What the page and the command line can do with a narration."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from studio.app.services import Services
from studio.core.errors import InputError
from studio.core.events import ProgressCallback
from studio.documents.manuscript import Manuscript
from studio.jobs.queue import Job
from studio.jobs.speech.batches import BatchRunner
from studio.library.narration_records import Narration, NarrationOptions, NarrationResult
from studio.library.narrations import split_version_id
from studio.narration.casting import with_voice_ids
from studio.narration.fixes import carried_fixes, with_fix, without_fixes
from studio.narration.job import NarrationJob
from studio.narration.matching import continue_narration
from studio.narration.planning import Planning
from studio.narration.script import NarrationScript

NARRATE_TASK = "narrate"


class NarrationService:
    def __init__(self, services: Services, folder: Path | None) -> None:
        """`folder` is where files that a request names are looked for. None confines it to the library."""
        self._services, self.library = services, services.narrations
        self._new, self._stored = Planning(services, folder), Planning(services, services.paths.library, is_stored=True)
        self._jobs: dict[str, tuple[Narration, Job]] = {}  # by version

    def next_version(self, manuscript: Manuscript, direction: NarrationOptions, source: str = "") -> Narration:
        """Return the next version of the narration that this text continues, with its fixes, or else a new one."""
        direction = with_voice_ids(direction, self._services.voices)
        return continue_narration(Narration(manuscript=manuscript, direction=direction, source=source), self.library)

    def preview(self, narration: Narration) -> NarrationScript:
        return self._new.script(narration)

    def plan(self, narration: Narration) -> NarrationJob:
        return self._new.narration_job(narration)

    def expected_s(self, narration_job: NarrationJob) -> float:
        """Of speaking it all, if none of it is kept yet."""
        return sum(self._services.renderer.estimator.total_s(part) for part in narration_job.speaker_recipes())

    def start(
        self,
        narration_job: NarrationJob,
        on_progress: ProgressCallback | None = None,
        *,
        download: bool = False,
        runner: Callable[[Job], BatchRunner] | None = None,
    ) -> Job[NarrationResult]:
        """It is in the library from now on, so that it can be resumed whatever happens."""
        services = self._services
        if not (download or runner):
            for part in narration_job.speaker_recipes():
                services.models.require_consent(part.bundles)
        narration_job = replace(narration_job, narration=self._store(narration_job))

        def work(job: Job[NarrationResult]) -> NarrationResult:
            return narration_job.make(
                self.library, services.transcriber, services.paths, (runner or services.renderer.batch_runner)(job), job
            )

        job = Job(NARRATE_TASK, narration_job.script.title, work, on_progress)
        job.warnings, job.model = list(narration_job.warnings), next(iter(narration_job.orders.values())).card.id
        job.expected_s = self.expected_s(narration_job)
        self._jobs = {name: entry for name, entry in self._jobs.items() if entry[1].active}
        self._jobs[narration_job.narration.version_id] = narration_job.narration, job
        return services.queue.add(job)

    def plan_resume(self, version_id: str) -> NarrationJob:
        return self._stored.narration_job(self.library.require(version_id))

    def plan_fix(self, version_id: str, audio: str, number: int, text: str) -> NarrationJob:
        """Change one passage of the result that has this `audio`, or ask for the same words again."""
        narration, result = self._with_latest_fixes(version_id), self.library.result(version_id)
        if not result or result.audio != audio or number not in range(len(result.passages)):
            raise InputError("The narration has just changed; make the fix again.")
        return self._stored.narration_job(with_fix(narration, result.passages[number], text))

    def plan_undo(self, version_id: str, fix_ids: Iterable[str]) -> NarrationJob:
        return self._stored.narration_job(without_fixes(self._with_latest_fixes(version_id), fix_ids))

    def export(
        self, result: NarrationResult, path: Path, on_progress: ProgressCallback | None = None, *, recipe: bool = True
    ) -> Job[None]:
        def work(job: Job[None]) -> None:
            self.library.export(result, path, job.report_or_stop, recipe=recipe)

        return self._services.queue.add(Job(NARRATE_TASK, result.tags.get("title", ""), work, on_progress))

    def active_jobs(self, narration_id: str) -> dict[str, Job]:
        """Return the jobs that are making its versions, or waiting to, by the versions' ids."""
        return {name: job for name, (one, job) in self._jobs.items() if one.id == narration_id and job.active}

    def _with_latest_fixes(self, version_id: str) -> Narration:
        """Return a version's text and settings, with the fixes that its narration has now."""
        narration = self.library.require(version_id)
        latest = self.library.latest(self.library.versions(split_version_id(version_id)[0])) or narration
        return narration.model_copy(update={"fixes": carried_fixes(latest, narration), "redos": latest.redos})

    def _store(self, narration_job: NarrationJob) -> Narration:
        """Save it as a version, in place of one that is still waiting with the same settings."""
        narration = narration_job.narration
        for version_id, job in self.active_jobs(narration.id).items():
            other = self._jobs[version_id][0]
            if narration.is_same_request(other) and not job.stopping:
                raise InputError("That narration is already under way.")
            if job.state == "queued" and narration.has_same_settings(other):
                job.stop()
                self._services.queue.forget(job.id)
        busy = self.active_jobs(narration.id)
        # If another process is making it, this is refused before anything is written.
        with nullcontext() if busy else self.library.lock(narration.id):
            for file, name in narration_job.copies.items():
                self.library.files.save_copy(file, name)
            return self.library.add(narration, busy)
