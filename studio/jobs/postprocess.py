"""This module turns a pipeline's pieces of audio into a take's: it joins, checks, fades and levels them."""

from collections.abc import Sequence

import numpy as np

from studio.audio.levels import fade_edges, master, round_to_24_bits
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.core.tasks import ResultKind
from studio.jobs.resolve import ResolvedRecipe
from studio.speech.options import SpeechOptions

SPEECH_LUFS = -16.0
MUSIC_LUFS = -14.0


def require_finite(audio: Audio, resolved: ResolvedRecipe) -> None:
    """Refuse audio that holds NaN or infinite samples."""
    if not np.isfinite(audio.samples).all():
        advice = "download the model again" if resolved.plan.precision == "fp32" else "try --precision fp32"
        raise StudioError(
            f"{resolved.card.name} gave invalid samples (NaN) on {resolved.plan}, "
            f"so its sound was thrown away; {advice}."
        )


def finish_audio(pieces: Sequence[Audio], resolved: ResolvedRecipe) -> Audio:
    """Join the pieces, and master them to the usual loudness unless the take is raw or has a source."""
    audio = Audio(np.concatenate([piece.samples for piece in pieces], axis=1), pieces[0].rate)
    require_finite(audio, resolved)
    if resolved.raw or resolved.source:  # a reworked take keeps its source's level
        return audio
    lufs = SPEECH_LUFS if resolved.options.TASK.result is ResultKind.SPEECH else MUSIC_LUFS
    audio = round_to_24_bits(master(fade_edges(audio), lufs))
    if pause_s := opening_pause_s(resolved):
        return Audio(np.pad(audio.samples, ((0, 0), (round(pause_s * audio.rate), 0))), audio.rate)
    return audio


def opening_pause_s(resolved: ResolvedRecipe) -> float:
    """Return the silence that pause marks ask for before the first word. A pipeline makes only the later pauses."""
    options = resolved.options
    return options.reading().opening_pause_s if isinstance(options, SpeechOptions) and not resolved.raw else 0
