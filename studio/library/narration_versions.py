"""This module summarises the versions of a narration, for the lists in the web UI and on the command line."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from studio.catalog.cards import all_cards
from studio.core.errors import NewerFormatError
from studio.core.files import folder_size
from studio.core.formatting import shorten
from studio.library.narration_folder import AUDIO_FOLDER, split_version_id
from studio.library.narration_records import NarrationOptions
from studio.library.narrations import NarrationLibrary
from studio.library.passages import read_duration_s

VersionState = Literal["finished", "unfinished", "damaged", "newer"]
UNKNOWN_TITLE = "A narration that cannot be read"


@dataclass(frozen=True)
class VersionSummary:
    """What a list of narrations shows about one version, including a damaged one."""

    id: str
    number: int
    state: VersionState
    changed: str  # ISO 8601, in UTC
    size: int  # bytes, without the passages that it shares
    title: str = UNKNOWN_TITLE
    sound: Path | None = None  # its lossless file, which may be intact when its records are not
    seconds: float | None = None  # None if it has no result
    direction: NarrationOptions | None = None  # its settings; None if its request cannot be read
    models: tuple[str, ...] = ()
    voices: tuple[str, ...] = ()  # their ids
    fixes: int = 0

    def settings(self, voice_names: dict[str, str]) -> str:
        """Describe the settings that distinguish this version from the others, in a few words."""
        options = self.direction
        if not options:
            return ""
        labels = [all_cards()[model].name for model in self.models if model in all_cards()]
        labels += [voice_names.get(voice, "a deleted voice") for voice in self.voices]
        if options.chapters:
            labels.append(f"chapters {shorten(options.chapters, 40)}")
        labels += [options.loudness, f"seed {options.seed}"]
        if options.intro or options.bed:
            labels.append("with music")
        if self.fixes:
            labels.append(f"{self.fixes} {'fix' if self.fixes == 1 else 'fixes'}")
        return ", ".join(filter(None, labels))


def describe_versions(library: NarrationLibrary, version_ids: list[str]) -> list[VersionSummary]:
    """Describe the versions of one narration, which are given newest first."""
    return [
        _describe(library, version_id, version_id == version_ids[0], _modification_times(library.folder / version_id))
        for version_id in version_ids
    ]


def _modification_times(folder: Path) -> tuple[int, ...]:
    stamps = []
    for path in (folder, *folder.glob("*"), *folder.glob(f"{AUDIO_FOLDER}/*")):
        with suppress(OSError):
            stamps.append(path.stat().st_mtime_ns)
    return tuple(stamps)


@lru_cache(maxsize=1024)  # so that a list of many versions of a book does not read them all again
def _describe(library: NarrationLibrary, version_id: str, is_latest: bool, stamps: tuple[int, ...]) -> VersionSummary:
    changed = datetime.fromtimestamp(max(stamps[:1], default=0) / 1e9, UTC).isoformat(timespec="seconds")
    _, number = split_version_id(version_id)
    size = folder_size(library.folder / version_id)
    try:
        narration = library.get(version_id)
        result = library.result(version_id)
    except NewerFormatError:
        return VersionSummary(version_id, number, "newer", changed, size)
    is_playable = library.is_playable(version_id)
    state: VersionState = "finished" if narration and is_playable else "damaged"
    # Format 1 marked a finished narration as unfinished while it was fixed. Resuming it makes a new version.
    if narration and library.is_unfinished(version_id) and (is_latest or not is_playable):
        state = "unfinished"
    if result and is_playable:
        sound: Path | None = library.audio_path(version_id, result.audio)
    else:
        sound = next((file for file in library.audio_files(version_id) if read_duration_s(file)), None)
    cast = narration.cast.values() if narration else ()
    return VersionSummary(
        id=version_id,
        number=number,
        state=state,
        changed=changed,
        size=size,
        title=(result and result.tags.get("title")) or (narration and narration.title) or UNKNOWN_TITLE,
        sound=sound,
        seconds=result.seconds if result else None,
        direction=narration.direction if narration else None,
        models=tuple(dict.fromkeys(speaker.model for speaker in cast)),
        voices=tuple(dict.fromkeys(speaker.voice for speaker in cast if speaker.voice)),
        fixes=sum(fix.applies for fix in narration.fixes) + len(narration.redos) if narration else 0,
    )
