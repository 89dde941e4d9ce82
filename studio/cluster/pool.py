"""Spreading passages and recipes over a Ray cluster. Ray places the actors, restarts them and retries their work."""

import logging
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

from studio.catalog.cards import Card, card_named
from studio.cluster.actor import RayActor
from studio.core.errors import InputError, StudioError
from studio.core.events import Audio
from studio.core.formatting import shorten
from studio.jobs.queue import Job
from studio.jobs.render import RenderResult
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import ClipToTranscribe, PassageBatch, RunStats, warn
from studio.workers.worker import WorkerDiedError

RETRIES = 3  # of a piece of work whose actor or worker died
CLIPS_A_CALL = 8
REACH_S, STOP_CHECK_S = 10, 0.5


@contextmanager
def connect_to_cluster(address: str, download: bool) -> Iterator["Cluster"]:
    """`download` allows each node to fetch a large model. Meanwhile stdout is stderr, since Ray prints its news."""
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray, which is optional; add it with: pip install 'tonewright[ray]'.") from None
    _require_an_answer(address)
    with redirect_stdout(sys.stderr):
        _join(address)
        try:
            yield Cluster(download)
        finally:
            ray.shutdown()


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        cause = shorten(str(error).partition(". ")[0], 160)
        raise StudioError(f"Cannot join the Ray cluster at {address} ({cause}); check it with: ray status.") from None


def _require_an_answer(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f"{shorten(address, 60)!r} is not a cluster's address; give its head as HOST:PORT, or auto.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), REACH_S).close()
    except (OSError, UnicodeError):
        raise InputError(
            f"No Ray cluster answers at {shorten(address, 60)}; start one, or check the address."
        ) from None


@dataclass(frozen=True)
class Cluster:
    download: bool

    def runner(self, job: Job) -> "ClusterBatchRunner":
        return ClusterBatchRunner(self, job)

    def performances(
        self, orders: Sequence[ResolvedRecipe], job: Job
    ) -> Iterator[tuple[int, RenderResult | StudioError, list[str]]]:
        """Each order's number, with its sound or its failure and its warnings, as they finish."""
        numbered = sorted(enumerate(orders), key=lambda entry: entry[1].card.id)
        for _, group in groupby(numbered, lambda entry: entry[1].card.id):
            entries = list(group)
            yield from self.spread(entries[0][1].card, "perform", entries, job)

    def spread(self, card: Card, method: str, work: Iterable[Any], job: Job) -> Iterator[Any]:
        """The results of a `RayActor`'s method, as they come. Work is drawn only when an actor is free for it."""
        import ray
        from ray.util import ActorPool

        count, resources = _places(ray.nodes(), card)
        options = {"max_restarts": -1, "max_task_retries": RETRIES, "scheduling_strategy": "SPREAD", **resources}
        first = list(islice(work := iter(work), count))
        actors: list[Any] = [ray.remote(RayActor).options(**options).remote(self.download) for _ in first]
        pool = ActorPool(list(actors))

        def submit(piece: Any) -> None:
            pool.submit(
                lambda actor, value: getattr(actor, method).options(retry_exceptions=[WorkerDiedError]).remote(value),
                piece,
            )

        try:
            for piece in first:
                submit(piece)
            while pool.has_next():
                job.end_if_stopped()
                try:
                    result = pool.get_next_unordered(STOP_CHECK_S)
                except TimeoutError:
                    continue
                if (piece := next(work, None)) is not None:
                    submit(piece)
                else:  # its place may be what an actor from a lost node is waiting for
                    ray.kill(pool.pop_idle())
                yield result
        except ray.exceptions.RayError as error:
            raise _explained(error) from error
        finally:
            for actor in actors:
                ray.kill(actor)


@dataclass
class ClusterBatchRunner:
    cluster: Cluster
    job: Job
    stats: RunStats = field(default_factory=RunStats)

    def speak(self, batches: Sequence[PassageBatch], keep: Callable[[str, Audio], None]) -> None:
        for _, group in groupby(batches, lambda batch: batch.resolved.card.id):
            own = list(group)
            for sounds, plan, warnings in self.cluster.spread(own[0].resolved.card, "speak", own, self.job):
                self.stats.plan = plan
                for warning in warnings:
                    warn(self.job, warning)
                for name, audio in sounds.items():
                    keep(name, audio)

    def transcribe(self, clips: Iterable[ClipToTranscribe], keep: Callable[[str, str], None]) -> None:
        waiting = iter(clips)
        calls = iter(lambda: list(islice(waiting, CLIPS_A_CALL)), [])
        for transcripts in self.cluster.spread(card_named("whisper"), "transcribe", calls, self.job):
            for name, heard in transcripts.items():
                keep(name, heard)


def _places(nodes: list[dict[str, Any]], card: Card) -> tuple[int, dict[str, float]]:
    """How many actors, and what each takes: a GPU if there are any that the model can use, or else a node's cores."""
    offers = [node["Resources"] for node in nodes if node["Alive"]]
    if "torch" in card.engines and (gpus := int(sum(offer.get("GPU", 0) for offer in offers))):
        return gpus, {"num_gpus": 1, "num_cpus": 1}
    if not (cores := [offer["CPU"] for offer in offers if offer.get("CPU")]):
        raise StudioError("The Ray cluster has no node with a CPU to offer; add one with: ray start --address.")
    return len(cores), {"num_cpus": min(cores)}


def _explained(error: Exception) -> StudioError:
    if isinstance(cause := getattr(error, "cause", None), StudioError):
        return type(cause)(*cause.args).with_note("on a node of the cluster")
    last_line = shorten(str(error).strip().rpartition("\n")[2], 160)
    return StudioError(
        f"The Ray cluster could not finish the work ({last_line}); check that every node has this version of "
        "Tonewright, then run it again."
    )
