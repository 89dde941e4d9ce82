"""This module defines what `Studio.render` returns for a recipe of the task `narrate`."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from studio.audio.long_files import ChapterMarker
from studio.core.errors import InputError
from studio.library.narration_records import ExportedFile, NarrationResult
from studio.narration.job import NarrationJob
from studio.narration.outputs import AudioOutput, NarrationOutputs, parse_format
from studio.narration.service import NarrationService


@dataclass(frozen=True)
class FinishedNarration:
    """One version of a narration in the library. It has the fields of a take that apply to it, and its chapters."""

    id: str  # the narration's, which all its versions share
    version: int
    path: Path  # the lossless audio in the library
    title: str
    seconds: float
    engine: str
    device: str
    precision: str
    seed: int
    warnings: list[str]
    timings: dict[str, float]
    chapters: tuple[ChapterMarker, ...]
    left_out: tuple[str, ...]  # the titles of the front and back matter that is not spoken
    missing: int  # how many passages could not be spoken
    _result: NarrationResult = field(compare=False, repr=False)
    _service: NarrationService = field(compare=False, repr=False)
    _inputs: tuple[Path, ...] = field(compare=False, repr=False)  # which no export may replace

    @classmethod
    def of(cls, job: NarrationJob, result: NarrationResult, service: NarrationService) -> Self:
        path = service.library.audio_path(result.version_id, result.audio)
        return cls(
            id=result.narration_id,
            version=result.version,
            path=path,
            title=job.script.title,
            seconds=result.seconds,
            engine=result.engine,
            device=result.device,
            precision=result.precision,
            seed=job.narration.direction.seed,
            warnings=result.warnings,
            timings=result.timings,
            chapters=result.chapters,
            left_out=result.left_out,
            missing=sum(passage.is_missing for passage in result.passages),
            _result=result,
            _service=service,
            _inputs=(path, *job.input_files()),
        )

    def export(self, path: str | os.PathLike[str], *, recipe: bool = True) -> Path:
        """Write the whole narration in the format that the suffix names, with its settings unless `recipe` is false."""
        audio = AudioOutput.parse(path)
        if audio.chapter_suffix:
            raise InputError(f"{audio.path} is a folder; name a file inside it, or call export_chapters.")
        self._write(NarrationOutputs(audio, with_recipe=recipe))
        return audio.path

    def export_chapters(
        self, folder: str | os.PathLike[str], *, format: str = "mp3", recipe: bool = True
    ) -> list[ExportedFile]:
        """Write a numbered file for each chapter. Each has a `path`, and `measured` figures if the loudness is acx."""
        return self._write(NarrationOutputs(AudioOutput(Path(folder), parse_format(format)), with_recipe=recipe))

    def export_captions(self, path: str | os.PathLike[str], *, by_word: bool = False) -> Path:
        """Write captions as .srt or .vtt. With `by_word`, each word is a caption."""
        self._write(NarrationOutputs(captions=Path(path), word_captions=by_word))
        return Path(path)

    def _write(self, outputs: NarrationOutputs) -> list[ExportedFile]:
        outputs.check(self._inputs)
        job = self._service.create_export_job(self._result, outputs, self._inputs)
        job.run()  # in this thread, so that it works after the studio is closed, as a take's export does
        return job.result()
