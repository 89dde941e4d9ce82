"""Getting a model into a worker, on a plan that has proved itself on this computer."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from studio.core.errors import StudioError
from studio.core.events import Event, Progress, Report
from studio.core.log import logger
from studio.core.plan import Plan
from studio.core.wording import listed
from studio.jobs.fine_tunes import own_weights
from studio.jobs.job import Job
from studio.jobs.order import Order
from studio.jobs.planner import Planner
from studio.manager.cards import Card
from studio.manager.channel import Run
from studio.manager.pool import WorkerPool
from studio.manager.verdicts import Verdict
from studio.manager.worker import Worker

REFERENCE = Plan("torch", "cpu", "fp32")


@dataclass(frozen=True)
class Loaded:
    worker: Worker
    order: Order  # with the plan that it has come to
    load_s: float = 0.0
    compile_s: float = 0.0  # with the self-check


class Loader:
    def __init__(self, pool: WorkerPool, planner: Planner) -> None:
        self.pool, self._planner = pool, planner

    @contextmanager
    def loaded(self, order: Order, job: Job, report: Report) -> Iterator[Loaded]:
        """A plan that fails its self-check gives way to the next, and the job gets one warning for them all.

        If that job ends early, the next one gets the warning too.
        """
        card, weights, failures, checking_s = order.card, own_weights(order.options), dict[Plan, Verdict](), 0.0

        def hear(event: Event) -> None:
            if isinstance(event, Progress):
                report(event)

        while True:
            plan, verdicts = self._planner.plan(card, order.wish, weights), self._planner.verdicts(card, weights)
            verdict = verdicts.get(plan)
            if plan in failures and verdict and verdict.fatal:
                raise StudioError(
                    f"{card.name} on {plan} {verdict}; name another engine, device or precision, or none."
                )
            with self.pool.lease(card, plan) as worker, job.interrupted_by(worker.stop):
                started = time.perf_counter()
                if not worker.ready:
                    report(Progress("load", f"Loading {card.name} on {plan}"))
                if not worker.ready and _can_be_checked(order, plan) and (verdict is None or verdict.fatal):
                    verdict = worker.check(_trial(order), hear)
                    logger.info("{} on {} {}", card.id, plan, verdict)
                    self._planner.record(card, plan, verdict.model_copy(update={"told": not verdict.fault}), weights)
                    failures |= {plan: verdict} if verdict.fault else {}
                    checking_s += time.perf_counter() - started
                    continue
                compile_s = 0.0 if (was_ready := worker.ready) else worker.load(hear)
                load_s = 0.0 if was_ready else time.perf_counter() - started - compile_s
                if not order.wish.named():
                    failures |= {other: one for other, one in verdicts.items() if not one.told and other != plan}
                if failures:
                    job.warnings.append(_notice(card, plan, failures))
                if plan != order.plan and (caution := self._planner.memory_caution(card, plan, order.options)):
                    job.warnings.append(caution)
                yield Loaded(worker, replace(order, plan=plan), load_s, compile_s + checking_s)
            self._mark_told(card, failures, weights)
            return

    def _mark_told(self, card: Card, plans: Collection[Plan], weights: str) -> None:
        for whose in dict.fromkeys(["", weights]) if plans else ():
            for plan, verdict in self._planner.verdicts(card, whose).items():
                if plan in plans and not verdict.told:
                    self._planner.record(card, plan, verdict.model_copy(update={"told": True}), whose)


def _notice(card: Card, plan: Plan, failures: Mapping[Plan, Verdict]) -> str:
    outcome = "it is used because you named it" if plan in failures else f"{card.name} now runs on {plan}"
    return f"{listed(f'{failed} {verdict}' for failed, verdict in failures.items())}; {outcome}."


def _can_be_checked(order: Order, plan: Plan) -> bool:
    return "torch" in order.card.engines and plan != REFERENCE


def _trial(order: Order) -> Run:
    """In the order's own voice. What an unproved engine makes of that voice is not kept."""
    options, sound = order.options.trial()
    return Run(options, replace(order.references.clips, encodings=None) if order.references else sound, raw=False)
