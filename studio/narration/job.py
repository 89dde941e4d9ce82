"""This module runs a planned narration: it speaks the passages, mixes them and saves the result."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from studio.audio.long_files import ChapterMarker
from studio.audio.pauses import Span
from studio.audio.pictures import Picture
from studio.catalog.cards import Card
from studio.core.errors import StudioError
from studio.core.files import require_space
from studio.core.paths import Paths
from studio.documents.speakers import speaker_key
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import BatchRunner
from studio.jobs.speech.passages import PassageRenderer, PassageRequest, PassageResult
from studio.jobs.speech.speaker_voice import SpeakerVoice
from studio.jobs.speech.transcriber import Transcriber
from studio.library.checksums import find_model_changes
from studio.library.narration_records import (
    LOUDNESS_TARGETS,
    Narration,
    NarrationResult,
    SpokenPassage,
    digest,
    rereading_key,
)
from studio.library.narrations import NarrationLibrary
from studio.library.passages import PassageStore
from studio.narration.book_tags import build_tags
from studio.narration.mastering import NarrationMixer, overall_lufs
from studio.narration.music import NarrationMusic
from studio.narration.script import NarrationScript, ScriptLine
from studio.narration.timeline import ChapterLayout, lay_out_chapters, lay_out_subtitles, place_on_cues
from studio.speech.options import SpeechOptions

MAX_BYTES_PER_S = 60_000  # speech as FLAC


@dataclass(frozen=True)
class NarrationJob:
    """One version of a narration that has been checked and planned, and is ready to run."""

    narration: Narration
    script: NarrationScript
    resolved: dict[str, ResolvedRecipe]  # keyed by speaker; each has a placeholder for its text
    music: NarrationMusic
    copies: dict[Path, str]  # the files to copy into the library, with their names there
    cover: Picture | None = None  # if it is not in the library yet
    source_file: Path | None = None  # the text's file
    warnings: tuple[str, ...] = ()
    expected_s: float = 0  # the time to speak every passage, if none of them is cached

    @property
    def cards(self) -> list[Card]:
        """The models that speak, in the order of their first passages."""
        return list({resolved.card.id: resolved.card for resolved in self.resolved.values()}.values())

    def speaker_recipes(self) -> list[ResolvedRecipe]:
        """Return each speaker's resolved recipe, with all of that speaker's passages as its text."""
        recipes = []
        for speaker, resolved in self.resolved.items():
            assert isinstance(resolved.options, SpeechOptions)
            options = resolved.options.with_passages(*self.script.passages_of(speaker))
            recipes.append(replace(resolved, options=options))
        return recipes

    def input_files(self) -> list[Path]:
        """List the text, cover, music, recordings and weights that the job reads."""
        voice_files = [file for resolved in self.resolved.values() for file in resolved.input_files]
        book_files = (self.source_file, self.cover.file if self.cover else None)
        return [*(file for file in book_files if file), *self.copies, *voice_files]

    def run(
        self, library: NarrationLibrary, transcriber: Transcriber, paths: Paths, runner: BatchRunner, job: Job
    ) -> NarrationResult:
        """Speak the passages that are not cached yet, mix them all, and save the result in the library."""
        options = self.narration.direction
        version_id = self.narration.version_id
        with library.lock(version_id):
            stored = library.get(version_id)
            if not (stored and stored.is_same_request(self.narration)) or library.is_playable(version_id):
                raise StudioError("Another command made, changed or deleted that narration while this one waited.")
            renderer = PassageRenderer(library.passages, runner, job, options.retries if options.proof else None)

            voices = self._prepare_voices(transcriber, paths, job)
            samples = self._sample_requests(voices)
            for speaker, sample in samples.items():
                voices[speaker] = voices[speaker].with_cloned_sample(sample, renderer, paths.encodings)

            requests = [
                voices[line.speaker].request(line.passage, self._rereadings(line)) for line in self.script.lines
            ]
            library.claim_passages(version_id, {request.key for request in (*samples.values(), *requests)})
            require_space(library.folder, _bytes_needed(requests, library.passages))
            rendered = renderer.render(requests)

            result = self._mix([rendered[request.key] for request in requests], library, runner, job)
            library.save_result(self.narration, result)
        return result

    def _prepare_voices(self, transcriber: Transcriber, paths: Paths, job: Job) -> dict[str, SpeakerVoice]:
        """Return each speaker's voice. Speakers with one recipe share a voice, so that they can share batches."""
        shared: dict[int, SpeakerVoice] = {}
        for speaker, resolved in self.resolved.items():
            if id(resolved) not in shared:
                plan = self.narration.cast[speaker_key(speaker)].plan
                changes = find_model_changes(resolved.card, paths, job.report_or_stop)
                shared[id(resolved)] = SpeakerVoice(resolved.with_transcript(transcriber, job), plan, changes)
        return {speaker: shared[id(resolved)] for speaker, resolved in self.resolved.items()}

    def _sample_requests(self, voices: dict[str, SpeakerVoice]) -> dict[str, PassageRequest]:
        """Request a voice sample for each speaker who has no reference recording to clone."""
        return {
            speaker: voice.sample_request(speaker, self.script.passages_of(speaker))
            for speaker, voice in voices.items()
            if voice.needs_reference
        }

    def _rereadings(self, line: ScriptLine) -> int:
        """Return how many times the user has asked for another reading of a line."""
        rereading = self.narration.redos.get(rereading_key(line.speaker, line.passage.spoken))
        return rereading.count if rereading else 0

    def _mix(
        self, rendered: Sequence[PassageResult], library: NarrationLibrary, runner: BatchRunner, job: Job
    ) -> NarrationResult:
        """Place the passages in time and write the audio, unless an earlier version has exactly that audio."""
        options = self.narration.direction
        layouts, timing_warnings = self._lay_out(rendered, library.passages)
        mixer = NarrationMixer(library.passages, layouts, [one.name for one in rendered], self.music, options)
        chapter_spans = mixer.chapter_spans()
        spans = [
            Span(chapter.start_s + placement.span.start_s, chapter.start_s + placement.span.end_s)
            for layout, chapter in zip(layouts, chapter_spans, strict=True)
            for placement in layout.placements
        ]
        passages = tuple(map(_describe_passage, self.script.lines, spans, rendered))
        chapters = _mark_chapters(self.script, chapter_spans)
        tags = build_tags(self.narration, self.script, self.resolved)

        audio_name = name_audio(mixer.keys, passages, chapters, tags | {"cover": options.cover or ""})
        if identical := library.find_identical_result(self.narration, audio_name):
            version_id, mixes, outline = identical.version_id, identical.mixes, identical.outline
        else:
            version_id = self.narration.version_id
            stored = library.stored_chapters(self.narration.id)
            mixes, outline = mixer.write(library.audio_path(version_id, audio_name), tags, stored, job.report_or_stop)

        plan = runner.stats.plan or next(iter(self.resolved.values())).plan
        return NarrationResult(
            version_id=version_id,
            audio=audio_name,
            seconds=round(chapter_spans[-1].end_s, 3),
            lufs=overall_lufs(mixes),
            loudness=options.loudness,
            engine=plan.engine,
            device=plan.device,
            precision=plan.precision,
            passages=passages,
            chapters=chapters,
            outline=outline,
            tags=tags,
            warnings=[*job.warnings, *timing_warnings],
            timings=runner.stats.timings(),
            mixes=mixes,
            chapter_count=self.script.chapter_count,
            left_out=self.script.left_out,
            cover=options.cover,
        )

    def _lay_out(self, rendered: Sequence[PassageResult], store: PassageStore) -> tuple[list[ChapterLayout], list[str]]:
        """Return the places of each chapter's lines, and warnings about subtitle cues that do not fit."""
        lines = self.script.lines
        options = self.narration.direction
        lengths_s = [(one.name and store.seconds(one.name)) or 0.0 for one in rendered]
        if lines[0].timing:
            voices = {speaker: id(resolved) for speaker, resolved in self.resolved.items()}  # one object for each voice
            placements, warnings = place_on_cues(lines, lengths_s, options.max_speedup, voices)
            return [lay_out_subtitles(self.script, placements, self.music)], warnings
        for_acx = LOUDNESS_TARGETS[options.loudness].is_acx
        return lay_out_chapters(self.script, lengths_s, self.music, for_acx=for_acx), []


def name_audio(
    mix_keys: list[str], passages: Sequence[SpokenPassage], chapters: Sequence[ChapterMarker], tags: dict[str, str]
) -> str:
    """Name an audio file by a digest of all that its exports hold, so that a repeated request finds it again."""
    words = [(passage.written, passage.speaker) for passage in passages]
    return f"{digest(mix_keys, words, [astuple(chapter) for chapter in chapters], tags)}.flac"


def _mark_chapters(script: NarrationScript, spans: Sequence[Span]) -> tuple[ChapterMarker, ...]:
    """Return markers that cover the whole audio, or none for a text that has no chapters."""
    if script.chapter_count == 1 and not any(line.chapter for line in script.lines):
        return ()
    return tuple(
        ChapterMarker(chapter.title, round(span.start_s, 3), round(span.end_s, 3), chapter.number)
        for chapter, span in zip(script.chapters, spans, strict=True)
    )


def _bytes_needed(requests: Sequence[PassageRequest], store: PassageStore) -> int:
    """Estimate the disk space for the mixed audio, and for the passages that are not cached yet."""
    mixed_s = sum(request.passage.seconds for request in requests)
    uncached_s = sum(request.passage.seconds for request in requests if not store.has(request.name(0)))
    return round(MAX_BYTES_PER_S * (mixed_s + uncached_s))


def _describe_passage(line: ScriptLine, span: Span, rendered: PassageResult) -> SpokenPassage:
    return SpokenPassage(
        written=line.passage.written.strip(),
        spoken=line.passage.spoken,
        speaker=line.speaker,
        start_s=round(span.start_s, 3),
        end_s=round(span.end_s, 3),
        block=line.block,
        offset=line.offset,
        faults=rendered.verdict.faults,
        heard=rendered.verdict.heard,
        is_new=rendered.is_new,
        clip=rendered.name or "",
        language=line.passage.language,
    )
