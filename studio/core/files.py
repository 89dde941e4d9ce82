"""Reading users' text files, and writing so that a crash or a full disk never leaves half a file."""

import filecmp
import os
import shutil
import stat
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

import webencodings
from pathvalidate import sanitize_filename

from studio.core.errors import DiskFullError, InputError, writing_to
from studio.core.paths import Paths
from studio.core.scratch import scratch_for
from studio.core.wording import size_text, writable

MAX_TEXT_BYTES = 1_000_000
ABANDONED_AFTER_S = 3600  # a half-written file that is younger may be another process's


def read_text(path: Path, most_bytes: int = MAX_TEXT_BYTES) -> str:
    """A text file in UTF-8, or in whichever Unicode its byte-order mark names."""
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise InputError(f"{path} is over the limit of {size_text(most_bytes)} for text; check the file.")
        return webencodings.decode(content, "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it with the UTF-8 encoding.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_for(path) as scratch:
            yield scratch
            flush(scratch)
            with suppress(OSError):  # a private file stays private
                shutil.copymode(path, scratch)
    flush_names(path.parent)


def discard_if_abandoned(scratch: Path) -> None:
    """What `replacing` left when its process was killed."""
    with suppress(OSError):
        if time.time() - scratch.stat().st_mtime > ABANDONED_AFTER_S:
            scratch.unlink()


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def safe_name(text: str) -> str:
    """The text as part of a file's name on any system. It may come out empty."""
    return sanitize_filename(unicodedata.normalize("NFC", writable(text)), max_len=120).strip(" .-…")


def unused(path: Path) -> Path:
    """`path`, or the first of "name (2)", "name (3)"… that is free."""
    numbered = (path.with_stem(f"{path.stem} ({number})") for number in count(2))
    return next(candidate for candidate in chain([path], numbered) if not candidate.exists())


def keep_copy(file: Path, wanted: Path) -> Path:
    """Returns where the copy is: at `wanted`, unless another file is there."""
    if not (wanted.is_file() and filecmp.cmp(file, wanted, shallow=False)):
        with replacing(wanted := unused(wanted)) as scratch:
            shutil.copyfile(file, scratch)
    return wanted


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def flush_names(folder: Path) -> None:
    """Until then a power cut can undo a rename. Windows cannot open a folder so."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def require_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before a long wait, an output that cannot be written or would replace a file that must be kept.

    Those are the job's `inputs`, the library's and the models' files, and read-only files.
    """
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file inside it.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}, since {folder} is not a folder you may write to; choose another place.")
    if not os.path.exists(path):
        return
    # Comparing files, not names, also catches links and names that differ only in case.
    if any(os.path.exists(file) and path.samefile(file) for file in inputs):
        raise InputError(f"{path} is one of this job's inputs and would be overwritten; give the output another name.")
    paths = Paths.from_environment()
    if any(path.resolve().is_relative_to(own.resolve()) for own in (paths.library, paths.models)):
        raise InputError(f"{path} is part of the studio's library or models; save the output in another folder.")
    # Renaming over a file ignores its permissions, and os.access lets root write anything.
    if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only; give the output another name.")


def require_space(folder: Path, needed: int) -> None:
    """Refuse now what would otherwise fail after a long wait."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(folder).free
    if free < needed:
        raise DiskFullError(
            f"The disk that holds {folder} is too full ({size_text(needed)} needed, {size_text(free)} free); "
            "free some space and try again."
        )


def folder_size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # another process may be tidying up
                total += Path(parent, name).stat().st_size
    return total
