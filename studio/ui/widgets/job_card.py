"""A job's card, which says enough to tell it from the others in the queue."""

from collections.abc import Mapping
from typing import Any

from studio.app.services import Services
from studio.jobs.queue import Job
from studio.ui.widgets.take_card import describe_speaker


def describe_job(services: Services, job: Job) -> str:
    """Return a line such as "Repaint of 5 to 12 s · seed 7 · LoRA rap · folk, fiddle"."""
    if not job.recipe:
        return ""
    task, options = job.recipe["task"], job.recipe["options"]
    seed = options.get("retake_seed") if options.get("retake_seed") is not None else options["seed"]
    parts = [
        describe_speaker(services, job.recipe) if task == "speak" else _describe_work(task, options),
        f"seed {seed}",
        options.get("lora") and f"LoRA {options['lora']}",
        options.get("target_tags") or options.get("tags"),
    ]
    return " · ".join(filter(None, parts))


def _describe_work(task: str, options: Mapping[str, Any]) -> str:
    if task == "music":
        return f"{'Draft' if options['draft'] else 'Song'} of {options['duration']:g} s"
    if task == "repaint" and None not in (options["start"], options["end"]):
        return f"Repaint of {options['start']:g} to {options['end']:g} s"
    return task.capitalize()
