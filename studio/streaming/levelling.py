"""A stream's sound at the loudness of a take of speech."""

import threading
from importlib import import_module

from studio.audio.levels import amplitude, mastered
from studio.audio.live_levels import RunningLeveller
from studio.core.events import Audio
from studio.jobs.postprocess import SPEECH_LUFS
from studio.speech.options import SpeechOptions

# It is under a take's ceiling by what a lossy codec adds, since a stream cannot be encoded a second time.
STREAM_CEILING = amplitude(-2.5)


class PassageLeveller:
    """Levels a model that gives a whole clause or sentence at a time, which can be measured before it is sent."""

    def add(self, audio: Audio) -> Audio:
        return mastered(audio, SPEECH_LUFS, STREAM_CEILING)

    def flush(self) -> None:
        """Nothing is held back."""


def make_leveller(options: SpeechOptions) -> PassageLeveller | RunningLeveller:
    # SciPy takes about a second to import, which passes while the model loads.
    threading.Thread(target=import_module, args=["pyloudnorm"], name="import").start()
    return RunningLeveller(SPEECH_LUFS, STREAM_CEILING) if options.TAKES_DELTAS else PassageLeveller()
