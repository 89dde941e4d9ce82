"""This module loads a model into a worker process, on a plan that has passed its self-check on this computer."""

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
from studio.hardware.planner import PlanPreference
from studio.hardware.verdicts import SelfCheckVerdict, StepDown
from studio.jobs.fine_tunes import fine_tune_fingerprint
from studio.jobs.models import ModelService
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.workers.channel import RunRequest
from studio.workers.worker import OnEvent, Worker

Failures = dict[Plan, SelfCheckVerdict]


@dataclass(frozen=True)
class LoadedModel:
    """A worker that has a recipe's model ready, and the time that it took to get there."""

    worker: Worker
    resolved: ResolvedRecipe  # with the plan that the worker really uses
    load_s: float = 0.0
    compile_s: float = 0.0  # including the self-check


class ModelLoader:
    """Loads a recipe's model into a worker, running the self-check first if the plan is new on this computer."""

    def __init__(self, models: ModelService) -> None:
        self.models = models
        self._pool = models.pool
        self._planner = models.planner

    @contextmanager
    def load(
        self, resolved: ResolvedRecipe, job: Job, on_progress: ProgressCallback, reports_failures: bool = True
    ) -> Iterator[LoadedModel]:
        """Lease a worker with the model loaded, for the length of the block.

        A stage that fails its self-check steps down alone. Where it cannot, the next plan is tried. The job gets one
        warning for all the failures, and if that job ends early or is not one that `reports_failures`, the next one
        gets the warning too.
        """
        card = resolved.card
        self.models.make_way(card, resolved.plan, job, on_progress)
        weights = fine_tune_fingerprint(resolved.options)
        explicit = self._planner.explicit_choices(card, resolved.preference)
        failures: Failures = {}
        checking_s = 0.0

        def on_event(event: Event) -> None:
            if isinstance(event, Progress):
                on_progress(event)

        while True:
            # The resolved plan is only a forecast: a self-check, here or in an earlier job, may have ruled it out.
            plan = self._planner.plan(card, resolved.preference, weights, resolved.options)
            verdicts = self._planner.verdicts(card, weights, explicit)
            verdict = verdicts.get(plan)
            if plan in failures and verdict and verdict.fatal:
                raise StudioError(
                    f"{card.name} on {plan} {verdict}; name another engine, device or precision, or none.",
                    f"{card.name} on {plan} {verdict}; choose another way to run it on the Models tab.",
                )
            if not self._needs_check(card, plan, verdict):
                break
            started = time.perf_counter()
            verdict = self._self_check(resolved, plan, job, on_event)
            self._planner.record(card, plan, verdict.model_copy(update={"told": not verdict.failures}), weights)
            if verdict.failures:
                failures[plan] = verdict
            checking_s += time.perf_counter() - started

        with self._pool.lease(card, plan, verdict) as worker, job.interrupted_by(worker.stop):
            load_s = compile_s = 0.0
            if not worker.ready:
                started = time.perf_counter()
                on_progress(Progress("load", f"Loading {card.name} on {plan}"))
                compile_s = worker.load(on_event)
                load_s = time.perf_counter() - started - compile_s
            failures |= _unreported_failures(verdicts, plan, resolved.preference)
            if failures:
                job.warnings.append(_describe_failures(card, plan, failures))
            if plan != resolved.plan and (warning := self._planner.memory_warning(card, plan, resolved.options)):
                job.warnings.append(warning)
            yield LoadedModel(worker, replace(resolved, plan=plan), load_s, compile_s + checking_s)
        if reports_failures:
            for failed in failures:
                self._planner.mark_reported(card, failed, weights)

    def _needs_check(self, card: Card, plan: Plan, verdict: SelfCheckVerdict | None) -> bool:
        has_reference = "torch" in card.engines and plan != REFERENCE_PLAN
        is_unproved = verdict is None or verdict.fatal
        return has_reference and is_unproved and not self._pool.is_ready(card, plan, verdict)

    def _self_check(self, resolved: ResolvedRecipe, plan: Plan, job: Job, on_event: OnEvent) -> SelfCheckVerdict:
        """Check the plan, and again after each stage that steps down, until it passes or no step is left."""
        card = resolved.card
        explicit = self._planner.explicit_choices(card, resolved.preference)
        spare_gb = self._planner.spare_gb(card, plan)
        so_far = SelfCheckVerdict()
        while True:
            with self._pool.lease(card, plan, so_far) as worker, job.interrupted_by(worker.stop):
                on_event(Progress("load", f"Loading {card.name} on {plan}"))
                found = worker.check(trial_request(resolved), on_event)
            logger.info("{} on {} {}", card.id, plan, found)
            failure = found.model_copy(update={"fallbacks": ()})
            next_tries = {
                fallback: SelfCheckVerdict(
                    step_downs=(*so_far.step_downs, StepDown(failure=failure, fallback=fallback))
                )
                for fallback in found.fallbacks
            }
            fitting = tuple(fallback for fallback, next_try in next_tries.items() if next_try.extra_gb <= spare_gb)
            verdict = found.model_copy(update={"fallbacks": fitting, "step_downs": so_far.step_downs})
            if not (fallback := verdict.allowed_fallback(explicit)):
                return verdict
            so_far = next_tries[fallback]


def _unreported_failures(verdicts: Mapping[Plan, SelfCheckVerdict], plan: Plan, preference: PlanPreference) -> Failures:
    """Return the failures that earlier jobs found, but ended too early to tell the user of."""
    unreported = {other: verdict for other, verdict in verdicts.items() if not verdict.told}
    failures: Failures = {}
    if plan in unreported and not unreported[plan].fault:
        failures[plan] = unreported[plan]
    named = preference.explicit_choices().items()
    for other, verdict in unreported.items():
        if verdict.fault and other != plan and all(getattr(other, part) == value for part, value in named):
            failures[other] = verdict
    return failures


def _describe_failures(card: Card, plan: Plan, failures: Mapping[Plan, SelfCheckVerdict]) -> str:
    if plan not in failures:
        outcome = f"{card.name} now runs on {plan}"
    elif failures[plan].fault:
        outcome = "it is used because you named it"
    else:
        outcome = f"the rest of {card.name} runs on {plan}"
    return f"{join_words(f'{failed} {verdict}' for failed, verdict in failures.items())}; {outcome}."


def trial_request(resolved: ResolvedRecipe) -> RunRequest:
    """Return the self-check's request, in the recipe's own voice. An unproved engine's encoding of it is not cached."""
    options, source = resolved.options.trial()
    references = resolved.with_encodings(None).references
    return RunRequest(options, references.clips if references else source, raw=False)
