"""Getting a model into a worker, on a plan that has proved itself on this computer."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from studio.catalog.cards import Card
from studio.core.errors import StudioError
from studio.core.events import Event, Progress, ProgressCallback
from studio.core.formatting import join_words
from studio.core.log import logger
from studio.core.plan import Plan
from studio.engines.fallbacks import REFERENCE_PLAN
from studio.hardware.verdicts import SelfCheckVerdict, StepDown
from studio.jobs.fine_tunes import own_weights
from studio.jobs.models import ModelService
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.workers.channel import RunRequest
from studio.workers.worker import OnEvent, Worker


@dataclass(frozen=True)
class LoadedModel:
    worker: Worker
    resolved: ResolvedRecipe  # with the plan that it has come to
    load_s: float = 0.0
    compile_s: float = 0.0  # with the self-check


class ModelLoader:
    def __init__(self, models: ModelService) -> None:
        self.models = models
        self._pool = models.pool
        self._planner = models.planner

    @contextmanager
    def load(self, resolved: ResolvedRecipe, job: Job, report: ProgressCallback) -> Iterator[LoadedModel]:
        """A stage that fails its self-check steps down alone; where it cannot, the plan gives way to the next.

        The job gets one warning for them all. If that job ends early, the next one gets the warning too.
        """
        card, weights, failures, checking_s = (
            resolved.card,
            own_weights(resolved.options),
            dict[Plan, SelfCheckVerdict](),
            0.0,
        )
        named = self._planner.explicit_choices(card, resolved.preference)

        def hear(event: Event) -> None:
            if isinstance(event, Progress):
                report(event)

        while True:
            plan = self._planner.plan(card, resolved.preference, weights, resolved.options)
            verdicts = self._planner.verdicts(card, weights, named)
            verdict, started = verdicts.get(plan), time.perf_counter()
            if plan in failures and verdict and verdict.fatal:
                raise StudioError(
                    f"{card.name} on {plan} {verdict}; name another engine, device or precision, or none.",
                    f"{card.name} on {plan} {verdict}; choose another way to run it on the Models tab.",
                )
            is_unproved = _can_be_checked(resolved, plan) and (verdict is None or verdict.fatal)
            if is_unproved and not self._pool.is_ready(card, plan, verdict):
                verdict = self._check(resolved, plan, job, hear)
                self._planner.record(card, plan, verdict.model_copy(update={"told": not verdict.failures}), weights)
                failures |= {plan: verdict} if verdict.failures else {}
                checking_s += time.perf_counter() - started
                continue
            with self._pool.lease(card, plan, verdict) as worker, job.interrupted_by(worker.stop):
                started = time.perf_counter()
                if not worker.ready:
                    report(Progress("load", f"Loading {card.name} on {plan}"))
                compile_s = 0.0 if (was_ready := worker.ready) else worker.load(hear)
                load_s = 0.0 if was_ready else time.perf_counter() - started - compile_s
                untold = {other: one for other, one in verdicts.items() if not one.told}
                if plan in untold and not untold[plan].fault:
                    failures[plan] = untold[plan]
                if not resolved.preference.explicit_choices():
                    failures |= {other: one for other, one in untold.items() if one.fault and other != plan}
                if failures:
                    job.warnings.append(_notice(card, plan, failures))
                if plan != resolved.plan and (warning := self._planner.memory_warning(card, plan, resolved.options)):
                    job.warnings.append(warning)
                yield LoadedModel(worker, replace(resolved, plan=plan), load_s, compile_s + checking_s)
            for failed in failures:
                self._planner.mark_reported(card, failed, weights)
            return

    def _check(self, resolved: ResolvedRecipe, plan: Plan, job: Job, hear: OnEvent) -> SelfCheckVerdict:
        """Check the plan, and again after each stage that steps down, until it passes or no step is left."""
        card, so_far = resolved.card, SelfCheckVerdict()
        named, spare_gb = self._planner.explicit_choices(card, resolved.preference), self._planner.spare_gb(card, plan)
        while True:
            with self._pool.lease(card, plan, so_far) as worker, job.interrupted_by(worker.stop):
                hear(Progress("load", f"Loading {card.name} on {plan}"))
                found = worker.check(_trial(resolved), hear)
            logger.info("{} on {} {}", card.id, plan, found)
            failure = found.model_copy(update={"fallbacks": ()})
            steps = {one: (*so_far.step_downs, StepDown(failure=failure, fallback=one)) for one in found.fallbacks}
            fitting = tuple(one for one in steps if SelfCheckVerdict(step_downs=steps[one]).extra_gb <= spare_gb)
            verdict = found.model_copy(update={"fallbacks": fitting, "step_downs": so_far.step_downs})
            if not (fallback := verdict.allowed_fallback(named)):
                return verdict
            so_far = SelfCheckVerdict(step_downs=steps[fallback])


def _notice(card: Card, plan: Plan, failures: Mapping[Plan, SelfCheckVerdict]) -> str:
    if plan not in failures:
        outcome = f"{card.name} now runs on {plan}"
    elif failures[plan].fault:
        outcome = "it is used because you named it"
    else:
        outcome = f"the rest of {card.name} runs on {plan}"
    return f"{join_words(f'{failed} {verdict}' for failed, verdict in failures.items())}; {outcome}."


def _can_be_checked(resolved: ResolvedRecipe, plan: Plan) -> bool:
    return "torch" in resolved.card.engines and plan != REFERENCE_PLAN


def _trial(resolved: ResolvedRecipe) -> RunRequest:
    """In the order's own voice. What an unproved engine makes of that voice is not kept."""
    options, sound = resolved.options.trial()
    return RunRequest(
        options, replace(resolved.references.clips, encodings=None) if resolved.references else sound, raw=False
    )
