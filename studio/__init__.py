"""Tonewright makes music and speech on your own computer. The names in `__all__` are its public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from studio.core.environment import disable_telemetry, normalize_network_settings
from studio.core.errors import InputError, StudioError
from studio.core.events import Audio

if TYPE_CHECKING:
    from studio.app.finished_narration import FinishedNarration
    from studio.app.studio import Studio
    from studio.library.take import Take
    from studio.library.transcript import Transcript

__all__ = ["Audio", "FinishedNarration", "InputError", "Studio", "StudioError", "Take", "Transcript"]

disable_telemetry()
normalize_network_settings()

_LAZY = {
    "FinishedNarration": "studio.app.finished_narration",
    "Studio": "studio.app.studio",
    "Take": "studio.library.take",
    "Transcript": "studio.library.transcript",
}


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that a worker process does not load the layers above it."""
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
