"""The interface between a narration and a pipeline, which returns one piece of audio for each passage of a batch.

A pipeline that can share work between passages has `recite(options, clips)`. Each passage must start from the seed
itself, so that it sounds the same in any batch.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from studio.core.clips import ReferenceClips
from studio.core.events import Audio, Event, Pipeline, Progress, WordTime, WordTimesEvent
from studio.speech.options import SpeechOptions

PASSAGE_END = Progress("speak", "Speaking")  # compared by identity; other readers see ordinary progress
NO_SOUND = Audio(np.zeros((1, 0), np.float32), 16_000)


def recite_passages(pipeline: Pipeline, options: SpeechOptions, clips: ReferenceClips) -> Iterator[Event]:
    """Yield one `Audio` for each passage, through the pipeline's `recite` if it has one."""
    if recite := getattr(pipeline, "recite", None):
        yield from recite(options, clips)
        return
    for passage in options.reading().passages:
        yield from join_passage_audio([*pipeline.run(options.with_passages(passage), clips), PASSAGE_END])


def join_passage_audio(events: Iterable[Event]) -> Iterator[Event]:
    """Yield the same events, with all the audio before each `PASSAGE_END` joined into one piece, and its words too."""
    pieces: list[Audio] = []
    words: list[WordTime] = []
    for event in events:
        if isinstance(event, Audio):
            pieces.append(event)
        elif isinstance(event, WordTimesEvent):
            words += [word.shifted(sum(piece.seconds for piece in pieces)) for word in event.words]
        elif event is PASSAGE_END:
            if words:
                yield WordTimesEvent(tuple(words))
            yield Audio(np.concatenate([one.samples for one in pieces], axis=1), pieces[0].rate) if pieces else NO_SOUND
            pieces, words = [], []
        else:
            yield event
