"""Reads the structure of a torch checkpoint without torch, and without running anything that it names."""

import io
import pickle
import struct
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from studio.core.errors import is_out_of_memory
from studio.core.formatting import format_size

ZIP_SIGNATURE = b"PK"
LOCAL_HEADER = struct.Struct("<26x2H")  # of an entry; it ends with the lengths of the two fields that follow it
STORAGES = {
    "HalfStorage": "float16",
    "FloatStorage": "float32",
    "BFloat16Storage": "bfloat16",
    "DoubleStorage": "float64",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ByteStorage": "uint8",
    "BoolStorage": "bool",
}
MAX_PICKLE_BYTES = 10_000_000  # it holds names and settings; the weights lie beside it
MAX_UNPACKED_BYTES = 3_000_000_000  # three times a checkpoint with its optimiser's state


@dataclass(frozen=True)
class StorageStub:
    """Where a tensor's values are in the checkpoint's archive, and their type."""

    dtype: str  # torch's name for it
    entry: ZipInfo


@dataclass(frozen=True)
class TensorStub:
    """A tensor's shape and place in its storage, without its values."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int  # in values, from the start of its storage
    storage: StorageStub


class UnsafeCheckpointError(ValueError):
    """A checkpoint is refused, because loading it would run code or unpack too much data."""


def read_version_stamp(path: Path) -> str | None:
    """Return the two digits that the trainer writes over the zip signature to mark a version, if there are any."""
    with path.open("rb") as file:
        head = file.read(4)
    return head[:2].decode() if head[:2].isdigit() and head[2:] == b"\x03\x04" else None


def open_unstamped(path: Path) -> BinaryIO:
    """Open the file as the zip archive that it was before any version stamp."""
    return io.BufferedReader(_StampedFile(path)) if read_version_stamp(path) else path.open("rb")


@contextmanager
def open_checkpoint(path: Path) -> Iterator[tuple[Any, ZipFile]]:
    """Yield the file's contents, with a stub for each tensor, and the archive that has their values."""
    with open_unstamped(path) as file:
        try:
            with ZipFile(file) as archive:
                _require_small(archive)
                yield _SafeUnpickler(archive).load(), archive
        except Exception as error:  # a broken archive or pickle can raise nearly anything
            if isinstance(error, UnsafeCheckpointError) or is_out_of_memory(error):
                raise
            raise ValueError("it is not a whole PyTorch checkpoint") from error


def read_structure(path: Path) -> Any:
    """Return the file's contents, with a stub for each tensor."""
    with open_checkpoint(path) as (contents, _):
        return contents


class _StampedFile(io.FileIO):
    """A file that reads as if the zip signature were in place of its version stamp."""

    def readinto(self, buffer: Any) -> int | None:
        at_start = self.tell() == 0
        count = super().readinto(buffer)
        if at_start:
            buffer[: len(ZIP_SIGNATURE)] = ZIP_SIGNATURE
        return count


def _require_small(archive: ZipFile) -> None:
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in archive.infolist()):
        raise BadZipFile("torch reads no other compression, and `zipfile` unpacks the others with no bound")
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise UnsafeCheckpointError(f"it unpacks to over the limit of {format_size(MAX_UNPACKED_BYTES)}")


class _SafeUnpickler(pickle.Unpickler):
    """Unpickles a checkpoint without importing anything: each allowed name gets a harmless stand-in."""

    def __init__(self, archive: ZipFile) -> None:
        name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        super().__init__(io.BytesIO(archive.open(name).read(MAX_PICKLE_BYTES)))
        self._archive = archive
        self._folder = name.removesuffix(".pkl")

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "utils", "HParams":
                return type(name, (), {})  # a class of its own, since a pickle can set attributes on what it names
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: TensorStub(
                    tuple(map(int, shape)), tuple(map(int, strides)), int(offset), storage
                )
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in STORAGES:
                return name
        raise UnsafeCheckpointError(f"loading it would run {module}.{name}, which is not safe")

    def persistent_load(self, storage: Any) -> StorageStub:
        """Return a stub for the storage, without reading its values."""
        _, kind, key, *_ = storage
        return StorageStub(STORAGES[kind], self._archive.getinfo(f"{self._folder}/{key}"))
