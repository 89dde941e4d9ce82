"""The reference audio of a speech request, and the cache of a model's encodings of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from studio.core.events import Audio
from studio.core.files import scratch_file

ENCODINGS_FOLDER = "encodings"  # inside a saved voice's folder
BLEND_PREFIX = "blend-"  # starts the name of an encoding of several recordings


@dataclass(frozen=True, eq=False)
class ReferenceClips:
    """The decoded recordings that a speech request names, with the folders that cache their encodings."""

    audio: Mapping[str, Audio] = field(default_factory=dict)  # by the name that the options give
    encodings: Path | None = None  # the cache folder, or None to cache nothing
    own_encodings: Mapping[str, Path] = field(default_factory=dict)  # for extra clips that are saved voices

    def __getitem__(self, name: str) -> Audio:
        return self.audio[name]

    def encoding_path(self, names: Sequence[str], file_name: str) -> Path:
        """Return where to cache an encoding of these clips, so that deleting a voice deletes what was made from it."""
        assert self.encodings
        folder = next((self.own_encodings[name] for name in names if name in self.own_encodings), self.encodings)
        return folder / f"{BLEND_PREFIX if len(names) > 1 else ''}{file_name}"


def cache_encoding(path: Path, content: bytes) -> None:
    """Write an encoding or a transcript, ignoring any failure. It never recreates the folder of a deleted voice."""
    with suppress(OSError):
        path.parent.mkdir(parents=path.parent.name != ENCODINGS_FOLDER, exist_ok=True)
        with scratch_file(path) as scratch:
            scratch.write_bytes(content)
