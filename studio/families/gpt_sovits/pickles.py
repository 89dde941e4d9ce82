"""Looking inside a torch checkpoint without torch, and without running anything that it names."""

import io
import pickle
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from studio.core.wording import size_text

ZIP_SIGNATURE = b"PK"
STORAGES = ("HalfStorage", "FloatStorage", "BFloat16Storage", "DoubleStorage", "LongStorage")
MOST_PICKLE_BYTES = 10_000_000  # it holds names and settings; the weights lie beside it
LARGEST_UNPACKED = 3_000_000_000  # three times a checkpoint with its optimiser's state


@dataclass(frozen=True)
class TensorStub:
    shape: tuple[int, ...]


class ForbiddenError(ValueError):
    """The file asks for something that no checkpoint needs."""


def stamp_of(path: Path) -> str | None:
    """The two digits that the trainer writes over the zip signature to mark a version."""
    with path.open("rb") as file:
        head = file.read(4)
    return head[:2].decode() if head[:2].isdigit() and head[2:] == b"\x03\x04" else None


def unstamped(path: Path) -> BinaryIO:
    """The file as the zip archive that it was before any stamp."""
    if stamp_of(path) is None:
        return path.open("rb")
    archive = io.BytesIO(path.read_bytes())
    archive.write(ZIP_SIGNATURE)
    archive.seek(0)
    return archive


def skeleton(path: Path) -> Any:
    """What the file holds, with a stub for each tensor."""
    with unstamped(path) as file:
        try:
            with ZipFile(file) as archive:
                _require_small(archive)
                name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
                return _Skeleton(io.BytesIO(archive.open(name).read(MOST_PICKLE_BYTES))).load()
        except ForbiddenError:
            raise
        except Exception as error:  # a broken archive or pickle can raise nearly anything
            raise ValueError("it is not a whole PyTorch checkpoint") from error


def _require_small(archive: ZipFile) -> None:
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in archive.infolist()):
        raise BadZipFile("torch reads no other compression, and `zipfile` unpacks the others with no bound")
    if sum(entry.file_size for entry in archive.infolist()) > LARGEST_UNPACKED:
        raise ForbiddenError(f"it unpacks to over the limit of {size_text(LARGEST_UNPACKED)}")


class _Skeleton(pickle.Unpickler):
    """Imports nothing: each allowed name gets a harmless stand-in."""

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "utils", "HParams":
                return type(name, (), {})  # a class of its own, since a pickle can set attributes on what it names
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda _storage, _offset, shape, *_: TensorStub(tuple(map(int, shape)))
            case "torch", _ if name in STORAGES:
                return name
        raise ForbiddenError(f"loading it would run {module}.{name}, which is not safe")

    def persistent_load(self, storage: Any) -> None:
        """The weights themselves are not read."""
