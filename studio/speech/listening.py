"""What a speech-to-text pipeline does for the studio's own use: it hears short clips, and times a known text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from studio.core.events import Audio, Event


@dataclass(frozen=True)
class SpeechClip:
    """Mono speech, with the ISO 639 code of its language."""

    audio: Audio
    language: str


class Listener(Protocol):
    """A speech-to-text pipeline's methods beside `run`."""

    def hear_clips(self, clips: Sequence[SpeechClip]) -> Iterator[Event]:
        """Yield a `TranscriptEvent` for each clip in turn."""

    def align(self, clip: SpeechClip, text: str) -> Iterator[Event]:
        """Yield one `WordTimesEvent` for the text that the clip speaks."""
