"""This module draws the feed cards of takes and jobs, and handles their buttons."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import gradio as gr

from studio.catalog.cards import Card, all_cards, card_named
from studio.catalog.tasks import StoredRecipe, option_value
from studio.core.formatting import join_words
from studio.core.options import Role
from studio.core.tasks import MUSIC, SPEAK, TRANSCRIBE
from studio.jobs.drafts import can_finish
from studio.jobs.models import ModelService
from studio.jobs.queue import Job, JobQueue
from studio.library.take import Take
from studio.library.take_records import IMPORTED
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary, is_voice_id
from studio.ui.rendering import render, render_notice
from studio.ui.widgets.feed import FeedAction, FeedItem, add_feed
from studio.ui.widgets.model_cards import download_items, model_actions, preparation_items

RECENT_TAKES = 8
MAX_NAMED_CHILDREN = 3


class TakeCards:
    """Renders takes, and the jobs that make them, as cards for a feed. Every tab that shows takes shares one."""

    def __init__(self, takes: TakeLibrary, voices: VoiceLibrary, queue: JobQueue, models: ModelService) -> None:
        self._takes = takes
        self._voices = voices
        self._queue = queue
        self._models = models

    def add_feed(
        self, name: str, tasks: Sequence[str], empty_text: str, cards: Sequence[Card] = (), recent: int = RECENT_TAKES
    ) -> gr.HTML:
        """Add a feed with the downloads that `cards` need, and the jobs and latest takes of some tasks."""

        def list_items(_search: str, _pages: int) -> Iterator[FeedItem]:
            yield from download_items(self._models, cards)
            jobs = self._queue.jobs(*tasks)
            if not any(job.active for job in jobs):  # a take that waits for a preparation shows its progress
                yield from preparation_items(self._models, tasks)
            yield from self.job_items(jobs)
            takes = self._takes.list_newest(recent, tasks=tasks)
            yield from map(self.take_item, takes)
            if not takes and not any(job.active for job in jobs):
                yield "empty", render_notice(empty_text, "empty")

        return add_feed(name, list_items, self.job_actions() | self.take_actions() | model_actions(self._models))

    def take_item(self, take: Take) -> FeedItem:
        recipe = take.recipe
        is_speech = recipe["task"] == SPEAK.name
        span = _read_span(recipe) if take.engine else None
        before_s = option_value(Role.ADD_BEFORE, recipe) or 0
        return take.id, render(
            "take",
            take=take,
            is_speech=is_speech,
            can_finish=can_finish(take),
            is_import=recipe["task"] == IMPORTED.task,
            description=self._describe_speaker(recipe, take.voice_name) if is_speech else _read_style(recipe),
            lora=option_value(Role.LORA, recipe),
            source=option_value(Role.SOURCE, recipe),
            parent=self._takes.get(take.parent) if take.parent else None,
            span=span and (span[0], min(span[1], take.seconds)),
            before_s=before_s,
            added_s=before_s + (option_value(Role.ADD_AFTER, recipe) or 0) if take.engine else 0,
            delete_question=_delete_question(take, self._takes.child_titles(take)),
        )

    def take_actions(self) -> dict[str, FeedAction]:
        def delete(take_id: str) -> None:
            if take := self._takes.get(take_id):
                self._takes.remove(take)

        def rename(id_and_title: str) -> None:
            take_id, _, title = id_and_title.partition("\n")
            self._takes.rename(take_id, title)

        return {"delete": delete, "rename": rename}

    def job_items(self, jobs: Sequence[Job], results: str = "takes") -> Iterator[FeedItem]:
        """Yield a card for each active job, and then for each failed one. `results` is the word for what they make."""
        waiting = [job for job in self._queue.jobs() if job.state == "queued"]
        positions = {job.id: position for position, job in enumerate(waiting, 1)}
        active = [job for job in jobs if job.active]
        failed = [job for job in reversed(jobs) if job.error]
        for job in active + failed:
            details = self._describe_job(job.recipe) if job.recipe else ""
            yield job.id, render("job", job=job, details=details, position=positions.get(job.id), results=results)

    def job_actions(self) -> dict[str, FeedAction]:
        return {"stop": self._queue.stop_job, "dismiss": self._queue.forget}

    def _describe_job(self, recipe: StoredRecipe) -> str:
        """Return a line that tells a job from the others, such as "Repaint of 5 to 12 s · seed 7 · folk, fiddle"."""
        if recipe["task"] == TRANSCRIBE.name:
            return card_named(recipe["model"]).name
        seed = option_value(Role.VARIATION_SEED, recipe)
        lora = option_value(Role.LORA, recipe)
        parts = [
            self._describe_speaker(recipe) if recipe["task"] == SPEAK.name else _describe_music_task(recipe),
            f"seed {option_value(Role.SEED, recipe) if seed is None else seed}",
            lora and f"LoRA {lora}",
            _read_style(recipe),
        ]
        return " · ".join(filter(None, parts))

    def _describe_speaker(self, recipe: StoredRecipe, stored_voice_name: str = "") -> str:
        """Name the model, and the voice by its current name, such as "OmniVoice · Grandma"."""
        voice = option_value(Role.VOICE, recipe) or option_value(Role.VOICE_DESIGN, recipe)
        voice = voice or Path(option_value(Role.REF_AUDIO, recipe) or "").name
        if is_voice_id(voice):
            if found := self._voices.get(voice):
                voice = found.name or "an unsaved voice"
            else:
                voice = f"{stored_voice_name} (deleted)" if stored_voice_name else "a voice that was not kept"
        card = all_cards().get(recipe["model"])
        return " · ".join(filter(None, [card.name if card else recipe["model"], voice]))


def _read_style(recipe: StoredRecipe) -> str | None:
    return option_value(Role.NEW_STYLE, recipe) or option_value(Role.STYLE, recipe)


def _read_span(recipe: StoredRecipe) -> tuple[float, float] | None:
    start_s = option_value(Role.SPAN_START, recipe)
    end_s = option_value(Role.SPAN_END, recipe)
    return None if start_s is None or end_s is None else (start_s, end_s)


def _describe_music_task(recipe: StoredRecipe) -> str:
    task: str = recipe["task"]
    if task == MUSIC.name and (seconds := option_value(Role.DURATION, recipe)):
        return f"{'Draft' if option_value(Role.DRAFT, recipe) else 'Song'} of {seconds:g} s"
    if span := _read_span(recipe):
        return f"{task.capitalize()} of {span[0]:g} to {span[1]:g} s"
    return task.capitalize()


def _delete_question(take: Take, child_titles: list[str]) -> str:
    """Return the question to ask before deleting a take. It names the takes that were made from that one."""
    question = f"Delete “{take.title}” for good?"
    if not child_titles:
        return question
    names = [f"“{title}”" for title in child_titles[:MAX_NAMED_CHILDREN]]
    if len(child_titles) > MAX_NAMED_CHILDREN:
        names.append(f"{len(child_titles) - MAX_NAMED_CHILDREN} more")
    made = "1 take was" if len(child_titles) == 1 else f"{len(child_titles)} takes were"
    stay = "It stays" if len(child_titles) == 1 else "They stay"
    return (
        f"{question} {made} made from it: {join_words(names)}. "
        f"{stay}, but can no longer be compared with it or made from it again."
    )
