"""This module builds the controls that choose the recording whose sound a song should have."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from studio.core.options import Role
from studio.library.takes import TakeLibrary, import_audio
from studio.ui.events import NO_PROGRESS, Updates, on_upload
from studio.ui.widgets.form import LIBRARY_DROPDOWN, OptionsForm

NO_REFERENCE = "none"
MAX_LISTED_TAKES = 50


class ReferencePicker:
    """A dropdown of the newest takes, with a button that adds an audio file to the library and chooses it."""

    def __init__(self, form: OptionsForm, takes: TakeLibrary) -> None:
        self._option = form.name_of(Role.REFERENCE) or ""
        self._takes = takes
        self.dropdown = form.add(
            self._option,
            choices=self._choices(NO_REFERENCE),
            value=NO_REFERENCE,
            info="The song takes on this recording's voice and sound, but not its tune.",
            **LIBRARY_DROPDOWN,
        )
        self.upload = gr.UploadButton("Open a reference", size="md")
        on_upload(self.upload, self._use_upload, self.dropdown)

    def refresh_on(self, events: Sequence[Any]) -> None:
        """List the takes again after these events, and whenever the dropdown gets the focus."""
        triggers = [*events, self.dropdown.focus]
        gr.on(triggers, self._list_takes, self.dropdown, self.dropdown, **NO_PROGRESS)

    def select(self, value: str | None) -> Updates:
        """Return the updates that choose a take by its id, or no reference."""
        value = value or NO_REFERENCE
        return {self.dropdown: gr.update(choices=self._choices(value), value=value)}

    def show_options(self, options: Mapping[str, Any]) -> Updates:
        return self.select(options.get(self._option))

    def _use_upload(self, file: Path, name: str) -> Any:
        return self.select(import_audio(self._takes, file, name).id)[self.dropdown]

    def _list_takes(self, chosen: str | None) -> Any:
        return gr.update(choices=self._choices(chosen))

    def _choices(self, chosen: str | None) -> list[tuple[str, str]]:
        """Return the newest takes by their titles, and the chosen one however old it is."""
        takes = self._takes.list_newest(MAX_LISTED_TAKES)
        if chosen and chosen.isascii() and (take := self._takes.get(chosen)):
            takes.append(take)
        titles = {take.id: take.title for take in takes}
        if chosen and chosen != NO_REFERENCE:
            titles.setdefault(chosen, "A recording that is not in the library")
        return [(NO_REFERENCE, NO_REFERENCE), *((title, take_id) for take_id, title in titles.items())]
