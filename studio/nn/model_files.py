"""Reading a model's files, with a plain message when one is damaged."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from studio.core.errors import DamagedFileError, is_out_of_memory


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, OSError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        raise DamagedFileError.at(path, error) from error


def read_config(path: Path) -> dict[str, Any]:
    with translate_read_errors(path):
        return json.loads(path.read_bytes())
