"""This module saves, finds and deletes the voices that the user clones.

A new or edited voice starts as a draft in another folder, so that saving it is one atomic rename.
"""

import re
import shutil
import time
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

from studio.audio.encoding import encode
from studio.audio.excerpts import Excerpt
from studio.audio.levels import waveform_bars
from studio.catalog.tasks import option_names
from studio.core.clips import BLEND_PREFIX, ENCODINGS_FOLDER
from studio.core.errors import InputError, explain_write_errors
from studio.core.events import Audio
from studio.core.files import sync_folder, write_atomically
from studio.core.formatting import join_words, replace_surrogates, shorten
from studio.core.options import Role
from studio.library.voice import RECORD_FILE, RECORDING_FILE, Voice, read_record, write_record
from studio.text.cleanup import tidy_text

# Moving a voice's excerpt gives it a new id. Its folder then has an empty file for each former id, with this prefix.
FORMER_ID_PREFIX = "formerly-"
DELETED_PREFIX = ".deleted-voice-"
MAX_NAME_CHARS = 60
MAX_TRANSCRIPT_CHARS = 5000
MAX_DRAFT_AGE_S = 24 * 3600
OUTLINE_BARS = 240
VOICE_ID = re.compile(r"[0-9a-f]{32}")
EXCERPT_PATH = re.compile(rf"(?:^|[/\\])voices[/\\]({VOICE_ID.pattern})[/\\]excerpt-\w+\.flac$")
AUDIO_FILE_NAME = re.compile(r"\.(wav|flac|mp3|mp4|m4a|aac|ogg|opus|webm|mov)$", re.IGNORECASE)


class VoiceLibrary:
    """Stores the user's saved voices and unsaved drafts, and looks them up by id or by name."""

    def __init__(self, library: Path) -> None:
        self.folder = library / "voices"
        self._drafts = library / "drafts"

    def list_saved(self) -> list[Voice]:
        """List the saved voices in the order of their names."""
        voices = map(read_record, self._folders_with(RECORD_FILE))
        return sorted(filter(None, voices), key=lambda voice: _name_key(voice.name))

    def orphaned_recordings(self) -> list[Path]:
        """List the recordings of voices whose record is missing or damaged."""
        return [folder / RECORDING_FILE for folder in self._folders_with(RECORDING_FILE) if not read_record(folder)]

    def get(self, voice_id: str) -> Voice | None:
        """Return the saved voice or draft that has this id, or that had it before its excerpt was moved."""
        if not is_voice_id(voice_id):
            return None
        folders = [*self._folders_with(FORMER_ID_PREFIX + voice_id), self.folder / voice_id, self._drafts / voice_id]
        return next((read_record(folder) for folder in folders if folder.is_dir()), None)

    def find(self, name: str) -> Voice | None:
        """Return the voice with this id or name, if there is one."""
        return self.get(name) or next(
            (one for one in self.list_saved() if _name_key(one.name) == _name_key(name)), None
        )

    def require(self, name: str) -> Voice:
        """Return the voice with this id or name, or raise an error that suggests others."""
        if voice := self.find(name):
            return voice
        voices = {_name_key(voice.name): voice for voice in self.list_saved()}
        if is_voice_id(name):
            raise InputError("The voice that these settings use is no longer in the library; choose another.")
        near = [repr(voices[key].name) for key in get_close_matches(_name_key(name), voices, n=5, cutoff=0)]
        advice = "choose one from tonewright voices list --built-in, or add one with: tonewright voices add NAME FILE"
        if near:
            advice = f"choose {join_words(near, 'or')}"
        if AUDIO_FILE_NAME.search(name):
            advice = "give a recording with --ref-audio, or add it with: tonewright voices add NAME FILE"
        elif lost := self.orphaned_recordings():
            advice += f" (a voice whose record is damaged can be added again from {lost[0]})"
        missing = f"There is no voice {shorten(name, MAX_NAME_CHARS)!r}"
        raise InputError(f"{missing}; {advice}.", f"{missing}; choose another, or add it on the Voice cloning tab.")

    def current_names(self) -> dict[str, str]:
        """Map each saved voice's id, and its former ids, to its name."""
        return {
            voice_id: voice.name for voice in self.list_saved() for voice_id in (voice.id, *_former_ids(voice.folder))
        }

    def contains_file(self, file: Path) -> bool:
        """Tell whether a file is in the folder of a saved voice or a draft."""
        return file.parent.parent in (self.folder, self._drafts)

    def is_saved(self, voice: Voice) -> bool:
        return voice.folder.parent == self.folder

    def create_draft(self, recording: Audio, excerpt: Excerpt, source: str, warnings: list[str]) -> Voice:
        """Create a draft from a recording and an excerpt of it. `source` is the name of the user's file."""
        source = replace_surrogates(source)
        voice = Voice(
            folder=self._new_draft_folder(),
            source=source,
            recording_s=recording.seconds,
            recording_outline=waveform_bars(recording, OUTLINE_BARS),
            recording_warnings=[replace_surrogates(warning) for warning in warnings],
            created=_now(),
        )
        write_atomically(voice.folder / RECORDING_FILE, encode(recording, ".flac", source, ""))
        return self.recut(voice, excerpt)

    def recut(self, voice: Voice, excerpt: Excerpt) -> Voice:
        """Return a draft with another excerpt and no transcript. A saved voice is unchanged until that is saved."""
        if self.is_saved(voice):
            draft = replace(voice, folder=self._new_draft_folder())
            recording = encode(voice.recording(), ".flac", voice.source, "")
            write_record(draft)  # first, so that even after a crash the copy is known to belong to this voice
            write_atomically(draft.folder / RECORDING_FILE, recording)
            voice = draft
        cut = replace(
            voice,
            transcript="",
            excerpt=f"excerpt-{uuid4().hex[:8]}.flac",
            start_s=round(excerpt.span.start_s, 2),
            end_s=round(excerpt.span.end_s, 2),
            seconds=excerpt.audio.seconds,
            outline=waveform_bars(excerpt.audio, OUTLINE_BARS // 3),
            warnings=[*voice.recording_warnings, *excerpt.warnings],
        )
        write_atomically(cut.path, encode(excerpt.audio, ".flac", voice.source, ""))
        write_record(cut)
        if voice.excerpt:
            voice.path.unlink(missing_ok=True)
        return cut

    def check_name(self, name: str, own: str = "") -> str:
        """Return the name as it would be saved, or refuse it. `own` is the voice's current name, which it may keep."""
        name = _one_line(name)
        if not 1 <= len(name) <= MAX_NAME_CHARS:
            raise InputError(f"A voice needs a name of 1 to {MAX_NAME_CHARS} characters; choose one.")
        if _name_key(name) != _name_key(own) and is_voice_id(name):
            raise InputError(f"{name!r} would be taken for a voice's id; choose another name.")
        if _name_key(name) != _name_key(own) and any(
            _name_key(voice.name) == _name_key(name) for voice in self.list_saved()
        ):
            raise InputError(f"There is already a voice named {name!r}; choose another name, or remove that one.")
        return name

    def save(self, voice: Voice, name: str, transcript: str, owner: str, consent: bool) -> Voice:
        """Save a draft, which replaces any voice that it was cut from, or update a saved voice's details."""
        if len(transcript) > MAX_TRANSCRIPT_CHARS or len(owner) > MAX_TRANSCRIPT_CHARS:
            raise InputError(
                f"A transcript or an owner may have up to {MAX_TRANSCRIPT_CHARS:,} characters; shorten it."
            )
        with self._lock():
            if not voice.folder.is_dir():
                raise InputError("That voice has been deleted in the meantime; add it again.")
            earlier = [one for one in self.list_saved() if one.created == voice.created]
            name = self.check_name(name, earlier[0].name if earlier else "")
            voice = replace(
                voice,
                name=name,
                first_name=(earlier[0].first_name or earlier[0].name) if earlier else name,
                transcript=_one_line(transcript),
                owner=_one_line(owner),
                consent=(voice.consent or _now()) if consent else "",
            )
            write_record(voice)
            replaced = [one for one in earlier if one.id != voice.id]
            for old in replaced:
                for former_id in (old.id, *_former_ids(old.folder)):
                    (voice.folder / f"{FORMER_ID_PREFIX}{former_id}").touch()
            voice = replace(voice, folder=voice.folder.rename(self.folder / voice.id))
            sync_folder(self.folder)
            for old in replaced:
                self._delete(old.folder)
        return voice

    def remove(self, voice: Voice) -> None:
        """Delete a draft, or a saved voice with every copy of it: its recording, its drafts and its encodings."""
        read_record(voice.folder)  # raises `NewerFormatError` for a voice that we must not touch
        if self.is_saved(voice):
            for draft in self._drafts_of(voice):
                self._delete(draft.folder)
        self._delete(voice.folder)

    def _drafts_of(self, voice: Voice) -> list[Voice]:
        """List the unsaved edits of a voice, and other uploads of its recording that were never saved."""
        others = {other.created for other in self.list_saved()} - {voice.created}
        drafts = filter(None, (read_record(record.parent) for record in self._drafts.glob(f"*/{RECORD_FILE}")))
        return [
            draft
            for draft in drafts
            if (draft.recording_s, draft.recording_outline) == (voice.recording_s, voice.recording_outline)
            and draft.created not in others
        ]

    def _delete(self, folder: Path) -> None:
        """Delete a voice's folder. Renaming it first means that neither a crash nor a running job leaves a part."""
        former = [self.folder / former_id for former_id in _former_ids(folder)] if folder.parent == self.folder else []
        with explain_write_errors(self.folder):
            for old_folder in (*former, folder):
                with suppress(FileNotFoundError):
                    old_folder.rename(self.folder.with_name(f"{DELETED_PREFIX}{uuid4().hex}"))
            for place in (self.folder, self._drafts):  # a cached blend does not record which voices went into it
                for blend in place.glob(f"*/{ENCODINGS_FOLDER}/{BLEND_PREFIX}*"):
                    blend.unlink(missing_ok=True)
            self.finish_deleting()

    def finish_deleting(self) -> None:
        """Erase deleted voices, including any whose deletion was interrupted."""
        for folder in self.folder.parent.glob(f"{DELETED_PREFIX}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _folders_with(self, name: str) -> list[Path]:
        """List the voice folders that have this file, leaving out any that an interrupted save failed to delete."""
        folders = sorted(file.parent for file in self.folder.glob(f"*/{name}"))
        replaced = {former_id for folder in self.folder.glob("*/") for former_id in _former_ids(folder)}
        return [folder for folder in folders if folder.name not in replaced]

    def _new_draft_folder(self) -> Path:
        """Return the path for a new draft, after deleting the drafts that have expired."""
        for folder in self._drafts.glob("*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > MAX_DRAFT_AGE_S:
                    shutil.rmtree(folder)
        return self._drafts / uuid4().hex

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with explain_write_errors(self.folder), FileLock(self.folder / ".lock"):
            yield


def find_by_original_name(voices: Iterable[Voice], name: str, at: datetime) -> Voice | None:
    """Find the voice that a name meant at a time, for the first release's records, which had names and not ids."""
    key = _name_key(name)
    moment = _iso(at)
    matches = [
        voice for voice in voices if voice.created <= moment and _name_key(voice.first_name or voice.name) == key
    ]
    return min(matches, key=lambda voice: voice.created, default=None)


def _former_ids(folder: Path) -> list[str]:
    names = (marker.name.removeprefix(FORMER_ID_PREFIX) for marker in folder.glob(f"{FORMER_ID_PREFIX}*"))
    return [name for name in names if is_voice_id(name)]


def _name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", _one_line(name)).casefold()


def _one_line(text: str) -> str:
    return " ".join(tidy_text(replace_surrogates(text)).split())


def is_voice_id(text: str) -> bool:
    return bool(VOICE_ID.fullmatch(text))


def _now() -> str:
    return _iso(datetime.now(UTC))


def _iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def with_voice_ids(recipe: Mapping[str, Any], voices: VoiceLibrary) -> dict[str, Any]:
    """Return the recipe with an id for its voice, and for each extra reference that is a saved voice's excerpt."""
    name = recipe["options"].get("voice")
    return with_voice(recipe, voices.require(name).id if name else None)


def with_voice(recipe: Mapping[str, Any], voice_id: str | None) -> dict[str, Any]:
    """Return the recipe with this voice, if one is given, and with ids for its extra references."""
    options = dict(recipe["options"]) | ({"voice": voice_id} if voice_id else {})
    for name in option_names(Role.EXTRA_REFS, recipe):
        if isinstance(options.get(name), list):
            options[name] = [_voice_id_or_path(path) for path in options[name]]
    return {**recipe, "options": options}


def _voice_id_or_path(path: object) -> object:
    match = EXCERPT_PATH.search(str(path))
    return match[1] if match else path
