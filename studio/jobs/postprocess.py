"""From a pipeline's pieces of audio to a take's."""

from collections.abc import Sequence

import numpy as np

from studio.audio.levels import fade_edges, master, round_to_24_bits
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.jobs.resolve import ResolvedRecipe

SPEECH_LUFS, MUSIC_LUFS = -16.0, -14.0


def require_finite(audio: Audio, resolved: ResolvedRecipe) -> None:
    if not np.isfinite(audio.samples).all():
        way_out = "download the model again" if resolved.plan.precision == "fp32" else "try --precision fp32"
        raise StudioError(
            f"{resolved.card.name} gave invalid samples (NaN) on {resolved.plan}, "
            f"so its sound was thrown away; {way_out}."
        )


def finish_audio(pieces: Sequence[Audio], resolved: ResolvedRecipe) -> Audio:
    audio = Audio(np.concatenate([piece.samples for piece in pieces], axis=1), pieces[0].rate)
    require_finite(audio, resolved)
    if resolved.raw or resolved.source:  # what is made from a source has that source's level
        return audio
    return round_to_24_bits(master(fade_edges(audio), SPEECH_LUFS if resolved.task == "speak" else MUSIC_LUFS))
