"""How high a sound goes between its samples, which is what a meter calls its true peak (ITU-R BS.1770)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from studio.core.events import Audio

REACH = 16  # samples on each side of a point that its height is interpolated from
POINTS_PER_SAMPLE = 8
MAX_OVERSHOOT = 2  # how many times higher than both its neighbouring samples a peak may be
BATCH = 2**14  # samples that are interpolated at once

_DISTANCES = np.arange(-REACH, REACH + 1)[:, None] - np.linspace(-1, 1, 2 * POINTS_PER_SAMPLE + 1)
_TAPS = (np.sinc(_DISTANCES) * np.cos(np.pi / 2 * _DISTANCES / (REACH + 1)) ** 2).astype(np.float32)


def heights(audio: Audio, of_interest: float) -> np.ndarray:
    """Return the highest level of any channel around each sample. Levels below `of_interest` may read low."""
    result = np.abs(audio.samples).max(0, initial=0)
    for channel in audio.samples:
        if (loud := np.flatnonzero(np.abs(channel) > of_interest / MAX_OVERSHOOT)).size:
            windows = sliding_window_view(np.pad(channel, REACH), 2 * REACH + 1)
            for batch in np.split(loud, range(BATCH, len(loud), BATCH)):
                # BLAS would round differently with each number of threads, so the same mix would not repeat.
                between = np.einsum("wt,pt->pw", windows[batch], _TAPS.T.copy())
                result[batch] = np.maximum(result[batch], np.abs(between).max(0))
    return result
