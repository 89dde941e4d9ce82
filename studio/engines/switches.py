"""Environment variables that make an engine take the path of another kind of computer."""

import os

from studio.core.errors import InputError
from studio.core.formatting import shorten

VNNI_SWITCH = "TONEWRIGHT_VNNI"


def forced_vnni() -> bool | None:
    """Return whether int8 stages are to be built as for a CPU with VNNI, or None if the CPU itself decides."""
    if (wanted := os.environ.get(VNNI_SWITCH, "")) not in ("", "0", "1"):
        raise InputError(f"{VNNI_SWITCH} cannot be {shorten(wanted, 40)!r}; set it to 0 or 1, or unset it.")
    return wanted == "1" if wanted else None
