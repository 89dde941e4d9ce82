"""This module finds invalid numbers in a LoRA file before any model is loaded. It needs no torch."""

import json
from functools import lru_cache
from pathlib import Path

import numpy as np

from studio.core.errors import InputError

HEADER_SIZE_BYTES = 8
# NaN and infinity have every bit of the exponent set. NumPy has no bfloat16, so all types are read as integers.
EXPONENTS = {"F16": ("<u2", 0x7C00), "BF16": ("<u2", 0x7F80), "F32": ("<u4", 0xFF << 23), "F64": ("<u8", 0x7FF << 52)}


def require_finite_lora(file: Path) -> None:
    """Refuse a LoRA with NaN or infinity in it. The file must already be known as a whole safetensors file."""
    stat = file.stat()
    if not _is_finite(file, stat.st_size, stat.st_mtime_ns):
        raise InputError(f"{file} holds invalid numbers (NaN), as after a failed training; choose another LoRA.")


@lru_cache(maxsize=16)  # the web UI resolves the same LoRA at every keystroke
def _is_finite(path: Path, _size: int, _modified: int) -> bool:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(HEADER_SIZE_BYTES), "little")))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for tensor in header.values():
            if tensor["dtype"] not in EXPONENTS:
                continue
            integer_type, exponent = EXPONENTS[tensor["dtype"]]
            start, end = tensor["data_offsets"]
            file.seek(data_start + start)
            if np.any(np.frombuffer(file.read(end - start), integer_type) & exponent == exponent):
                return False
    return True
