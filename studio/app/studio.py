"""This module defines `Studio`, the public Python interface."""

import os
from collections.abc import Generator, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from studio.app.finished_narration import FinishedNarration
from studio.app.services import Services
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.tasks import TRANSCRIBE
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe
from studio.library.take import Take
from studio.library.transcript import Transcript
from studio.narration.recipes import NARRATE_TASK
from studio.streaming.adapters import iterate_audio

RecipeInput = Mapping[str, Any] | str | os.PathLike[str]


class Studio:
    """Makes music and speech from recipes, and keeps its models loaded between calls.

    An engine, device or precision that is named here is either used or refused, and never swapped for another.
    """

    def __init__(self, *, engine: str = "auto", device: str = "auto", precision: str = "auto") -> None:
        self._services = Services(Paths.from_environment(), PlanPreference(engine, device, precision))

    def render(
        self, recipe: RecipeInput, *, raw: bool = False, download: bool = False
    ) -> Take | Transcript | FinishedNarration:
        """Run a recipe, given as a mapping or a file, and return the take once it is in the library.

        A task that makes text returns a transcript instead, and `narrate` returns a finished narration.
        `raw` skips the studio's clean-up of text and audio. `download` allows fetching a model of 1 GB or more.
        It raises `InputError` for a fault in the recipe, and `StudioError` for any other.
        """
        parsed = _parse_recipe(recipe)
        if parsed.task == NARRATE_TASK:
            return self._narrate(parsed, raw, download)
        resolved = self._services.resolver.resolve(parsed, raw=raw)
        if resolved.makes_text:
            return self._services.transcription.submit(resolved, download=download).result()
        take = self._services.renderer.submit(resolved, download=download, time_words=True).result()
        if isinstance(recipe, str | os.PathLike):  # it may be a tagged audio file, which an export must not replace
            return replace(take, input_files=(*take.input_files, Path(recipe).absolute()))
        return take

    def transcribe(
        self, source: str | os.PathLike[str], model: str | None = None, *, download: bool = False, **options: Any
    ) -> Transcript:
        """Write down what an audio or video file, or a take, says. Return the transcript once it is in the library."""
        resolved = self._services.resolver.resolve(
            Recipe(TRANSCRIBE.name, model, {"source": os.fspath(source), **options})
        )
        return self._services.transcription.submit(resolved, download=download).result()

    def stream(
        self, recipe: RecipeInput, deltas: Iterable[str] | None = None, *, download: bool = False
    ) -> Generator[Audio, None, None]:
        """Yield speech for a text while it arrives as `deltas`, cut anywhere, or else for the recipe's own text.

        Another thread reads `deltas`, so audio never waits for them. Closing the generator stops the speech and leaves
        the model loaded. Errors are those of `render`; warnings go through Python's `warnings`.
        """
        parsed = _parse_recipe(recipe)
        if deltas is None:
            deltas = [self._services.resolver.resolve(parsed).recipe["options"].get("text", "")]
        return iterate_audio(partial(self._services.streams.open, parsed, download=download, wait_if_busy=True), deltas)

    def close(self) -> None:
        """Stop any job and unload every model."""
        self._services.close()

    def _narrate(self, recipe: Recipe, raw: bool, download: bool) -> FinishedNarration:
        if raw:
            raise InputError("A narration is mixed and levelled, so it cannot be raw; leave that out.")
        service = self._services.narration_service
        job = service.plan_recipe(recipe)
        return FinishedNarration.of(job, service.start(job, download=download).result(), service)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _parse_recipe(recipe: RecipeInput) -> Recipe:
    return read_recipe(Path(recipe)) if isinstance(recipe, str | os.PathLike) else Recipe.from_mapping(recipe)
