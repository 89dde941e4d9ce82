"""What a stream asks of a pipeline: the next stretch of a turn, in the voice of the ones before."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from studio.core.clips import ReferenceClips
from studio.core.events import Audio, Event, Pipeline
from studio.speech.options import SpeechOptions
from studio.text.passages import Passage


@dataclass(frozen=True, eq=False)
class TurnChunk:
    text: str  # joins the turn's earlier text as it is, so it may begin or end inside a word
    opens: bool  # a new turn: whatever an interrupted one left unsaid is dropped
    closes: bool  # no more text follows, so all of it is said
    passage: Passage | None = None  # the same words, for a model that takes no deltas
    user_text: str | None = None  # what a turn that opens is answering
    user_audio: Audio | None = None


class Conversation(Protocol):
    def say(self, cue: TurnChunk) -> Iterator[Event]:
        """Make all the sound that the text so far allows. If this is left unfinished, the next cue `opens`."""


@dataclass
class PassageByPassage:
    """The conversation of a pipeline that has no `converse(options, clips)`, since it needs to remember nothing."""

    pipeline: Pipeline
    options: SpeechOptions
    clips: ReferenceClips | None

    def say(self, cue: TurnChunk) -> Iterator[Event]:
        assert cue.passage
        yield from self.pipeline.run(self.options.with_passages(cue.passage), self.clips)
