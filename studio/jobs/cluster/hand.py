"""What a Ray actor does: the same work as a studio on that node would, with its own models, cache and plan."""

from dataclasses import replace

from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.core.log import log_to
from studio.core.places import Places
from studio.core.plan import Plan
from studio.jobs.job import Job
from studio.jobs.narration.crew import Batch, Clip
from studio.jobs.order import Order
from studio.jobs.pace import Countdown
from studio.jobs.recording import Performance, Recording
from studio.jobs.workshop import Workshop
from studio.manager.choice import Wish
from studio.manager.worker import DeathError


class Hand:
    """It is given work for one model, which stays loaded. It keeps no result, so any call can be made again."""

    def __init__(self, download: bool) -> None:
        self._shop, self._download = Workshop(Places.from_environment(), Wish()), download
        log_to(self._shop.places.log)

    def speak(self, batch: Batch) -> tuple[dict[str, Audio], Plan | None, list[str]]:
        crew, sounds = self._shop.crew(unqueued_job()), dict[str, Audio]()
        self._require_consent(replace(batch.order, options=batch.options))
        crew.speak([Batch(self._here(batch.order), batch.passages)], sounds.__setitem__)
        return sounds, crew.account.plan, crew.job.warnings

    def listen(self, clips: list[Clip]) -> dict[str, str]:
        transcripts: dict[str, str] = {}
        self._shop.crew(unqueued_job()).listen(clips, transcripts.__setitem__)
        return transcripts

    def perform(self, numbered: tuple[int, Order]) -> tuple[int, Performance | StudioError, list[str]]:
        """A recipe's failure is its own result, so that the others go on."""
        (number, order), job = numbered, unqueued_job()
        try:
            self._require_consent(order)
            return number, Recording(self._here(order), job, Countdown({})).perform(self._shop.crew(job)), job.warnings
        except DeathError:
            raise
        except StudioError as error:
            return number, error, job.warnings

    def _require_consent(self, order: Order) -> None:
        if not self._download:
            self._shop.require_consent(order)

    @staticmethod
    def _here(order: Order) -> Order:
        """Keep no encoding of a voice on this node's disk, where deleting the voice could not reach it."""
        if not order.references:
            return order
        clips = replace(order.references.clips, encodings=None)
        return replace(order, references=replace(order.references, clips=clips))


def unqueued_job() -> Job:
    """Only to hold one piece of work's warnings."""
    return Job[None]("cluster", "", lambda job: None)
