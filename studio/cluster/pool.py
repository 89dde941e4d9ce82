"""This module spreads passages and recipes over a Ray cluster. Ray places the actors, restarts them and retries."""

import logging
import socket
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

from studio.catalog.cards import Card, transcriber_card
from studio.cluster.actor import RayActor, RenderReply
from studio.core.errors import InputError, StudioError
from studio.core.formatting import shorten
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import (
    MAX_CLIPS_PER_CALL,
    ClipToTranscribe,
    OnAudio,
    OnTranscript,
    PassageBatch,
    RunStats,
)
from studio.workers.worker import WorkerDiedError

MAX_RETRIES = 3  # for a call whose actor or worker died
CONNECT_TIMEOUT_S = 10
STOP_CHECK_INTERVAL_S = 0.5


@contextmanager
def connect_to_cluster(address: str, download: bool) -> Iterator["Cluster"]:
    """Join a cluster for the length of the block. `download` allows each node to download a large model.

    Meanwhile stdout is redirected to stderr, since Ray prints its own messages there.
    """
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray, which is optional; add it with: pip install 'tonewright[ray]'.") from None
    _require_reachable(address)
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


def _require_reachable(address: str) -> None:
    """Refuse an address where nothing listens, since Ray itself would keep trying for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f"{shorten(address, 60)!r} is not a cluster's address; give its head as HOST:PORT, or auto.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT_S).close()
    except (OSError, UnicodeError):
        raise InputError(
            f"No Ray cluster answers at {shorten(address, 60)}; start one, or check the address."
        ) from None


@dataclass(frozen=True)
class Cluster:
    """A Ray cluster that this process has joined. It starts actors on the nodes and hands work to them."""

    download: bool  # whether a node may download a large model

    def runner(self, job: Job) -> "ClusterBatchRunner":
        return ClusterBatchRunner(self, job)

    def render(self, recipes: Sequence[ResolvedRecipe], job: Job) -> Iterator[RenderReply]:
        """Render the recipes, one model after another, and yield the replies as they finish."""
        numbered = sorted(enumerate(recipes), key=lambda entry: entry[1].card.id)
        for _, group in groupby(numbered, lambda entry: entry[1].card.id):
            entries = list(group)
            yield from self.spread(entries[0][1].card, "render", entries, job)

    def spread(self, card: Card, method: str, work: Iterable[Any], job: Job) -> Iterator[Any]:
        """Call a method of `RayActor` with each piece of work, and yield the results as they finish.

        A piece is read from `work` only when an actor is free for it.
        """
        import ray
        from ray.util import ActorPool

        count, resources = _plan_actors(ray.nodes(), card)
        options = {"max_restarts": -1, "max_task_retries": MAX_RETRIES, "scheduling_strategy": "SPREAD", **resources}
        work = iter(work)
        first = list(islice(work, count))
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
                    result = pool.get_next_unordered(STOP_CHECK_INTERVAL_S)
                except TimeoutError:
                    continue
                if (piece := next(work, None)) is not None:
                    submit(piece)
                else:  # an actor from a lost node may be waiting for this one's resources
                    ray.kill(pool.pop_idle())
                yield result
        except ray.exceptions.RayError as error:
            raise _explain_ray_error(error) from error
        finally:
            for actor in actors:
                ray.kill(actor)


@dataclass
class ClusterBatchRunner:
    """Speaks and transcribes passages on the nodes of a Ray cluster."""

    cluster: Cluster
    job: Job
    stats: RunStats = field(default_factory=RunStats)

    def speak(self, batches: Sequence[PassageBatch], on_audio: OnAudio) -> None:
        for _, group in groupby(batches, lambda batch: batch.resolved.card.id):
            model_batches = list(group)
            for reply in self.cluster.spread(model_batches[0].resolved.card, "speak", model_batches, self.job):
                self.stats.plan = reply.plan
                for warning in reply.warnings:
                    self.job.warn(warning)
                for name, audio, words in reply.passages:
                    on_audio(name, audio, words)

    def transcribe(self, clips: Iterable[ClipToTranscribe], on_transcript: OnTranscript) -> None:
        waiting = iter(clips)
        calls = iter(lambda: list(islice(waiting, MAX_CLIPS_PER_CALL)), [])
        for transcripts in self.cluster.spread(transcriber_card(), "transcribe", calls, self.job):
            for name, transcript in transcripts.items():
                on_transcript(name, transcript)


def _plan_actors(nodes: list[dict[str, Any]], card: Card) -> tuple[int, dict[str, float]]:
    """Return how many actors to start and what each reserves: a GPU if the model can use one, or a node's cores."""
    offers = [node["Resources"] for node in nodes if node["Alive"]]
    if "torch" in card.engines and (gpus := int(sum(offer.get("GPU", 0) for offer in offers))):
        return gpus, {"num_gpus": 1, "num_cpus": 1}
    if not (cores := [offer["CPU"] for offer in offers if offer.get("CPU")]):
        raise StudioError("The Ray cluster has no node with a CPU to offer; add one with: ray start --address.")
    return len(cores), {"num_cpus": min(cores)}


def _explain_ray_error(error: Exception) -> StudioError:
    if isinstance(cause := getattr(error, "cause", None), StudioError):
        return type(cause)(*cause.args).with_note("on a node of the cluster")
    last_line = shorten(str(error).strip().rpartition("\n")[2], 160)
    return StudioError(
        f"The Ray cluster could not finish the work ({last_line}); check that every node has this version of "
        "Tonewright, then run it again."
    )
