"""All that a session has said, kept on disk as it is made, for saving as a take."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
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

FOLDER, OF_THE_PAGE, TEMPORARY = "sessions", "page", "temporary-"
SOUND, LOG = "sound.pcm", "pieces.jsonl"
SAMPLE, FULL_SCALE = np.dtype("<i2"), 2**15
CHANGED = "The model, voice or speed changed during this session; the settings kept are those of its last part."


class Piece(BaseModel):
    """One line of the log."""

    text: str  # what was written since the piece before
    offset: int  # in the sound file, in bytes
    frames: int
    rate: int
    work_s: float
    recipe: dict[str, Any]
    engine: str
    device: str
    precision: str

    @property
    def choice(self) -> tuple[object, ...]:
        return self.recipe["model"], self.recipe["options"].get("voice"), self.recipe["options"].get("speed")


class SessionRecorder:
    """Both of its files only grow, and a piece's sound is written before its line, so a kill loses one at most."""

    def __init__(self, library: TakeLibrary, name: str) -> None:
        self._library, self._folder = library, library.folder.with_name(FOLDER) / name

    @classmethod
    def for_page(cls, library: TakeLibrary) -> Self:
        """The Realtime tab's session, which lasts until it is saved or cleared."""
        return cls(library, OF_THE_PAGE)

    @classmethod
    def temporary(cls, library: TakeLibrary) -> Self:
        """A program's session, which ends with its stream."""
        return cls(library, TEMPORARY + uuid4().hex)

    def record(self, text: str, audio: Audio, work_s: float, resolved: ResolvedRecipe) -> None:
        samples = np.rint(audio.samples[0] * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1).astype(SAMPLE)
        with self._locked():
            self._folder.mkdir(exist_ok=True)
            with (self._folder / SOUND).open("ab") as sound:
                offset = sound.tell()
                sound.write(samples.tobytes())
            piece = Piece(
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
            with (self._folder / LOG).open("ab") as log:
                log.write(b"\n" + piece.model_dump_json().encode())  # it cannot join a line that was cut short

    def seconds(self) -> float:
        return sum(piece.frames / piece.rate for piece in self._pieces())

    def save(self, *, then_clear: bool = False) -> Take:
        with self._locked():
            take = self._add_to_library()
            if then_clear:
                shutil.rmtree(self._folder)
        return take

    def clear(self) -> None:
        with self._locked(), suppress(FileNotFoundError):
            shutil.rmtree(self._folder)

    def close(self) -> None:
        """Delete a program's session. The page's stays."""
        if self._folder.name != OF_THE_PAGE:
            shutil.rmtree(self._folder, ignore_errors=True)
            with suppress(OSError):
                self._folder.with_suffix(".lock").unlink()

    def _add_to_library(self) -> Take:
        texts, choices, rate, work_s, last = [], set(), 0, 0.0, None
        for last in self._pieces():
            texts.append(last.text)
            choices.add(last.choice)
            rate, work_s = max(rate, last.rate), work_s + last.work_s
        if not last:
            raise InputError("Nothing has been said yet; say something, then save it.")
        text, frames = "".join(texts).strip(), sum(block.samples.shape[1] for block in self._blocks(rate))
        draft = self._library.draft(
            round_to_24_bits(next(self._blocks(rate))),
            title=shorten(text, 60),
            recipe=last.recipe | {"options": last.recipe["options"] | {"text": text}},
            engine=last.engine,
            device=last.device,
            precision=last.precision,
            warnings=[CHANGED] if len(choices) > 1 else [],
            timings={"load": 0.0, "compile": 0.0, "generate": round(work_s, 3), "first_audio": 0.0},
            realtime=True,
        )
        outline = waveform_bars_of_blocks(self._blocks(rate), frames, OUTLINE_BARS)
        take = self._library.assign_title(replace(draft, seconds=frames / rate, outline=outline))
        gain = db_to_amplitude(min(SPEECH_LUFS - measure_blocks(self._blocks(rate))[0], MAX_BOOST_DB))
        self._library.save_blocks(
            take, limit_blocks((apply_gain(one, gain) for one in self._blocks(rate)), PEAK_CEILING)
        )
        return take

    def _blocks(self, rate: int) -> Iterator[Audio]:
        runs = groupby(self._sounds(), lambda audio: audio.rate)
        return split_into_blocks(piece for own_rate, run in runs for piece in resample_stream(run, own_rate, rate))

    def _sounds(self) -> Iterator[Audio]:
        with (self._folder / SOUND).open("rb") as sound:
            for piece in self._pieces():
                sound.seek(piece.offset)
                samples = np.frombuffer(sound.read(piece.frames * SAMPLE.itemsize), SAMPLE)
                yield Audio(samples[None] / np.float32(FULL_SCALE), piece.rate)

    def _pieces(self) -> Iterator[Piece]:
        """A kill, a power cut or a full disk may have left half a line, or a line without its sound."""
        with suppress(FileNotFoundError), (self._folder / LOG).open("rb") as log:
            size = (self._folder / SOUND).stat().st_size
            for line in log:
                try:
                    piece = Piece.model_validate_json(line)
                except ValidationError:
                    continue
                if piece.offset + piece.frames * SAMPLE.itemsize <= size:
                    yield piece

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with explain_write_errors(self._folder), FileLock(self._folder.with_suffix(".lock")):
            yield


def delete_temporary_sessions(library: TakeLibrary) -> None:
    """Delete the programs' sessions that a killed server left. Only one server has a home at a time."""
    for path in library.folder.with_name(FOLDER).glob(f"{TEMPORARY}*"):
        SessionRecorder(library, path.stem).close()
