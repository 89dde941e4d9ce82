"""The voice library. A voice is a folder: its record, its whole recording, and the excerpt that models clone.

A draft is the same in another folder, so that saving is one rename and a voice is never half there.
"""

import json
import re
import shutil
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from uuid import uuid4

from filelock import FileLock
from pydantic import TypeAdapter

from studio.audio.encoding import encode, read_lossless
from studio.audio.excerpts import Excerpt
from studio.audio.levels import outline
from studio.core.errors import InputError, NewerFormatError, writing_to
from studio.core.events import Audio
from studio.core.files import flush_names, write_whole
from studio.core.log import logger
from studio.core.wording import listed, shortened
from studio.text.passages import speaking_s
from studio.text.tidy import tidy

FORMAT = 1  # of the record; a change needs a migration and a test of it
RECORD, RECORDING, ENCODINGS = "voice.json", "recording.flac", "encodings"
FORMERLY = "formerly-"  # and an id: an empty file for each voice that this one was cut from
LONGEST_NAME, LONGEST_TRANSCRIPT = 60, 5000
DRAFT_LIFE_S = 24 * 3600
OUTLINE_BARS = 240
UNLIKELY_PACE = 3.0  # times faster or slower than a usual reading
FILE_NAME = re.compile(r"\.(wav|flac|mp3|mp4|m4a|aac|ogg|opus|webm|mov)$", re.IGNORECASE)


@dataclass(frozen=True)
class Voice:
    folder: Path
    source: str  # the name of the file that it came from
    recording_s: float
    recording_outline: list[int]
    recording_warnings: list[str]
    created: str
    name: str = ""
    transcript: str = ""
    owner: str = ""
    consent: str = ""  # when it was recorded that the speaker agreed, in ISO 8601
    excerpt: str = ""  # its file's name
    start_s: float = 0.0
    end_s: float = 0.0
    seconds: float = 0.0
    outline: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return self.folder / Path(self.excerpt).name

    def cautions(self) -> list[str]:
        """Its warnings, and what is wrong with its transcript as that now stands."""
        if not self.transcript:
            return [*self.warnings, "The excerpt has no transcript, so type one for a closer clone."]
        if 1 / UNLIKELY_PACE < (pace := speaking_s(self.transcript) / (self.end_s - self.start_s)) < UNLIKELY_PACE:
            return self.warnings
        fault = "long" if pace > 1 else "short"
        return [*self.warnings, f"The transcript seems too {fault}; make it exactly what the excerpt says."]

    def audio(self) -> Audio:
        return self._read(self.path)

    def recording(self) -> Audio:
        return self._read(self.folder / RECORDING)

    def _read(self, path: Path) -> Audio:
        try:
            return read_lossless(path)
        except (OSError, RuntimeError):
            whole = self.folder / RECORDING
            way_out = "add the voice again"
            if path != whole and whole.is_file():
                way_out = f"cut it again with: tonewright voices edit {self.name!r} --start {self.start_s:g}"
            fault = f"The voice's audio at {path} is missing or damaged"
            raise InputError(f"{fault}; {way_out}.", f"{fault}; move its excerpt, or add the voice again.") from None


VOICE = TypeAdapter(Voice)


class VoiceLibrary:
    def __init__(self, library: Path) -> None:
        self.folder, self._drafts = library / "voices", library / "drafts"

    def saved(self) -> list[Voice]:
        voices = map(_read, self._folders_with(RECORD))
        return sorted(filter(None, voices), key=lambda voice: _key(voice.name))

    def without_records(self) -> list[Path]:
        """The recordings of voices whose record is missing or damaged."""
        return [folder / RECORDING for folder in self._folders_with(RECORDING) if not _read(folder)]

    def get(self, voice_id: str) -> Voice | None:
        """A saved voice or a draft. Settings and takes may know it by an id that it had before its excerpt moved."""
        if not is_voice_id(voice_id):
            return None
        folders = [*self._folders_with(FORMERLY + voice_id), self.folder / voice_id, self._drafts / voice_id]
        return next((_read(folder) for folder in folders if folder.is_dir()), None)

    def named(self, name: str) -> Voice:
        voices = {_key(voice.name): voice for voice in self.saved()}
        if voice := voices.get(_key(name)) or self.get(name):
            return voice
        near = [repr(voices[key].name) for key in get_close_matches(_key(name), voices, n=5, cutoff=0)]
        way_out = f"choose {listed(near, 'or')}" if near else "add one with: tonewright voices add NAME FILE"
        if FILE_NAME.search(name):
            way_out = "give a recording with --ref-audio, or add it with: tonewright voices add NAME FILE"
        elif lost := self.without_records():
            way_out += f" (a voice whose record is damaged can be added again from {lost[0]})"
        missing = f"There is no voice {shortened(name, LONGEST_NAME)!r}"
        raise InputError(f"{missing}; {way_out}.", f"{missing}; choose another, or add it on the Voice cloning tab.")

    def is_saved(self, voice: Voice) -> bool:
        return voice.folder.parent == self.folder

    def draft(self, recording: Audio, excerpt: Excerpt, source: str, warnings: list[str]) -> Voice:
        source, warnings = _storable(source), [_storable(warning) for warning in warnings]
        voice = Voice(self._new_draft(), source, recording.seconds, outline(recording, OUTLINE_BARS), warnings, _now())
        write_whole(voice.folder / RECORDING, encode(recording, ".flac", source, ""))
        return self.recut(voice, excerpt)

    def recut(self, voice: Voice, excerpt: Excerpt) -> Voice:
        """A draft with another excerpt, and no transcript yet. A saved voice stays as it is until that is saved."""
        if self.is_saved(voice):
            draft = replace(voice, folder=self._new_draft())
            write_whole(draft.folder / RECORDING, encode(voice.recording(), ".flac", voice.source, ""))
            voice = draft
        cut = replace(
            voice,
            transcript="",
            excerpt=f"excerpt-{uuid4().hex[:8]}.flac",
            start_s=round(excerpt.span.start_s, 2),
            end_s=round(excerpt.span.end_s, 2),
            seconds=excerpt.audio.seconds,
            outline=outline(excerpt.audio, OUTLINE_BARS // 3),
            warnings=[*voice.recording_warnings, *excerpt.cautions],
        )
        write_whole(cut.path, encode(excerpt.audio, ".flac", voice.source, ""))
        _write(cut)
        if voice.excerpt:
            voice.path.unlink(missing_ok=True)
        return cut

    def check_name(self, name: str, own: str = "") -> str:
        """The name as it would be kept. `own` is the name that this voice has now."""
        if not (name := _one_line(name)) or len(name) > LONGEST_NAME:
            raise InputError(f"A voice needs a name of 1 to {LONGEST_NAME} characters; choose one.")
        if _key(name) != _key(own) and any(_key(voice.name) == _key(name) for voice in self.saved()):
            raise InputError(f"There is already a voice named {name!r}; choose another name, or remove that one.")
        return name

    def save(self, voice: Voice, name: str, transcript: str, owner: str, consent: bool) -> Voice:
        """Keep a draft, in place of the voice that it was cut from, or a saved voice's new details."""
        if len(transcript) > LONGEST_TRANSCRIPT or len(owner) > LONGEST_TRANSCRIPT:
            raise InputError(f"A transcript or an owner may have up to {LONGEST_TRANSCRIPT:,} characters; shorten it.")
        with self._alone():
            earlier = [one for one in self.saved() if one.created == voice.created]
            voice = replace(
                voice,
                name=self.check_name(name, earlier[0].name if earlier else ""),
                transcript=_one_line(transcript),
                owner=_one_line(owner),
                consent=(voice.consent or _now()) if consent else "",
            )
            _write(voice)
            replaced = [one for one in earlier if one.id != voice.id]
            for old in replaced:
                for former_id in (old.id, *_former_ids(old.folder)):
                    (voice.folder / f"{FORMERLY}{former_id}").touch()
            voice = replace(voice, folder=voice.folder.rename(self.folder / voice.id))
            flush_names(self.folder)
            for old in replaced:
                self.remove(old)
        return voice

    def remove(self, voice: Voice) -> None:
        """With its recording and every model's encoding of it."""
        _read(voice.folder)  # which refuses a newer version's
        former_ids = _former_ids(voice.folder) if self.is_saved(voice) else []
        for folder in (*(self.folder / former_id for former_id in former_ids), voice.folder):
            with writing_to(self.folder), suppress(FileNotFoundError):
                (folder / RECORD).unlink(missing_ok=True)
                shutil.rmtree(folder)

    def _folders_with(self, name: str) -> list[Path]:
        """A voice that has been replaced is still there if the save was killed before it could remove it."""
        folders = sorted(file.parent for file in self.folder.glob(f"*/{name}"))
        replaced = {former_id for folder in self.folder.glob("*/") for former_id in _former_ids(folder)}
        return [folder for folder in folders if folder.name not in replaced]

    def _new_draft(self) -> Path:
        for folder in self._drafts.glob("*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > DRAFT_LIFE_S:
                    shutil.rmtree(folder)
        return self._drafts / uuid4().hex

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with writing_to(self.folder), FileLock(self.folder / ".lock"):
            yield


def _former_ids(folder: Path) -> list[str]:
    return list(filter(is_voice_id, (mark.name.removeprefix(FORMERLY) for mark in folder.glob(f"{FORMERLY}*"))))


def _write(voice: Voice) -> None:
    record = {"format": FORMAT} | {name: value for name, value in asdict(voice).items() if name != "folder"}
    write_whole(voice.folder / RECORD, json.dumps(record, ensure_ascii=False).encode())


def _read(folder: Path) -> Voice | None:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if record["format"] > FORMAT:
            raise NewerFormatError.of("voice", folder)
        return VOICE.validate_python(record | {"folder": folder})
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        logger.warning("Passing over the voice in {}: {!r}", folder, error)
        return None


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", _one_line(name)).casefold()


def _one_line(text: str) -> str:
    return " ".join(tidy(_storable(text)).split())


def _storable(text: str) -> str:
    """A file's name or an argument may hold bytes that are not UTF-8."""
    return text.encode(errors="replace").decode()


def is_voice_id(text: str) -> bool:
    return len(text) == 32 and text.isascii() and text.isalnum()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
