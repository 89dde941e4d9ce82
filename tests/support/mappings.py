"""Which files this process has mapped, as Linux lists them."""

import gc
from collections import defaultdict
from pathlib import Path

ONCE_READ_ONLY = ["r--s"]


def mappings_under(folder):
    """Returns the permissions of each mapping, by file."""
    gc.collect()
    found = defaultdict(list)
    for line in Path("/proc/self/maps").read_text().splitlines():
        _, permissions, *_, path = line.split(maxsplit=5)
        if path.startswith(f"{folder.resolve()}/"):
            found[Path(path).relative_to(folder.resolve()).as_posix()].append(permissions)
    return dict(found)
