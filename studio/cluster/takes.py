"""This module renders takes on a cluster, and saves them in this computer's library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from studio.cluster.actor import RenderReply
from studio.cluster.pool import Cluster
from studio.core.errors import StudioError
from studio.core.events import Progress, ProgressCallback
from studio.jobs.queue import Job, JobQueue
from studio.jobs.render import save_take
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.jobs.speech.transcriber import Transcriber
from studio.library.take import Take
from studio.library.takes import TakeLibrary

OnTake = Callable[[int, Take | StudioError], None]  # it gets a recipe's position, and its take or its error


@dataclass(frozen=True)
class ClusterRenderService:
    """Queues the jobs that render recipes on a Ray cluster, and saves their takes in this computer's library."""

    cluster: Cluster
    resolver: RecipeResolver
    transcriber: Transcriber
    takes: TakeLibrary
    queue: JobQueue

    def submit(self, recipes: Sequence[ResolvedRecipe], on_take: OnTake, on_progress: ProgressCallback) -> Job[None]:
        """Queue one job for all the recipes. It saves each take on arrival, but calls `on_take` in their order."""
        for resolved in recipes:
            resolved.require_audio_result()
        return self.queue.add(Job("render", "", lambda job: self._render(recipes, on_take, job), on_progress))

    def _render(self, recipes: Sequence[ResolvedRecipe], on_take: OnTake, job: Job[None]) -> None:
        self.takes.require_writable()
        ready = [resolved.with_transcript(self.transcriber, job) for resolved in recipes]
        arrived: dict[int, Take | StudioError] = {}
        next_number = 0
        job.report(Progress("cluster", "Rendering on the cluster", 0))
        for done, reply in enumerate(self.cluster.render(ready, job), 1):
            arrived[reply.number] = self._save(ready[reply.number], reply)
            job.report(Progress("cluster", "Rendering on the cluster", done / len(ready), f"{done} of {len(ready)}"))
            while next_number in arrived:
                on_take(next_number, arrived.pop(next_number))
                next_number += 1

    def _save(self, resolved: ResolvedRecipe, reply: RenderReply) -> Take | StudioError:
        if isinstance(reply.outcome, StudioError):
            return reply.outcome
        warnings = list(dict.fromkeys([*self.resolver.warnings(resolved), *reply.warnings]))
        return save_take(self.takes, resolved, reply.outcome, warnings)
