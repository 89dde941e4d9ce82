"""How the page ends the server."""

from collections.abc import Callable
from dataclasses import dataclass

from studio.library.folder_move import FolderMove


@dataclass
class Shutdown:
    stop: Callable[[], None] = lambda: None
    reopens: bool = False  # at the same address, on the data folder that was just chosen
    move: FolderMove | None = None  # to make before it reopens
