"""The recordings that a request for speech names, decoded for its pipeline."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from studio.core.events import Audio
from studio.core.files import scratch_file

ENCODINGS_FOLDER = "encodings"  # the folder for them inside a saved voice's
BLEND_PREFIX = "blend-"  # starts the name of an encoding of several recordings


@dataclass(frozen=True, eq=False)
class ReferenceClips:
    audio: Mapping[str, Audio] = field(default_factory=dict)  # by the name that the options give
    encodings: Path | None = None  # where a model's encodings of them are kept, if anywhere
    own_encodings: Mapping[str, Path] = field(default_factory=dict)  # that place for extra clips that are saved voices

    def __getitem__(self, name: str) -> Audio:
        return self.audio[name]

    def encoding_path(self, names: Sequence[str], file_name: str) -> Path:
        """Say where an encoding of these clips goes, so that deleting a voice finds everything made from it."""
        assert self.encodings
        folder = next((self.own_encodings[name] for name in names if name in self.own_encodings), self.encodings)
        return folder / f"{BLEND_PREFIX if len(names) > 1 else ''}{file_name}"


def cache_encoding(path: Path, content: bytes) -> None:
    """Write an encoding or a transcript if that is possible. The folder of a deleted voice is never made again."""
    with suppress(OSError):
        path.parent.mkdir(parents=path.parent.name != ENCODINGS_FOLDER, exist_ok=True)
        with scratch_file(path) as scratch:
            scratch.write_bytes(content)
