"""This module reads a model's files, and gives a plain message when one is damaged. It does not import torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from studio.core.errors import DamagedFileError, is_out_of_memory


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Turn an error from reading or parsing `path` into a `DamagedFileError`, unless memory ran out."""
    try:
        yield
    except (SafetensorError, OSError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        raise DamagedFileError.at(path, error) from error


def read_config(path: Path) -> dict[str, Any]:
    with translate_read_errors(path):
        return json.loads(path.read_bytes())
