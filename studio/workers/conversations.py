"""What a worker remembers of each stream between its cues."""

from collections.abc import Iterator

from studio.core.errors import StudioError
from studio.core.events import Event, Pipeline
from studio.speech.conversation import Conversation, PassageByPassage
from studio.workers.channel import StreamRequest

MAX_CACHES = 4  # a model that takes deltas keeps hundreds of megabytes for each conversation


class Conversations:
    def __init__(self) -> None:
        self._of_stream: dict[str, Conversation] = {}  # the latest last
        self._under_way: set[str] = set()

    def say(self, pipeline: Pipeline, request: StreamRequest) -> Iterator[Event]:
        """A stream that has been forgotten between turns begins again from its voice."""
        if (conversation := self._of_stream.pop(request.stream, None)) is None:
            if not request.cue.opens:
                raise StudioError("The model was needed for other work in the middle of this turn; send it again.")
            converse = getattr(pipeline, "converse", None)
            given = request.options, request.clips
            conversation = converse(*given) if converse else PassageByPassage(pipeline, *given)
        self._of_stream[request.stream] = conversation
        if request.options.TAKES_DELTAS and len(self._of_stream) > MAX_CACHES:
            self.forget(min(list(self._of_stream)[:-1], key=self._under_way.__contains__))
        (self._under_way.discard if request.cue.closes else self._under_way.add)(request.stream)
        return conversation.say(request.cue)

    def forget(self, stream: str) -> None:
        self._of_stream.pop(stream, None)
        self._under_way.discard(stream)
