"""This module writes the files of a finished narration: the whole book, a file for each chapter, and captions."""

import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from studio.audio.long_files import ChapterMarker
from studio.audio.measurements import measure_file
from studio.core.errors import StudioError
from studio.core.events import Progress, ProgressCallback
from studio.core.files import atomic_path, write_atomically
from studio.documents.captions import check_caption_suffix
from studio.jobs.queue import Job
from studio.jobs.speech.transcriber import Transcriber
from studio.library.chapter_files import ChapterFolder
from studio.library.narration_captions import encode_captions
from studio.library.narration_records import LOUDNESS_TARGETS, ExportedFile, NarrationResult
from studio.library.narrations import CHAPTERS_ZIP, WORD_CAPTIONS, NarrationLibrary
from studio.narration.outputs import DEFAULT_CHAPTER_SUFFIX, AudioOutput, NarrationOutputs
from studio.narration.word_times import align_untimed_passages


class NarrationExporter:
    """Writes a narration's files where the user names them, or into the library to be downloaded from there."""

    def __init__(self, library: NarrationLibrary, transcriber: Transcriber) -> None:
        self._library = library
        self._transcriber = transcriber

    def write(
        self, result: NarrationResult, outputs: NarrationOutputs, job: Job, inputs: Sequence[Path] = ()
    ) -> list[ExportedFile]:
        """Write the outputs, and return the audio files. No file among the `inputs` is replaced."""
        try:
            files = self._write_audio(result, outputs.audio, outputs, job, inputs) if outputs.audio else []
            if outputs.captions:
                self._write_captions(result, outputs.captions, outputs.word_captions, job)
        except StudioError as error:
            sound = self._library.audio_path(result.version_id, result.audio)
            raise error.with_note(f"the narration is safe at {sound}") if sound.exists() else error from None
        return files

    def write_download(self, result: NarrationResult, suffix: str, job: Job, *, recipe: bool = True) -> Path:
        """Return the library's export with this suffix, which is written unless it is there."""
        path = self._library.export_path(result, suffix, recipe=recipe)
        if path.is_file():
            return path
        outputs = NarrationOutputs(with_recipe=recipe)
        if suffix == WORD_CAPTIONS:
            files = self.write(result, replace(outputs, captions=path, word_captions=True), job)
        elif suffix == CHAPTERS_ZIP:
            files = self._write_zip(result, path, outputs, job)
        else:
            files = self.write(result, replace(outputs, audio=AudioOutput(path)), job)
            files = [replace(file, path=Path(result.download_name(suffix))) for file in files]
        self._library.save_measurements(result, suffix, files)
        return path

    def _write_captions(self, result: NarrationResult, path: Path, by_word: bool, job: Job) -> None:
        if by_word:
            align_untimed_passages(result, self._library, self._transcriber, job)
        suffix = check_caption_suffix(path)
        write_atomically(path, encode_captions(result, suffix, self._library.passages, by_word=by_word))

    def _write_zip(
        self, result: NarrationResult, path: Path, outputs: NarrationOutputs, job: Job
    ) -> list[ExportedFile]:
        with atomic_path(path) as scratch, tempfile.TemporaryDirectory(dir=path.parent) as folder:
            files = self.write(result, replace(outputs, audio=AudioOutput(Path(folder), DEFAULT_CHAPTER_SUFFIX)), job)
            with zipfile.ZipFile(scratch, "w") as archive:
                for file in files:
                    archive.write(file.path, file.path.name)
                    file.path.unlink()
        return [replace(file, path=Path(file.path.name)) for file in files]

    def _write_audio(
        self, result: NarrationResult, audio: AudioOutput, outputs: NarrationOutputs, job: Job, inputs: Sequence[Path]
    ) -> list[ExportedFile]:
        result = result.model_copy(update={"tags": result.tags | dict(outputs.tags)})
        if not audio.chapter_suffix:
            return [self._write_file(result, audio.path, None, outputs, job.report_or_stop)]

        chapters = result.numbered_chapters()
        book_title = result.tags.get("album", "")
        folder = ChapterFolder(
            audio.path, audio.chapter_suffix, result.narration_id, book_title, result.last_chapter_number
        )
        folder.require_free(((chapter.number, chapter.title) for chapter in chapters), inputs)
        files: list[ExportedFile] = []

        def report(progress: Progress) -> None:
            fraction = (len(files) + (progress.fraction or 0)) / len(chapters)
            job.report_or_stop(replace(progress, fraction=fraction, detail=f"file {len(files) + 1} of {len(chapters)}"))

        for chapter in chapters:
            files.append(self._write_file(result, folder.path(chapter.number, chapter.title), chapter, outputs, report))
            folder.delete_formerly_titled(chapter, inputs)
        return files

    def _write_file(
        self,
        result: NarrationResult,
        path: Path,
        chapter: ChapterMarker | None,
        outputs: NarrationOutputs,
        on_progress: ProgressCallback,
    ) -> ExportedFile:
        self._library.export(
            result, path, on_progress, recipe=outputs.with_recipe, chapter=chapter, cover=outputs.cover
        )
        if not LOUDNESS_TARGETS[result.loudness].is_acx:
            return ExportedFile(path.absolute())
        return ExportedFile(path.absolute(), measure_file(path, lambda: on_progress(Progress("save", "Measuring", 1))))
