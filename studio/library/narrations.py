"""The narrations on disk. Each is a folder; their passages are shared, so an edited book reuses what did not change."""

import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from soundfile import LibsndfileError

from studio.audio.long_files import read_blocks, write_blocks
from studio.core.errors import InputError, NewerFormatError, StudioError, writing_to
from studio.core.events import Audio, Progress, Report
from studio.core.files import write_whole
from studio.core.log import logger
from studio.library.narration import FORMAT, Narration, Record, Result
from studio.library.passages import PassageStore
from studio.text.captions import Caption, captions_text

ASKED, MADE, KEYS, UNFINISHED, SOUND = "narration.json", "result.json", "passages.txt", "unfinished", "sound"
ID = re.compile("[0-9a-f]{32}")
R = TypeVar("R", bound=Record)


class NarrationLibrary:
    def __init__(self, library: Path) -> None:
        self.folder, self.passages = library / "narrations", PassageStore(library / "passages")

    def ids(self) -> list[str]:
        """The one that was last changed comes first."""
        changed = {}
        for record in self.folder.glob(f"*/{ASKED}"):
            with suppress(OSError):
                if ID.fullmatch(record.parent.name):  # and not a copy that someone made of its folder
                    changed[record.parent.name] = record.stat().st_mtime_ns
        return sorted(changed, key=changed.__getitem__, reverse=True)

    def get(self, narration_id: str) -> Narration | None:
        return _read(self._file(narration_id, ASKED), Narration)

    def named(self, narration_id: str) -> Narration:
        if not (narration := self.get(narration_id)):
            raise InputError("That narration is no longer in the library; reload the page.")
        return narration

    def result(self, narration_id: str) -> Result | None:
        return _read(self._file(narration_id, MADE), Result)

    def is_unfinished(self, narration_id: str) -> bool:
        """Whether it has been changed since its result, if any, was made."""
        return self._file(narration_id, UNFINISHED).exists()

    def save(self, narration: Narration) -> None:
        self._refuse_if_newer(narration.id)
        write_whole(self._file(narration.id, UNFINISHED), b"")
        write_whole(self._file(narration.id, ASKED), narration.model_dump_json().encode())

    def claim(self, narration_id: str, keys: Collection[str]) -> None:
        """The passages that it needs, which removing another narration must leave."""
        write_whole(self._file(narration_id, KEYS), "\n".join(keys).encode())

    def finish(self, narration: Narration, result: Result) -> None:
        write_whole(self._file(narration.id, MADE), result.model_dump_json().encode())
        if self.get(narration.id) == narration:  # else it was fixed while it ran
            self._file(narration.id, UNFINISHED).unlink(missing_ok=True)
        for file in self._file(narration.id, SOUND).iterdir():
            with suppress(OSError):  # on Windows, while the page still plays it
                if file.name != result.audio:
                    file.unlink()

    def sound(self, narration_id: str, name: str, suffix: str = ".flac") -> Path:
        """Where a result's audio is, or its copy in another format."""
        return self._file(narration_id, SOUND) / f"{Path(name).stem}{suffix}"

    def export(self, narration_id: str, result: Result, path: Path, report: Report) -> None:
        source = self.sound(narration_id, result.audio)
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

        try:
            write_blocks(path, blocks(), result.tags, result.chapters)
        except LibsndfileError:
            raise StudioError(
                f"The narration's audio at {source} is damaged; narrate it again, which reuses its passages."
            ) from None

    def remove(self, narration_id: str) -> None:
        """With every passage that no other narration needs."""
        self._refuse_if_newer(narration_id)
        with self.alone(narration_id), writing_to(self.folder):
            self._file(narration_id, ASKED).unlink(missing_ok=True)
            shutil.rmtree(self._file(narration_id, ""), ignore_errors=True)
            with suppress(NewerFormatError):  # which passages such a one needs is not ours to say
                self.passages.keep_only({key for other in self.ids() for key in self._claimed(other)})

    @contextmanager
    def alone(self, narration_id: str) -> Iterator[None]:
        """The system drops the lock of a process that is killed."""
        lock = self._lock(narration_id)
        with writing_to(self.folder):
            try:
                lock.acquire(timeout=1)  # the page may be looking at it
            except Timeout:
                raise StudioError("That narration is being made right now; stop it, or let it finish.") from None
        try:
            yield
        finally:
            lock.release()

    def is_being_made(self, narration_id: str) -> bool:
        """By any process."""
        try:
            with self._lock(narration_id).acquire(blocking=False):
                return False
        except OSError as error:  # in a folder that cannot be written to, nobody is making anything
            return isinstance(error, Timeout)

    def _refuse_if_newer(self, narration_id: str) -> None:
        self.get(narration_id)
        self.result(narration_id)

    def _claimed(self, narration_id: str) -> list[str]:
        self._refuse_if_newer(narration_id)
        keys = self._file(narration_id, KEYS)
        return keys.read_text(errors="replace").split() if keys.exists() else []

    def _lock(self, narration_id: str) -> FileLock:
        return FileLock(self._file(narration_id, "").with_suffix(".lock"))

    def _file(self, narration_id: str, name: str) -> Path:
        if not ID.fullmatch(narration_id):
            raise InputError("That narration is not in the library; reload the page.")
        return self.folder / narration_id / name


def captions_of(result: Result, suffix: str) -> bytes:
    captions = (Caption(one.written, one.start_s, one.end_s, one.speaker) for one in result.passages)
    return captions_text((caption for caption in captions if caption.end_s > caption.start_s), suffix).encode()


def _read(path: Path, kind: type[R]) -> R | None:
    try:
        stat = path.stat()
        return _parsed(path, kind, stat.st_ino, stat.st_mtime_ns)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        logger.warning("Passing over {}: {!r}", path, error)
        return None


def _parse(path: Path, kind: type[R], *_version: int) -> R:
    if Record.model_validate_json(content := path.read_bytes()).format > FORMAT:
        raise NewerFormatError.of("narration", path.parent)
    return kind.model_validate_json(content)


_parsed: Callable = lru_cache(maxsize=32)(_parse)  # the page asks several times a second, and a book has megabytes
