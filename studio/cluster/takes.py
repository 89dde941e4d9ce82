"""Takes that a cluster makes, saved in this computer's library."""

from collections.abc import Callable, Sequence

from studio.app.services import Services
from studio.cluster.actor import unqueued_job
from studio.cluster.pool import Cluster
from studio.core.errors import StudioError
from studio.core.events import Progress, ProgressCallback
from studio.jobs.estimates import PhaseTimer
from studio.jobs.queue import Job
from studio.jobs.render import TakeRenderer
from studio.jobs.resolve import ResolvedRecipe
from studio.library.take import Take

Deliver = Callable[[int, Take | StudioError], None]


def render_on_cluster(
    services: Services,
    cluster: Cluster,
    orders: Sequence[ResolvedRecipe],
    deliver: Deliver,
    on_progress: ProgressCallback,
) -> Job[None]:
    """Each take is saved when it arrives, and delivered with its number when those before it have been."""

    def work(job: Job[None]) -> None:
        services.takes.check()
        heard = [resolved.with_transcript(services.transcriber, job) for resolved in orders]
        arrived, delivered = dict[int, Take | StudioError](), 0
        job.report(Progress("cluster", "Rendering on the cluster", 0))
        for done, (number, made, warnings) in enumerate(cluster.performances(heard, job), 1):
            own = unqueued_job()
            own.warnings = list(dict.fromkeys([*services.resolver.warnings(heard[number]), *warnings]))
            recording = TakeRenderer(heard[number], own, PhaseTimer({}))
            arrived[number] = made if isinstance(made, StudioError) else recording.save(made, services.takes)
            job.report(Progress("cluster", "Rendering on the cluster", done / len(orders), f"{done} of {len(orders)}"))
            while delivered in arrived:
                deliver(delivered, arrived.pop(delivered))
                delivered += 1

    return services.queue.add(Job("render", "", work, on_progress))
