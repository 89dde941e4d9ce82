"""The interface between a speech stream and a pipeline.

A pipeline that remembers earlier text and sound has `converse(options, clips)`, which returns a `Conversation`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from studio.core.clips import ReferenceClips
from studio.core.events import Audio, Event
from studio.speech.options import SpeechOptions
from studio.text.passages import Passage


@dataclass(frozen=True, eq=False)
class TurnChunk:
    """The next piece of text in a turn of streamed speech."""

    text: str  # joins the turn's earlier text as it is, so it may begin or end inside a word
    opens: bool  # a new turn: whatever an interrupted one left unsaid is dropped
    closes: bool  # no more text follows, so all of it is said
    passage: Passage | None = None  # the same words, for a model that takes no deltas
    user_text: str | None = None  # what a turn that opens is answering
    user_audio: Audio | None = None


class Conversation(Protocol):
    """The state that a pipeline keeps for one stream, so that each chunk continues the voice of the ones before."""

    def say(self, chunk: TurnChunk) -> Iterator[Event]:
        """Yield all the sound that the text so far allows. If this is interrupted, the next chunk opens a new turn."""


@dataclass
class PassageByPassage:
    """A conversation that speaks each passage alone, and remembers nothing. It is the default for a pipeline."""

    speak: Callable[[Any, Any], Iterator[Event]]  # it takes the options and the clips, as a pipeline's `run` does
    options: SpeechOptions
    clips: ReferenceClips | None

    def say(self, chunk: TurnChunk) -> Iterator[Event]:
        assert chunk.passage
        yield from self.speak(self.options.with_passages(chunk.passage), self.clips)
