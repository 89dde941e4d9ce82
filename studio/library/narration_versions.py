"""What a list shows of each version of a narration."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from studio.catalog.cards import all_cards
from studio.core.errors import NewerFormatError
from studio.core.files import folder_size
from studio.library.narration_records import NarrationOptions
from studio.library.narrations import NarrationLibrary, split_version_id
from studio.library.passages import seconds_of

State = Literal["finished", "unfinished", "damaged", "newer"]
UNKNOWN_TITLE = "A narration that cannot be read"


@dataclass(frozen=True)
class VersionSummary:
    id: str
    number: int
    state: State
    changed: str  # ISO 8601, in UTC
    size: int  # bytes, without the passages that it shares
    title: str = UNKNOWN_TITLE
    sound: Path | None = None  # its lossless file, which may outlast its records
    seconds: float | None = None  # none if it has no result
    direction: NarrationOptions | None = None  # none if what was asked for cannot be read
    models: tuple[str, ...] = ()
    voices: tuple[str, ...] = ()  # their ids
    fixes: int = 0

    def settings(self, voice_names: dict[str, str]) -> str:
        """Say in a few words what tells it from the other versions."""
        if not (direction := self.direction):
            return ""
        facts = [
            *(all_cards()[model].name for model in self.models if model in all_cards()),
            *(voice_names.get(voice, "a deleted voice") for voice in self.voices),
            direction.loudness,
            f"seed {direction.seed}",
            (direction.intro or direction.bed) and "with music",
            self.fixes and f"{self.fixes} {'fix' if self.fixes == 1 else 'fixes'}",
        ]
        return ", ".join(fact for fact in facts if fact)


def describe_versions(library: NarrationLibrary, version_ids: list[str]) -> list[VersionSummary]:
    """Describe the versions of one narration, which are given newest first."""
    return [
        _describe(library, version_id, version_id == version_ids[0], _stamps(library.folder / version_id))
        for version_id in version_ids
    ]


def _stamps(folder: Path) -> tuple[int, ...]:
    stamps = []
    for path in (folder, *folder.glob("*"), *folder.glob("sound/*")):
        with suppress(OSError):
            stamps.append(path.stat().st_mtime_ns)
    return tuple(stamps)


@lru_cache(maxsize=1024)  # so that a list of many versions of a book does not read them all again
def _describe(library: NarrationLibrary, version_id: str, is_latest: bool, stamps: tuple[int, ...]) -> VersionSummary:
    changed = datetime.fromtimestamp(max(stamps[:1], default=0) / 1e9, UTC).isoformat(timespec="seconds")
    number, size = split_version_id(version_id)[1], folder_size(library.folder / version_id)
    try:
        narration, result = library.get(version_id), library.result(version_id)
    except NewerFormatError:
        return VersionSummary(version_id, number, "newer", changed, size)
    is_playable = library.is_playable(version_id)
    state: State = "finished" if narration and is_playable else "damaged"
    # In format 1, a finished narration was marked again when it was fixed. Resuming it makes the next version.
    if narration and library.is_unfinished(version_id) and (is_latest or not is_playable):
        state = "unfinished"
    cast = narration.cast.values() if narration else ()
    return VersionSummary(
        id=version_id,
        number=number,
        state=state,
        changed=changed,
        size=size,
        title=(result and result.tags.get("title")) or (narration and narration.title) or UNKNOWN_TITLE,
        sound=library.audio_path(version_id, result.audio)
        if result and is_playable
        else _survivor(library, version_id),
        seconds=result.seconds if result else None,
        direction=narration.direction if narration else None,
        models=tuple(dict.fromkeys(speaker.model for speaker in cast)),
        voices=tuple(dict.fromkeys(speaker.voice for speaker in cast if speaker.voice)),
        fixes=sum(fix.applies for fix in narration.fixes) + len(narration.redos) if narration else 0,
    )


def _survivor(library: NarrationLibrary, version_id: str) -> Path | None:
    return next((file for file in library.audio_files(version_id) if seconds_of(file)), None)
