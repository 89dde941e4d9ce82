"""Whisper's pipeline, which transcribes recordings and short clips, and times the words of a known text."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from studio.audio.blocks import split_into_blocks
from studio.audio.pauses import split_into_windows
from studio.audio.recordings import Recording
from studio.audio.resampling import resample
from studio.core.events import Audio, Event, TranscriptEvent, WarningEvent, WordTimesEvent
from studio.engines.base import Engine
from studio.families.whisper.clips import Clip, transcribe_clips
from studio.families.whisper.config import RATE, WINDOW_S
from studio.families.whisper.decoding import WindowDecoder
from studio.families.whisper.forced_alignment import align_text
from studio.families.whisper.options import TranscribeOptions
from studio.families.whisper.transcription import Transcription
from studio.speech.listening import SpeechClip


class Whisper:
    """The loaded Whisper model, of any size."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._decoder = WindowDecoder(folder, engine)

    def run(self, options: TranscribeOptions, source: Recording | Audio, raw: bool = False) -> Iterator[Event]:
        """Transcribe a file or mono audio of any length, and yield its segments as they are heard."""
        warnings: list[str] = []
        if isinstance(source, Recording):
            blocks = source.blocks(RATE, warnings.append)
        else:
            blocks = split_into_blocks([resample(source, RATE)])
        yield from Transcription(self._decoder, options).run(blocks)
        yield from map(WarningEvent, warnings)

    def hear_clips(self, clips: Sequence[SpeechClip]) -> Iterator[Event]:
        parts = [
            [
                Clip(part.samples[0], self._language(clip))
                for part in split_into_windows(resample(clip.audio, RATE), WINDOW_S)
            ]
            for clip in clips
        ]
        heard = iter((yield from transcribe_clips(self._decoder, [part for own in parts for part in own])))
        for own in parts:
            yield TranscriptEvent(" ".join(result.text for result in islice(heard, len(own))))

    def align(self, clip: SpeechClip, text: str) -> Iterator[Event]:
        words = yield from align_text(self._decoder, resample(clip.audio, RATE), self._language(clip), text)
        yield WordTimesEvent(tuple(words))

    def _language(self, clip: SpeechClip) -> str:
        """Return Whisper's code for a clip's language. Words in one that it lacks can still be timed as English."""
        code = TranscribeOptions.card_language(clip.language)
        return code if code in self._decoder.vocabulary.languages else "en"


load = Whisper
