"""This module defines a narration's music, and the time that it needs around the speech."""

from dataclasses import dataclass

from studio.core.events import Audio

AFTER_INTRO_S = 0.5  # silence between the intro and the first words
BED_LEAD_S = 3.0  # background music before the first words
BED_TAIL_S = 3.0  # and after the last


@dataclass(frozen=True)
class NarrationMusic:
    """A narration's optional music: an intro that plays first, and a bed that plays under each chapter."""

    intro: Audio | None = None
    bed: Audio | None = None

    @property
    def lead_s(self) -> float:
        """How long the bed plays before the words."""
        return BED_LEAD_S if self.bed else 0

    @property
    def tail_s(self) -> float:
        """How long the bed plays after the words."""
        return BED_TAIL_S if self.bed else 0

    @property
    def speech_start_s(self) -> float:
        """The time at which the first words begin."""
        return self.intro.seconds + (self.lead_s or AFTER_INTRO_S) if self.intro else self.lead_s
