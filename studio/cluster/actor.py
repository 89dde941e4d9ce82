"""What a Ray actor does: the same work as a studio on that node would, with its own models, cache and plan."""

from dataclasses import replace

from studio.app.services import Services
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.core.log import log_to
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.hardware.planner import PlanPreference
from studio.jobs.estimates import Countdown
from studio.jobs.queue import Job
from studio.jobs.render import RenderResult, TakeRenderer
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import Batch, Clip
from studio.workers.worker import WorkerDiedError


class RayActor:
    """It is given work for one model, which stays loaded. It keeps no result, so any call can be made again."""

    def __init__(self, download: bool) -> None:
        self._services, self._download = Services(Paths.from_environment(), PlanPreference()), download
        log_to(self._services.paths.log)

    def speak(self, batch: Batch) -> tuple[dict[str, Audio], Plan | None, list[str]]:
        runner, sounds = self._services.runner(unqueued_job()), dict[str, Audio]()
        self._require_consent(replace(batch.order, options=batch.options))
        runner.speak([Batch(self._here(batch.order), batch.passages)], sounds.__setitem__)
        return sounds, runner.account.plan, runner.job.warnings

    def listen(self, clips: list[Clip]) -> dict[str, str]:
        transcripts: dict[str, str] = {}
        self._services.runner(unqueued_job()).listen(clips, transcripts.__setitem__)
        return transcripts

    def perform(self, numbered: tuple[int, ResolvedRecipe]) -> tuple[int, RenderResult | StudioError, list[str]]:
        """A recipe's failure is its own result, so that the others go on."""
        (number, order), job = numbered, unqueued_job()
        try:
            self._require_consent(order)
            return (
                number,
                TakeRenderer(self._here(order), job, Countdown({})).perform(self._services.runner(job)),
                job.warnings,
            )
        except WorkerDiedError:
            raise
        except StudioError as error:
            return number, error, job.warnings

    def _require_consent(self, order: ResolvedRecipe) -> None:
        if not self._download:
            self._services.require_consent(order)

    @staticmethod
    def _here(order: ResolvedRecipe) -> ResolvedRecipe:
        """Keep no encoding of a voice on this node's disk, where deleting the voice could not reach it."""
        if not order.references:
            return order
        clips = replace(order.references.clips, encodings=None)
        return replace(order, references=replace(order.references, clips=clips))


def unqueued_job() -> Job:
    """Only to hold one piece of work's warnings."""
    return Job[None]("cluster", "", lambda job: None)
