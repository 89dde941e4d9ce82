"""What a Ray actor does: the same work as a studio on that node would, with its own models, cache and plan."""

from dataclasses import replace

from studio.app.services import Services
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.core.log import log_to
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.hardware.planner import PlanPreference
from studio.jobs.estimates import PhaseTimer
from studio.jobs.queue import Job
from studio.jobs.render import RenderResult, TakeRenderer
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import ClipToTranscribe, PassageBatch
from studio.workers.worker import WorkerDiedError


class RayActor:
    """It is given work for one model, which stays loaded. It keeps no result, so any call can be made again."""

    def __init__(self, download: bool) -> None:
        self._services, self._download = Services(Paths.from_environment(), PlanPreference()), download
        log_to(self._services.paths.log)

    def speak(self, batch: PassageBatch) -> tuple[dict[str, Audio], Plan | None, list[str]]:
        runner, sounds = self._services.renderer.batch_runner(unqueued_job()), dict[str, Audio]()
        self._require_consent(replace(batch.resolved, options=batch.options))
        runner.speak([PassageBatch(self._here(batch.resolved), batch.passages)], sounds.__setitem__)
        return sounds, runner.stats.plan, runner.job.warnings

    def transcribe(self, clips: list[ClipToTranscribe]) -> dict[str, str]:
        transcripts: dict[str, str] = {}
        self._services.renderer.batch_runner(unqueued_job()).transcribe(clips, transcripts.__setitem__)
        return transcripts

    def perform(self, numbered: tuple[int, ResolvedRecipe]) -> tuple[int, RenderResult | StudioError, list[str]]:
        """A recipe's failure is its own result, so that the others go on."""
        (number, resolved), job = numbered, unqueued_job()
        try:
            self._require_consent(resolved)
            return (
                number,
                TakeRenderer(self._here(resolved), job, PhaseTimer({})).perform(
                    self._services.renderer.batch_runner(job)
                ),
                job.warnings,
            )
        except WorkerDiedError:
            raise
        except StudioError as error:
            return number, error, job.warnings

    def _require_consent(self, resolved: ResolvedRecipe) -> None:
        if not self._download:
            self._services.models.require_consent(resolved.bundles)

    @staticmethod
    def _here(resolved: ResolvedRecipe) -> ResolvedRecipe:
        """Keep no encoding of a voice on this node's disk, where deleting the voice could not reach it."""
        if not resolved.references:
            return resolved
        clips = replace(resolved.references.clips, encodings=None)
        return replace(resolved, references=replace(resolved.references, clips=clips))


def unqueued_job() -> Job:
    """Only to hold one piece of work's warnings."""
    return Job[None]("cluster", "", lambda job: None)
