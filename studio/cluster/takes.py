"""This module renders takes on a cluster, and saves them in this computer's library."""

from collections.abc import Callable, Sequence

from studio.app.services import Services
from studio.cluster.actor import RenderReply
from studio.cluster.pool import Cluster
from studio.core.errors import StudioError
from studio.core.events import Progress, ProgressCallback
from studio.jobs.queue import Job
from studio.jobs.render import save_take
from studio.jobs.resolve import ResolvedRecipe
from studio.library.take import Take

OnTake = Callable[[int, Take | StudioError], None]  # it gets a recipe's position, and its take or its error


def render_on_cluster(
    services: Services,
    cluster: Cluster,
    recipes: Sequence[ResolvedRecipe],
    on_take: OnTake,
    on_progress: ProgressCallback,
) -> Job[None]:
    """Queue a job that renders the recipes. It saves each take on arrival, but calls `on_take` in their order."""

    def save(resolved: ResolvedRecipe, reply: RenderReply) -> Take | StudioError:
        if isinstance(reply.outcome, StudioError):
            return reply.outcome
        warnings = list(dict.fromkeys([*services.resolver.warnings(resolved), *reply.warnings]))
        return save_take(services.takes, resolved, reply.outcome, warnings)

    def work(job: Job[None]) -> None:
        services.takes.check()
        ready = [resolved.with_transcript(services.transcriber, job) for resolved in recipes]
        arrived: dict[int, Take | StudioError] = {}
        next_number = 0
        job.report(Progress("cluster", "Rendering on the cluster", 0))
        for done, reply in enumerate(cluster.render(ready, job), 1):
            arrived[reply.number] = save(ready[reply.number], reply)
            job.report(Progress("cluster", "Rendering on the cluster", done / len(ready), f"{done} of {len(ready)}"))
            while next_number in arrived:
                on_take(next_number, arrived.pop(next_number))
                next_number += 1

    return services.queue.add(Job("render", "", work, on_progress))
