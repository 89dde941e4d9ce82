"""The narrations on disk. Each version of one is a folder, whose sound is never replaced once it is finished.

Passages and the copies of music and recordings are shared, so an edited book reuses what did not change.
"""

import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from soundfile import LibsndfileError

from studio.audio.long_files import export_blocks, read_blocks
from studio.core.errors import InputError, NewerFormatError, StudioError, explain_write_errors
from studio.core.events import Audio, Progress, ProgressCallback
from studio.core.files import delete_if_abandoned, write_atomically
from studio.core.log import logger
from studio.documents.captions import Caption, format_captions
from studio.library import narration_format_1
from studio.library.narration_files import NarrationFiles
from studio.library.narration_records import FORMAT, LOUDNESS_TARGETS, Narration, NarrationResult, VersionedRecord
from studio.library.passages import PassageStore, seconds_of

ASKED, MADE, KEYS, UNFINISHED, SOUND = "narration.json", "result.json", "passages.txt", "unfinished", "sound"
VERSION_ID = re.compile(r"([0-9a-f]{32})(?:-([2-9]|[1-9][0-9]{1,8}))?")
DELETED = ".deleted"


class NarrationLibrary:
    def __init__(self, library: Path) -> None:
        self.folder, self.passages = library / "narrations", PassageStore(library / "passages")
        self.files = NarrationFiles(library)

    def version_ids(self) -> list[str]:
        """List the ids of all versions, damaged ones included. The one that was last asked for comes first."""
        changed = {}
        for folder in self.folder.glob("*/"):
            if VERSION_ID.fullmatch(folder.name):  # and not a copy that someone made of it
                for file in (folder / SOUND, folder / MADE, folder / ASKED):
                    with suppress(OSError):
                        changed[folder.name] = file.stat().st_mtime_ns
        return sorted(changed, key=changed.__getitem__, reverse=True)

    def versions_by_narration(self) -> dict[str, list[str]]:
        """Map each narration's id to the ids of its versions. Both are listed newest first."""
        grouped: dict[str, list[str]] = {}
        for version_id in self.version_ids():
            grouped.setdefault(split_version_id(version_id)[0], []).append(version_id)
        return {name: sorted(versions, key=split_version_id, reverse=True) for name, versions in grouped.items()}

    def versions(self, narration_id: str) -> list[str]:
        return self.versions_by_narration().get(narration_id, [])

    def get(self, version_id: str) -> Narration | None:
        """Return what was asked for, or None if that record is missing or damaged."""
        return _read(self._file(version_id, ASKED))

    def require(self, version_id: str) -> Narration:
        self._refuse_if_newer(version_id)
        if narration := self.get(version_id):
            return narration
        if version_id in self.version_ids():
            raise StudioError("That narration's record is damaged; narrate its text again, which reuses its passages.")
        raise InputError("That narration is no longer in the library; choose another.")

    def latest(self, version_ids: Collection[str]) -> Narration | None:
        """Return the first of these that can be read. A narration's fixes are those of its latest version."""
        for version_id in version_ids:
            with suppress(NewerFormatError):
                if narration := self.get(version_id):
                    return narration
        return None

    def superseded(self, version_ids: list[str]) -> list[str]:
        """Return those of a narration's versions that are older than its latest finished one."""
        latest = next((place for place, one in enumerate(version_ids) if self.is_playable(one)), len(version_ids))
        return version_ids[latest + 1 :]

    def result(self, version_id: str) -> NarrationResult | None:
        return _read(self._file(version_id, MADE))

    def is_unfinished(self, version_id: str) -> bool:
        return self._file(version_id, UNFINISHED).exists()

    def is_playable(self, version_id: str) -> bool:
        """Tell whether it has a result whose sound is whole."""
        result = self.result(version_id)
        return result is not None and seconds_of(self.audio_path(version_id, result.audio)) is not None

    def add(self, narration: Narration, busy: Collection[str] = ()) -> Narration:
        """Save it as its narration's next version, and return it with its number.

        It continues a version that asked for the same and has no sound, or takes the place of the latest one if that
        was interrupted and differs only in its words. `busy` versions are left alone.
        """
        versions = self.versions(narration.id)
        for version_id in versions:
            self._refuse_if_newer(version_id)
            if version_id in busy or self.is_playable(version_id) or not (earlier := self.get(version_id)):
                continue
            is_replaceable = version_id == versions[0] and self._was_never_finished(version_id)
            if narration.asks_the_same_as(earlier) or (is_replaceable and narration.has_settings_of(earlier)):
                number = earlier.version
                break
        else:
            number = split_version_id(versions[0])[1] + 1 if versions else 1
        self.save(narration := narration.model_copy(update={"version": number, "format": FORMAT}))
        return narration

    def save(self, narration: Narration) -> None:
        self._refuse_if_newer(narration.version_id)
        write_atomically(self._file(narration.version_id, UNFINISHED), b"")
        write_atomically(self._file(narration.version_id, ASKED), narration.model_dump_json().encode())

    def claim(self, version_id: str, keys: Collection[str]) -> None:
        """Note the passages that it needs, which removing another narration must leave."""
        write_atomically(self._file(version_id, KEYS), "\n".join(keys).encode())

    def twin(self, narration: Narration, audio: str) -> NarrationResult | None:
        """Find the result of an earlier version that has this very sound, and can stand for this version.

        It cannot if the latest version would then have other fixes than this one.
        """
        earlier = [one for one in self.versions(narration.id) if split_version_id(one)[1] < narration.version]
        latest = self.latest(earlier[:1])
        has_its_fixes = latest and (latest.fixes, latest.redos) == (narration.fixes, narration.redos)
        for version_id in earlier if has_its_fixes else earlier[:1]:
            if self.audio_path(version_id, audio).exists() and self.is_playable(version_id):
                return result if (result := self.result(version_id)) and result.audio == audio else None
        return None

    def finish(self, narration: Narration, result: NarrationResult) -> None:
        """Keep the result. If it is in a twin's folder, the version that was started for it is dropped."""
        if is_repeat := result.version_id != narration.version_id:
            twin = narration.model_copy(update={"version": split_version_id(result.version_id)[1]})
            write_atomically(self._file(result.version_id, ASKED), twin.model_dump_json().encode())
        write_atomically(self._file(result.version_id, MADE), result.model_dump_json().encode())
        with explain_write_errors(self.folder):
            self._file(result.version_id, UNFINISHED).unlink(missing_ok=True)
            if is_repeat and self._was_never_finished(narration.version_id):
                self._discard(narration.version_id)
        for scratch in self._file(result.version_id, SOUND).glob("*.part"):
            delete_if_abandoned(scratch)

    def audio_path(self, version_id: str, name: str, suffix: str = ".flac") -> Path:
        return self._file(version_id, SOUND) / f"{Path(name).stem}{suffix}"

    def audio_files(self, version_id: str) -> list[Path]:
        """List its lossless files, which outlast a damaged record."""
        return sorted(self._file(version_id, SOUND).glob("*.flac"))

    def export_path(self, result: NarrationResult, suffix: str) -> Path:
        """Return where the copy that the page offers is, once it has been made."""
        path = self.audio_path(result.version_id, result.audio, suffix)
        return path.parent / "exports" / path.name if result.has_private_tag else path

    def export(self, result: NarrationResult, path: Path, report: ProgressCallback, *, recipe: bool = True) -> None:
        source = self.audio_path(result.version_id, result.audio)
        if not source.is_file():
            raise InputError(
                f"The narration's audio is no longer at {source}; narrate it again, which reuses its passages."
            )

        def blocks() -> Iterator[Audio]:
            done_s = 0.0
            for block in read_blocks(source):
                report(Progress("save", f"Writing {path.suffix[1:].upper()}", done_s / result.seconds))
                done_s += block.seconds
                yield block

        tags = result.tags if recipe else result.tags | {"comment": ""}
        try:
            export_blocks(path, blocks, tags, result.chapters, LOUDNESS_TARGETS[result.loudness][1])
        except LibsndfileError:
            raise StudioError(
                f"The narration's audio at {source} is damaged; narrate it again, which reuses its passages."
            ) from None

    def remove(self, *version_ids: str) -> None:
        """Delete versions of one narration, with every passage and file that no other version needs."""
        for version_id in version_ids:
            self._refuse_if_newer(version_id)
        if not version_ids:
            return
        with self.lock(version_ids[0]), explain_write_errors(self.folder):
            self._pass_on_claims(version_ids)
            for version_id in version_ids:
                self._discard(version_id)
            with suppress(NewerFormatError):  # what such a one needs is not ours to say
                others = self.version_ids()
                self.passages.keep_only({key for other in others for key in self._claimed(other)})
                if self.files.folder.exists() and all(records := [self.get(other) for other in others]):
                    self.files.keep_only([record.direction for record in records if record])

    @contextmanager
    def lock(self, version_id: str) -> Iterator[None]:
        """Hold the lock of its whole narration. The system drops the lock of a process that is killed."""
        lock = self._lock(version_id)
        with explain_write_errors(self.folder):
            try:
                lock.acquire(timeout=1)  # the page may be looking at it
            except Timeout:
                raise StudioError("That narration is being made right now; stop it, or let it finish.") from None
        try:
            yield
        finally:
            lock.release()

    def is_being_made(self, version_id: str) -> bool:
        """Tell whether any process is making a version of its narration."""
        try:
            with self._lock(version_id).acquire(blocking=False):
                return False
        except OSError as error:  # in a folder that cannot be written to, nobody is making anything
            return isinstance(error, Timeout)

    def _pass_on_claims(self, removed: tuple[str, ...]) -> None:
        """A version that was stopped before it noted its passages may need any of those of the versions that go."""
        keys = {key for version_id in removed for key in self._claimed(version_id)}
        for version_id in set(self.versions(split_version_id(removed[0])[0])) - set(removed):
            with suppress(NewerFormatError):
                if keys and not self._claimed(version_id):
                    self.claim(version_id, keys)

    def _was_never_finished(self, version_id: str) -> bool:
        return self.is_unfinished(version_id) and not self._file(version_id, MADE).exists()

    def _discard(self, version_id: str) -> None:
        """Rename the folder first, so that a kill cannot leave what looks like a damaged narration."""
        with suppress(FileNotFoundError):
            self._file(version_id, "").rename(self.folder / f"{uuid4().hex}{DELETED}")
        for folder in self.folder.glob(f"*{DELETED}"):
            shutil.rmtree(folder, ignore_errors=True)

    def _refuse_if_newer(self, version_id: str) -> None:
        for name in (ASKED, MADE):
            path = self._file(version_id, name)
            with suppress(OSError):
                if _format_of(path, *_stamp(path)) > FORMAT:
                    raise NewerFormatError.of("narration", path.parent)

    def _claimed(self, version_id: str) -> list[str]:
        self._refuse_if_newer(version_id)
        return _keys(self._file(version_id, KEYS))

    def _lock(self, version_id: str) -> FileLock:
        return FileLock(self.folder / f"{split_version_id(version_id)[0]}.lock")

    def _file(self, version_id: str, name: str) -> Path:
        split_version_id(version_id)
        return self.folder / version_id / name


def split_version_id(version_id: str) -> tuple[str, int]:
    """Return the narration's id and the version's number."""
    if not (found := VERSION_ID.fullmatch(version_id)):
        raise InputError("That narration is not in the library; reload the page.")
    return found[1], int(found[2] or 1)


def encode_captions(result: NarrationResult, suffix: str) -> bytes:
    captions = (Caption(one.written, one.start_s, one.end_s, one.speaker) for one in result.passages)
    return format_captions((caption for caption in captions if caption.end_s > caption.start_s), suffix).encode()


def _keys(path: Path) -> list[str]:
    return path.read_text(errors="replace").split() if path.exists() else []


def _stamp(path: Path) -> tuple[int, int, int]:
    stat = path.stat()
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


def _read(path: Path) -> Any:
    try:
        return _parse(path, *_stamp(path))
    except OSError:
        return None


@lru_cache(maxsize=4096)
def _format_of(path: Path, *_stamp: int) -> int:
    try:
        return VersionedRecord.model_validate_json(path.read_bytes()).format
    except ValueError:
        return FORMAT


@lru_cache(maxsize=32)  # the page asks several times a second, and a book has megabytes
def _parse(path: Path, *stamp: int) -> Narration | NarrationResult | None:
    if (number := _format_of(path, *stamp)) > FORMAT:
        raise NewerFormatError.of("narration", path.parent)
    try:
        if path.name == MADE:
            result = (
                narration_format_1.read_result(path)
                if number == 1
                else NarrationResult.model_validate_json(path.read_bytes())
            )
            return result.model_copy(update={"version_id": path.parent.name})
        if number == 1:
            result, keys = _read(path.with_name(MADE)), _keys(path.with_name(KEYS))
            narration = narration_format_1.read_narration(path, result, keys, path.parents[2])
        else:
            narration = Narration.model_validate_json(path.read_bytes())
    except (ValueError, LookupError, TypeError) as error:
        logger.warning("{} is damaged: {!r}", path, error)
        return None
    return narration.model_copy(update=dict(zip(("id", "version"), split_version_id(path.parent.name), strict=True)))
