"""The recording of a stream's audio, which is written to disk as it is made and can be saved as a take."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, groupby
from typing import Any, Self
from uuid import uuid4

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from studio.audio.blocks import limit_blocks, split_into_blocks, waveform_bars_of_blocks
from studio.audio.levels import MAX_BOOST_DB, PEAK_CEILING, apply_gain, db_to_amplitude, round_to_24_bits
from studio.audio.lossy import measure_blocks
from studio.audio.resampling import resample_stream
from studio.core.errors import InputError, explain_write_errors
from studio.core.events import Audio
from studio.core.formatting import replace_surrogates, shorten
from studio.jobs.postprocess import SPEECH_LUFS
from studio.jobs.resolve import ResolvedRecipe
from studio.library.take import Take
from studio.library.take_records import OUTLINE_BARS
from studio.library.takes import TakeLibrary

SESSIONS_FOLDER = "sessions"
PAGE_SESSION = "page"
TEMPORARY_PREFIX = "temporary-"
AUDIO_FILE = "sound.pcm"
LOG_FILE = "pieces.jsonl"
SAMPLE_TYPE = np.dtype("<i2")
FULL_SCALE = 2**15
SETTINGS_CHANGED = (
    "The model, voice or speed changed during this session; the settings kept are those of its last part."
)


class RecordedChunk(BaseModel):
    """One line of a session's log, which locates a chunk in the audio file and says how it was made."""

    text: str  # the text as written, since the previous chunk
    offset: int  # in the audio file, in bytes
    frames: int
    rate: int
    work_s: float
    recipe: dict[str, Any]
    engine: str
    device: str
    precision: str

    @property
    def voice_settings(self) -> tuple[object, ...]:
        """The model, voice and speed that made the chunk."""
        return self.recipe["model"], self.recipe["options"].get("voice"), self.recipe["options"].get("speed")


class SessionRecorder:
    """Records a streaming session to disk chunk by chunk, and saves the whole as one take on request.

    The audio file and the log are append-only, and audio is written first, so a crash loses one chunk at most.
    """

    def __init__(self, library: TakeLibrary, name: str) -> None:
        self._library = library
        self._folder = library.folder.with_name(SESSIONS_FOLDER) / name

    @classmethod
    def for_page(cls, library: TakeLibrary) -> Self:
        """Return the web UI's session, which lasts until it is saved or cleared."""
        return cls(library, PAGE_SESSION)

    @classmethod
    def temporary(cls, library: TakeLibrary) -> Self:
        """Return a new session for an API client, which is deleted when its stream closes."""
        return cls(library, TEMPORARY_PREFIX + uuid4().hex)

    def record(self, text: str, audio: Audio, work_s: float, resolved: ResolvedRecipe) -> None:
        samples = np.rint(audio.samples[0] * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1).astype(SAMPLE_TYPE)
        with self._lock():
            self._folder.mkdir(exist_ok=True)
            with (self._folder / AUDIO_FILE).open("ab") as audio_file:
                offset = audio_file.tell()
                audio_file.write(samples.tobytes())
            chunk = RecordedChunk(
                text=replace_surrogates(text),
                offset=offset,
                frames=len(samples),
                rate=audio.rate,
                work_s=work_s,
                recipe=resolved.recipe,
                engine=resolved.plan.engine,
                device=resolved.plan.device,
                precision=resolved.plan.precision,
            )
            with (self._folder / LOG_FILE).open("ab") as log:
                # The newline comes first, so that this line cannot join one that a crash cut short.
                log.write(b"\n" + chunk.model_dump_json().encode())

    def seconds(self) -> float:
        return sum(chunk.frames / chunk.rate for chunk in self._read_log())

    def save(self, *, then_clear: bool = False) -> Take:
        with self._lock():
            take = self._save_take()
            if then_clear:
                shutil.rmtree(self._folder)
        return take

    def clear(self) -> None:
        with self._lock(), suppress(FileNotFoundError):
            shutil.rmtree(self._folder)

    def close(self) -> None:
        """Delete the session if it is temporary. The web UI's session is kept."""
        if self._folder.name != PAGE_SESSION:
            shutil.rmtree(self._folder, ignore_errors=True)
            with suppress(OSError):
                self._folder.with_suffix(".lock").unlink()

    def _save_take(self) -> Take:
        # The log is read a line at a time, and the audio a block at a time, so that a long session needs little memory.
        texts = []
        settings = set()
        rate = 0
        work_s = 0.0
        last = None
        for last in self._read_log():
            texts.append(last.text)
            settings.add(last.voice_settings)
            rate = max(rate, last.rate)
            work_s += last.work_s
        if not last:
            raise InputError("Nothing has been said yet; say something, then save it.")
        text = "".join(texts).strip()
        frames = sum(block.samples.shape[1] for block in self._read_blocks(rate))
        draft = self._library.create(
            round_to_24_bits(next(self._read_blocks(rate))),
            title=shorten(text, 60),
            recipe=last.recipe | {"options": last.recipe["options"] | {"text": text}},
            engine=last.engine,
            device=last.device,
            precision=last.precision,
            warnings=[SETTINGS_CHANGED] if len(settings) > 1 else [],
            timings={"load": 0.0, "compile": 0.0, "generate": round(work_s, 3), "first_audio": 0.0},
            realtime=True,
        )
        outline = waveform_bars_of_blocks(self._read_blocks(rate), frames, OUTLINE_BARS)
        take = self._library.assign_title(replace(draft, seconds=frames / rate, outline=outline))
        gain = db_to_amplitude(min(SPEECH_LUFS - measure_blocks(self._read_blocks(rate))[0], MAX_BOOST_DB))
        self._library.save_blocks(
            take, limit_blocks((apply_gain(block, gain) for block in self._read_blocks(rate)), PEAK_CEILING)
        )
        return take

    def _read_blocks(self, rate: int) -> Iterator[Audio]:
        """Return the session's audio in blocks, resampled to one rate."""
        runs = groupby(self._read_audio(), lambda audio: audio.rate)
        resampled = (resample_stream(run, run_rate, rate) for run_rate, run in runs)
        return split_into_blocks(chain.from_iterable(resampled))

    def _read_audio(self) -> Iterator[Audio]:
        with (self._folder / AUDIO_FILE).open("rb") as audio_file:
            for chunk in self._read_log():
                audio_file.seek(chunk.offset)
                samples = np.frombuffer(audio_file.read(chunk.frames * SAMPLE_TYPE.itemsize), SAMPLE_TYPE)
                yield Audio(samples[None] / np.float32(FULL_SCALE), chunk.rate)

    def _read_log(self) -> Iterator[RecordedChunk]:
        """Yield the log's intact entries. A crash or a full disk may leave half a line, or one with no audio."""
        with suppress(FileNotFoundError), (self._folder / LOG_FILE).open("rb") as log:
            size = (self._folder / AUDIO_FILE).stat().st_size
            for line in log:
                try:
                    chunk = RecordedChunk.model_validate_json(line)
                except ValidationError:
                    continue
                if chunk.offset + chunk.frames * SAMPLE_TYPE.itemsize <= size:
                    yield chunk

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with explain_write_errors(self._folder), FileLock(self._folder.with_suffix(".lock")):
            yield


def delete_temporary_sessions(library: TakeLibrary) -> None:
    """Delete the temporary sessions that a killed server left. A data folder has only one server at a time."""
    for path in library.folder.with_name(SESSIONS_FOLDER).glob(f"{TEMPORARY_PREFIX}*"):
        SessionRecorder(library, path.stem).close()
