"""A disk cache for a model's encoding of a voice, so that it is computed only once."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from studio.core.clips import ReferenceClips, cache_encoding
from studio.core.log import logger
from studio.engines.cache import fingerprint

Encoding = dict[str, Tensor]


def load_or_encode(
    clips: ReferenceClips,
    names: Sequence[str],
    encode: Callable[[], Encoding],
    sources: Sequence[Path],
    *settings: object,
) -> Encoding:
    """Return what `encode` gives for the named clips, from the cache unless their sound, a source or a setting changed.

    `sources` are the weights and code that it depends on. It should use exact stages, since every engine shares it.
    """
    if clips.encodings is None:
        return encode()
    sounds = [(clips[name].rate, hashlib.sha256(clips[name].samples.tobytes()).hexdigest()) for name in names]
    path = clips.encoding_path(names, f"{fingerprint(sources, sounds, *settings)}.safetensors")
    with suppress(OSError, SafetensorError):
        return load(path.read_bytes())
    logger.info("Encoding a voice into {}", path.name)
    encoding = {name: tensor.cpu().contiguous().clone() for name, tensor in encode().items()}
    cache_encoding(path, save(encoding))
    return encoding
