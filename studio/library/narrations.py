"""This module saves, finds, exports and deletes narrations.

Each version of a narration is a folder, whose audio is never replaced once it is finished. All versions share the
cached passages and the copies of music and recordings, so an edited book reuses whatever did not change.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from soundfile import LibsndfileError

from studio.audio.long_files import ChapterMarker, export_blocks, read_blocks, read_span
from studio.audio.pictures import Picture
from studio.core.errors import InputError, NewerFormatError, StudioError, explain_write_errors
from studio.core.events import Audio, Progress, ProgressCallback
from studio.core.files import delete_if_abandoned, write_atomically
from studio.library.chapter_files import chapter_tags
from studio.library.narration_folder import (
    AUDIO_FOLDER,
    PASSAGE_KEYS_FILE,
    REQUEST_FILE,
    RESULT_FILE,
    UNFINISHED_MARKER,
    VERSION_ID,
    read_passage_keys,
    read_record,
    refuse_if_newer,
    split_version_id,
)
from studio.library.narration_inputs import NarrationFiles
from studio.library.narration_records import (
    FORMAT,
    LOUDNESS_TARGETS,
    ExportedFile,
    MixedChapter,
    Narration,
    NarrationResult,
)
from studio.library.passages import PassageStore, read_duration_s

DELETED_SUFFIX = ".deleted"
MAX_VERSIONS_COPIED_FROM = 4  # each has a large record to read

# The suffixes of the exports that are not one audio file:
CHAPTERS_ZIP = ".zip"
WORD_CAPTIONS = ".words.vtt"
EXPORTED_FILES = TypeAdapter(list[ExportedFile])


@dataclass(frozen=True)
class StoredChapter:
    """A mixed chapter in the audio file of a finished version."""

    path: Path
    start: int  # its first frame there
    mix: MixedChapter


class NarrationLibrary:
    """Stores every version of every narration on disk, along with the passages and files that they share."""

    def __init__(self, library: Path) -> None:
        self.folder = library / "narrations"
        self.passages = PassageStore(library / "passages")
        self.files = NarrationFiles(library)

    def version_ids(self) -> list[str]:
        """List the ids of all versions, including damaged ones, with the most recently requested first."""
        # The pattern leaves out copies that the user made of a folder.
        names = [folder.name for folder in self.folder.glob("*/") if VERSION_ID.fullmatch(folder.name)]
        times = {name: time for name in names if (time := self._requested_at(name)) is not None}
        return sorted(times, key=times.__getitem__, reverse=True)

    def versions_by_narration(self) -> dict[str, list[str]]:
        """Map each narration's id to the ids of its versions. Both are listed newest first."""
        grouped: dict[str, list[str]] = {}
        for version_id in self.version_ids():
            narration_id, _ = split_version_id(version_id)
            grouped.setdefault(narration_id, []).append(version_id)
        return {name: sorted(versions, key=split_version_id, reverse=True) for name, versions in grouped.items()}

    def versions(self, narration_id: str) -> list[str]:
        """List the ids of one narration's versions, with the highest number first."""
        return self.versions_by_narration().get(narration_id, [])

    def get(self, version_id: str) -> Narration | None:
        """Return a version's request, or None if its record is missing or damaged."""
        return read_record(self._file(version_id, REQUEST_FILE))

    def require(self, version_id: str) -> Narration:
        """Return a version's request, or raise an error that says why it cannot be read."""
        self._refuse_if_newer(version_id)
        if narration := self.get(version_id):
            return narration
        if version_id in self.version_ids():
            raise StudioError("That narration's record is damaged; narrate its text again, which reuses its passages.")
        raise InputError("That narration is no longer in the library; choose another.")

    def latest(self, version_ids: Collection[str]) -> Narration | None:
        """Return the first readable one of these versions. A narration's fixes are those of its latest version."""
        for version_id in version_ids:
            with suppress(NewerFormatError):
                if narration := self.get(version_id):
                    return narration
        return None

    def current_version(self, version_ids: list[str]) -> str | None:
        """Return the finished version that was requested last.

        It need not have the highest number, since a request that repeats an earlier version reuses that version.
        """
        for version_id in sorted(version_ids, key=lambda one: self._requested_at(one) or 0, reverse=True):
            with suppress(NewerFormatError):
                if self.is_playable(version_id):
                    return version_id
        return None

    def superseded_versions(self, version_ids: list[str]) -> list[str]:
        """Return the versions that are older than a narration's latest finished one.

        Its current version is spared, and so is any that has other chapters.
        """
        current = self.current_version(version_ids)
        for index, version_id in enumerate(version_ids):
            if self.is_playable(version_id):
                older = [earlier for earlier in version_ids[index + 1 :] if earlier != current]
                return [earlier for earlier in older if not self._has_other_chapters(earlier, version_id)]
        return []

    def result(self, version_id: str) -> NarrationResult | None:
        """Return a version's result, or None if it has none or the record is damaged."""
        return read_record(self._file(version_id, RESULT_FILE))

    def is_unfinished(self, version_id: str) -> bool:
        return self._file(version_id, UNFINISHED_MARKER).exists()

    def is_playable(self, version_id: str) -> bool:
        """Tell whether the version has a result and a complete audio file."""
        result = self.result(version_id)
        return result is not None and read_duration_s(self.audio_path(version_id, result.audio)) is not None

    def add(self, narration: Narration, busy: Collection[str] = ()) -> Narration:
        """Save a request as a version of its narration, and return it with its version number.

        `busy` lists the versions that jobs are working on, which are never replaced.
        """
        narration = narration.model_copy(update={"version": self._choose_number(narration, busy), "format": FORMAT})
        self.save(narration)
        return narration

    def save(self, narration: Narration) -> None:
        """Write a version's request, and mark the version as unfinished."""
        self._refuse_if_newer(narration.version_id)
        write_atomically(self._file(narration.version_id, UNFINISHED_MARKER), b"")
        write_atomically(self._file(narration.version_id, REQUEST_FILE), narration.model_dump_json().encode())

    def claim_passages(self, version_id: str, keys: Collection[str]) -> None:
        """Record which passages a version needs, so that deleting another version leaves them in the cache."""
        write_atomically(self._file(version_id, PASSAGE_KEYS_FILE), "\n".join(keys).encode())

    def find_identical_result(self, narration: Narration, audio_name: str) -> NarrationResult | None:
        """Find an earlier version with exactly this audio, which can be reused in place of a new version.

        A version cannot be reused if that would leave the latest version with other fixes than the request's.
        """
        earlier = [one for one in self.versions(narration.id) if split_version_id(one)[1] < narration.version]
        latest = self.latest(earlier[:1])
        has_same_fixes = latest and (latest.fixes, latest.redos) == (narration.fixes, narration.redos)
        for version_id in earlier if has_same_fixes else earlier[:1]:
            if self.audio_path(version_id, audio_name).exists() and self.is_playable(version_id):
                result = self.result(version_id)
                return result if result and result.audio == audio_name else None
        return None

    def save_result(self, narration: Narration, result: NarrationResult) -> None:
        """Save the result, which finishes its version. If it reuses an earlier version, the new one is deleted."""
        reuses_earlier = result.version_id != narration.version_id
        if reuses_earlier:
            renumbered = narration.model_copy(update={"version": split_version_id(result.version_id)[1]})
            write_atomically(self._file(result.version_id, REQUEST_FILE), renumbered.model_dump_json().encode())
        write_atomically(self._file(result.version_id, RESULT_FILE), result.model_dump_json().encode())
        with explain_write_errors(self.folder):
            self._file(result.version_id, UNFINISHED_MARKER).unlink(missing_ok=True)
            if reuses_earlier and self._was_never_finished(narration.version_id):
                self._delete_folder(narration.version_id)
        for scratch in self._file(result.version_id, AUDIO_FOLDER).glob("*.part"):
            delete_if_abandoned(scratch)

    def audio_path(self, version_id: str, name: str, suffix: str = ".flac") -> Path:
        return self._file(version_id, AUDIO_FOLDER) / f"{Path(name).stem}{suffix}"

    def require_audio(self, result: NarrationResult) -> Path:
        if not (path := self.audio_path(result.version_id, result.audio)).is_file():
            raise InputError(
                f"The narration's audio is no longer at {path}; narrate it again, which reuses its passages."
            )
        return path

    def audio_files(self, version_id: str) -> list[Path]:
        """List a version's lossless files. This works even if its records are damaged."""
        return sorted(self._file(version_id, AUDIO_FOLDER).glob("*.flac"))

    def stored_chapters(self, narration_id: str) -> dict[str, StoredChapter]:
        """Return the mixed chapters of a narration's newest finished versions, by their keys."""
        stored = {}
        for version_id in islice(filter(self.is_playable, self.versions(narration_id)), MAX_VERSIONS_COPIED_FROM):
            result = self.result(version_id)
            assert result
            start = 0
            for mix in result.mixes:
                stored[mix.key] = StoredChapter(self.audio_path(version_id, result.audio), start, mix)
                start += mix.frames
        return stored

    def export_path(self, result: NarrationResult, suffix: str, *, recipe: bool = True) -> Path:
        """Return the path in the library of an exported copy that the web UI or the API offers for download."""
        path = self.audio_path(result.version_id, result.audio, suffix)
        if not recipe:
            return path.parent / "exports" / "no-recipe" / path.name
        # The library's own FLAC serves as the export, unless its tags would be wrong.
        needs_other_tags = result.has_private_tag or result.cover
        return path.parent / "exports" / path.name if needs_other_tags else path

    def export(
        self,
        result: NarrationResult,
        path: Path,
        on_progress: ProgressCallback,
        *,
        recipe: bool = True,
        chapter: ChapterMarker | None = None,
        cover: Picture | None = None,
    ) -> None:
        """Write a copy, or one chapter, in the format that the suffix names.

        Its tag has the settings, unless `recipe` is false. `cover` replaces the narration's own.
        """
        source = self.require_audio(result)
        seconds = chapter.end_s - chapter.start_s if chapter else result.seconds

        def blocks() -> Iterator[Audio]:
            done_s = 0.0
            for block in read_span(source, chapter.start_s, chapter.end_s) if chapter else read_blocks(source):
                on_progress(Progress("save", f"Writing {path.suffix[1:].upper()}", done_s / seconds))
                done_s += block.seconds
                yield block

        tags = chapter_tags(result, chapter) if chapter else result.tags
        tags = tags if recipe else tags | {"comment": ""}
        cover = cover or (self.files.read_cover(result.cover) if result.cover else None)
        max_peak_db = LOUDNESS_TARGETS[result.loudness].max_peak_db
        try:
            export_blocks(path, blocks, tags, () if chapter else result.chapters, max_peak_db, cover=cover)
        except LibsndfileError:
            raise StudioError(
                f"The narration's audio at {source} is damaged; narrate it again, which reuses its passages."
            ) from None

    def save_measurements(self, result: NarrationResult, suffix: str, files: list[ExportedFile]) -> None:
        """Keep the figures of the files in one of the library's exports, if they were measured."""
        if measured := [file for file in files if file.measured]:
            write_atomically(self.export_path(result, f"{suffix}.json"), EXPORTED_FILES.dump_json(measured))

    def measurements(self, result: NarrationResult) -> list[ExportedFile]:
        """Return the measured files of all the library's exports of a version."""
        files = []
        for record in sorted(self.export_path(result, ".json").parent.glob("*.json")):
            with suppress(OSError, ValueError):
                files += EXPORTED_FILES.validate_json(record.read_bytes())
        return files

    def remove(self, *version_ids: str) -> None:
        """Delete versions of one narration, with every passage and file that no other version needs."""
        for version_id in version_ids:
            self._refuse_if_newer(version_id)
        if not version_ids:
            return
        with self.lock(version_ids[0]), explain_write_errors(self.folder):
            self._pass_on_claims(version_ids)
            for version_id in version_ids:
                self._delete_folder(version_id)
            with suppress(NewerFormatError):  # we cannot tell what a version in a newer format needs
                self._delete_unused_files()

    @contextmanager
    def lock(self, version_id: str) -> Iterator[None]:
        """Lock the whole narration that this version belongs to. The system releases a killed process's lock."""
        lock = self._file_lock(version_id)
        with explain_write_errors(self.folder):
            try:
                lock.acquire(timeout=1)  # the web UI takes it briefly in `is_being_made`
            except Timeout:
                raise StudioError("That narration is being made right now; stop it, or let it finish.") from None
        try:
            yield
        finally:
            lock.release()

    def is_being_made(self, version_id: str) -> bool:
        """Tell whether any process is making any version of this version's narration."""
        try:
            with self._file_lock(version_id).acquire(blocking=False):
                return False
        except OSError as error:  # in a folder that cannot be written to, nobody is making anything
            return isinstance(error, Timeout)

    def _has_other_chapters(self, version_id: str, later_id: str) -> bool:
        narration, later = self.get(version_id), self.get(later_id)
        return bool(narration and later and later.direction.may_lack_chapters_of(narration.direction))

    def _requested_at(self, version_id: str) -> int | None:
        """Return when a version was last requested, in nanoseconds, or None if its folder has none of our files."""
        for name in (REQUEST_FILE, RESULT_FILE, AUDIO_FOLDER):
            with suppress(OSError):
                return self._file(version_id, name).stat().st_mtime_ns
        return None

    def _choose_number(self, narration: Narration, busy: Collection[str]) -> int:
        """Return the next version number, unless the request can take over a version that has no audio.

        That is a version with the same request, or the latest one if it was interrupted and differs only in its words.
        """
        versions = self.versions(narration.id)
        for version_id in versions:
            self._refuse_if_newer(version_id)
            if version_id in busy or self.is_playable(version_id) or not (earlier := self.get(version_id)):
                continue
            is_replaceable = version_id == versions[0] and self._was_never_finished(version_id)
            if narration.is_same_request(earlier) or (is_replaceable and narration.has_same_settings(earlier)):
                return earlier.version
        return split_version_id(versions[0])[1] + 1 if versions else 1

    def _delete_unused_files(self) -> None:
        version_ids = self.version_ids()
        self.passages.delete_unused({key for version_id in version_ids for key in self._claimed_passages(version_id)})
        if self.files.folder.exists():
            requests = [self.get(version_id) for version_id in version_ids]
            if all(requests):  # a damaged request might refer to any of the files
                self.files.delete_unused([request.direction for request in requests if request])

    def _pass_on_claims(self, removed: tuple[str, ...]) -> None:
        """Give the removed versions' passages to any version that was stopped before it could claim its own."""
        keys = {key for version_id in removed for key in self._claimed_passages(version_id)}
        for version_id in set(self.versions(split_version_id(removed[0])[0])) - set(removed):
            with suppress(NewerFormatError):
                if keys and not self._claimed_passages(version_id):
                    self.claim_passages(version_id, keys)

    def _was_never_finished(self, version_id: str) -> bool:
        return self.is_unfinished(version_id) and not self._file(version_id, RESULT_FILE).exists()

    def _delete_folder(self, version_id: str) -> None:
        """Delete a version's folder. It is renamed first, so that a crash cannot leave a half-deleted narration."""
        with suppress(FileNotFoundError):
            self._file(version_id, "").rename(self.folder / f"{uuid4().hex}{DELETED_SUFFIX}")
        for folder in self.folder.glob(f"*{DELETED_SUFFIX}"):
            shutil.rmtree(folder, ignore_errors=True)

    def _refuse_if_newer(self, version_id: str) -> None:
        for name in (REQUEST_FILE, RESULT_FILE):
            refuse_if_newer(self._file(version_id, name))

    def _claimed_passages(self, version_id: str) -> list[str]:
        self._refuse_if_newer(version_id)
        return read_passage_keys(self._file(version_id, PASSAGE_KEYS_FILE))

    def _file_lock(self, version_id: str) -> FileLock:
        return FileLock(self.folder / f"{split_version_id(version_id)[0]}.lock")

    def _file(self, version_id: str, name: str) -> Path:
        split_version_id(version_id)
        return self.folder / version_id / name
