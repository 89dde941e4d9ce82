"""This module queues the jobs that the API's clients ask for, up to a limit, and remembers them for polling."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from studio.core.errors import BusyError, FieldError, InputError
from studio.core.formatting import shorten
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import TRANSCRIBE
from studio.jobs.playable import PlayableTranscript
from studio.jobs.queue import Job
from studio.jobs.render import RenderService
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.jobs.transcription import OnSegment, TranscriptionService
from studio.library.narration_records import NarrationResult
from studio.library.take import Take
from studio.library.transcript import Transcript
from studio.library.transcripts import TranscriptLibrary
from studio.narration.recipes import NARRATE_TASK
from studio.narration.service import NarrationService
from studio.server.protocol import NotFoundError
from studio.server.uploads import Upload

MAX_ACTIVE_JOBS = 16
MAX_ENDED_JOBS = 500
ApiJob = Job[Take] | Job[Transcript] | Job[NarrationResult]


class ApiJobs:
    """Submits the API's recipes up to a limit, and remembers their jobs so that clients can poll them."""

    def __init__(
        self,
        resolver: RecipeResolver,
        renderer: RenderService,
        transcription: TranscriptionService,
        transcripts: TranscriptLibrary,
        narration: NarrationService,
    ) -> None:
        self._resolver = resolver
        self._renderer = renderer
        self._transcription = transcription
        self._transcripts = transcripts
        self._narration = narration
        self._lock = threading.Lock()
        self._jobs: dict[str, ApiJob] = {}
        self._unlisted: list[Job[Transcript]] = []  # their requests wait for them, so nobody polls them

    def submit(self, recipe: Recipe) -> ApiJob:
        self.require_capacity()  # also checked first, since resolving a recipe may decode a long file
        start = self._plan(recipe)
        with self._admitting():
            return self._remember(start())

    def submit_upload(self, recipe: Recipe, upload: Upload) -> ApiJob:
        """Transcribe an upload into the library, together with a copy of its sound."""
        resolved = self._resolve_upload(recipe, upload)
        playable = PlayableTranscript(self._transcripts, upload.folder.path)
        with self._admitting():
            job = self._transcription.submit(resolved, playable=playable, on_end=upload.folder.delete)
            upload.folder.keep()
            return self._remember(job)

    def transcribe_unsaved(self, recipe: Recipe, upload: Upload, on_segment: OnSegment) -> Job[Transcript]:
        """Transcribe an upload for a request that waits, keeping neither the file nor the transcript."""
        resolved = self._resolve_upload(recipe, upload)
        with self._admitting():
            job = self._transcription.submit(resolved, save=False, on_segment=on_segment, on_end=upload.folder.delete)
            upload.folder.keep()
            self._unlisted = [*(other for other in self._unlisted if other.active), job]
            return job

    def all(self) -> list[ApiJob]:
        return list(self._jobs.copy().values())

    def require(self, job_id: str) -> ApiJob:
        if not (job := self._jobs.get(job_id)):
            raise NotFoundError(f"There is no job {shorten(job_id, 40)!r}; if it ended long ago, see the library.")
        return job

    def require_capacity(self) -> None:
        if sum(job.active for job in (*self.all(), *self._unlisted)) >= MAX_ACTIVE_JOBS:
            raise BusyError(
                f"The studio is busy with a full queue of {MAX_ACTIVE_JOBS} jobs; try again when one has ended."
            )

    def _plan(self, recipe: Recipe) -> Callable[[], ApiJob]:
        """Check a recipe, and return the function that queues it."""
        if recipe.task == NARRATE_TASK:
            return partial(self._narration.start, self._narration.plan_recipe(recipe))
        resolved = self._resolver.resolve(recipe)
        if resolved.makes_text:
            return partial(self._transcription.submit, resolved)
        return partial(self._renderer.submit, resolved, time_words=True)

    @contextmanager
    def _admitting(self) -> Iterator[None]:
        with self._lock:
            self.require_capacity()
            yield

    def _remember(self, job: ApiJob) -> ApiJob:
        self._jobs[job.id] = job
        ended = [other for other in self._jobs.values() if not other.active]
        for old in ended[:-MAX_ENDED_JOBS]:
            del self._jobs[old.id]
        return job

    def _resolve_upload(self, recipe: Recipe, upload: Upload) -> ResolvedRecipe:
        """Resolve a recipe with the upload as its source, in place of any that it names."""
        if recipe.task != TRANSCRIBE.name:
            raise FieldError.at("file", f"Only the task '{TRANSCRIBE.name}' takes a file; send other recipes as JSON.")
        source = self._resolver.card_for(recipe).options(recipe.task).names_of(Role.SOURCE)[0]
        recipe = replace(recipe, options={**recipe.options, source: upload.path.name}, folder=upload.folder.path)
        try:
            return self._resolver.resolve(recipe, source_name=upload.name)
        except FieldError:
            raise
        except InputError as error:
            raise FieldError.at("file", str(error)) from None
