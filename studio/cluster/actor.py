"""This module holds the code that runs on a cluster's nodes."""

from typing import NamedTuple

from studio.app.services import Services
from studio.catalog.cards import Bundle
from studio.core.errors import StudioError
from studio.core.events import Audio, WordTime
from studio.core.log import log_to
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.jobs.render import RenderResult, TakeRenderer
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import ClipToTranscribe, LocalBatchRunner, PassageBatch
from studio.workers.worker import WorkerDiedError


class BatchReply(NamedTuple):
    """What a node sends back for a batch of passages."""

    passages: list[tuple[str, Audio, tuple[WordTime, ...]]]  # each one's name, audio and word times
    plan: Plan | None
    warnings: list[str]


class RenderReply(NamedTuple):
    """What a node sends back for a recipe: its audio, or the error that ended it."""

    number: int  # the recipe's position in the request
    outcome: RenderResult | StudioError
    warnings: list[str]


class RayActor:
    """Renders and transcribes on one node of a Ray cluster, with that node's own models, cache and plan.

    It is given work for one model, which stays loaded. It stores no result, so Ray can repeat any call. It caches no
    encoding of a voice either, since deleting the voice could not reach this node's disk.
    """

    def __init__(self, download: bool) -> None:
        self._services = Services(Paths.from_environment(), PlanPreference())
        self._download = download
        log_to(self._services.paths.log)

    def speak(self, batch: PassageBatch) -> BatchReply:
        self._require_consent(batch.bundles)
        runner = self._new_runner()
        passages = []
        uncached = PassageBatch(batch.resolved.with_encodings(None), batch.passages)
        runner.speak([uncached], lambda name, audio, words: passages.append((name, audio, words)))
        return BatchReply(passages, runner.stats.plan, runner.job.warnings)

    def transcribe(self, clips: list[ClipToTranscribe]) -> dict[str, str]:
        transcripts: dict[str, str] = {}
        self._new_runner().transcribe(clips, transcripts.__setitem__)
        return transcripts

    def render(self, numbered: tuple[int, ResolvedRecipe]) -> RenderReply:
        """Render a recipe. Its failure is returned rather than raised, so that the other recipes go on."""
        number, resolved = numbered
        runner = self._new_runner()
        try:
            self._require_consent(resolved.bundles)
            result = TakeRenderer(resolved.with_encodings(None), runner).render()
        except WorkerDiedError:
            raise  # Ray retries the call
        except StudioError as error:
            return RenderReply(number, error, runner.job.warnings)
        return RenderReply(number, result, runner.job.warnings)

    def _require_consent(self, bundles: list[Bundle]) -> None:
        if not self._download:
            self._services.models.require_consent(bundles)

    def _new_runner(self) -> LocalBatchRunner:
        job = Job[None]("cluster", "", lambda job: None)  # it is never queued, and only collects the warnings
        return self._services.renderer.batch_runner(job)
