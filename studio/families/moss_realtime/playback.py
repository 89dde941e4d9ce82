"""An utterance's frames as they become sound: one at first, then more at a time, which costs less."""

from collections.abc import Iterator

from studio.core.events import Audio, WarningEvent
from studio.families.moss_realtime.codec import Codec
from studio.families.moss_realtime.generation import Utterance
from studio.families.moss_realtime.options import FRAMES_PER_S

USUAL_PIECE = 6  # frames
MAX_PIECE = 25  # when they were made ahead; between two, Stop is heard


class Playback:
    def __init__(self, codec: Codec, utterance: Utterance, pause_s: float = 0) -> None:
        """The pause comes before the speech."""
        self._play, self._utterance = codec.player(), utterance
        self._pause = codec.silence(pause_s)
        self._played, self._piece = 0, 1

    def due(self, now: bool = False) -> Iterator[Audio]:
        """The next piece if it is complete, or all the sound there is if `now`."""
        now = now or self._utterance.over
        while len(waiting := self._utterance.frames[self._played :]) >= (1 if now else self._piece):
            if self._pause.seconds and not self._played:
                yield self._pause
            frames = waiting[:MAX_PIECE]
            self._played, self._piece = self._played + len(frames), min(self._piece + 1, USUAL_PIECE)
            yield self._play(frames)

    def warnings(self) -> Iterator[WarningEvent]:
        """Once it is over, and its text complete."""
        if not self._utterance.ended:
            yield WarningEvent(
                f"The speech was cut off at its limit of {self._played / FRAMES_PER_S:g} s; "
                "raise max_frames, or give less text at a time."
            )
        elif self._utterance.text or not self._played:
            yield WarningEvent("The model stopped before the end of the text; try another seed.")
