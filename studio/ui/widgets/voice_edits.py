"""Unsaved changes to a voice's details. They are stored in the voice's folder, so they are deleted with it."""

import json
from collections.abc import Mapping
from typing import Any

from studio.core.errors import explain_write_errors
from studio.core.files import write_atomically
from studio.library.voice import Voice

EDITS = "edits.json"


def details_of(voice: Voice) -> dict[str, Any]:
    """Return what the editor shows for a voice that has no edits."""
    return {
        "transcript": voice.transcript,
        "name": voice.name,
        "owner": voice.owner,
        "consent": bool(voice.consent),
        "hearing": {},
    }


def read_edits(voice: Voice) -> dict[str, Any]:
    try:
        return dict(json.loads((voice.folder / EDITS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_edits(voice: Voice, details: Mapping[str, Any]) -> None:
    """Store only what differs from the voice's record, so that a later change to the record is not hidden."""
    if edits := {name: details[name] for name, own in details_of(voice).items() if details.get(name, own) != own}:
        write_atomically(voice.folder / EDITS, json.dumps(edits).encode())
    else:
        with explain_write_errors(voice.folder):
            (voice.folder / EDITS).unlink(missing_ok=True)
