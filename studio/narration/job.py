"""This module runs a planned narration: it speaks the passages, mixes them and saves the result."""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from studio.audio.long_files import ChapterMarker
from studio.catalog.cards import Card
from studio.core.errors import StudioError
from studio.core.files import require_space
from studio.core.paths import Paths
from studio.documents.manuscript import NARRATOR
from studio.documents.speakers import speaker_key
from studio.engines.cache import library_versions
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import BatchRunner
from studio.jobs.speech.passages import PassageRenderer, PassageRequest, PassageResult
from studio.jobs.speech.speaker_voice import SpeakerVoice
from studio.jobs.speech.transcriber import Transcriber
from studio.library.checksums import find_model_changes
from studio.library.narration_records import (
    Narration,
    NarrationOptions,
    NarrationResult,
    SpokenPassage,
    digest,
    exported_comment,
    rereading_key,
)
from studio.library.narrations import NarrationLibrary
from studio.library.passages import PassageStore
from studio.library.take import SYNTHETIC_SPEECH
from studio.narration.mastering import BED_TAIL_S, NarrationMixer, NarrationMusic
from studio.narration.script import NarrationScript, ScriptLine
from studio.narration.timeline import PassagePlacement, find_chapters, place_in_sequence, place_on_cues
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
        """List the music, recordings and weights that the job reads."""
        return [*self.copies, *(file for resolved in self.resolved.values() for file in resolved.input_files)]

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
        lines = self.script.lines
        options = self.narration.direction
        placements, timing_warnings = self._place(rendered, library.passages)
        seconds = self._duration_s(placements)
        clips = [(placement, one.name) for placement, one in zip(placements, rendered, strict=True) if one.name]
        clips.sort(key=lambda clip: clip[0].span.start_s)
        passages = tuple(map(_describe_passage, lines, placements, rendered))
        chapters = find_chapters(lines, placements, seconds, self.script.title)
        tags = self._tags()

        audio_name = name_audio(clips, seconds, options, passages, chapters, tags)
        if identical := library.find_identical_result(self.narration, audio_name):
            version_id, lufs, outline = identical.version_id, identical.lufs, identical.outline
        else:
            version_id = self.narration.version_id
            mixer = NarrationMixer(library.passages, clips, self.music, seconds, options.loudness)
            lufs, outline = mixer.write(library.audio_path(version_id, audio_name), tags, job.report_or_stop)

        plan = runner.stats.plan or next(iter(self.resolved.values())).plan
        return NarrationResult(
            version_id=version_id,
            audio=audio_name,
            seconds=round(seconds, 3),
            lufs=lufs,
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
        )

    def _place(
        self, rendered: Sequence[PassageResult], store: PassageStore
    ) -> tuple[list[PassagePlacement], list[str]]:
        """Return each line's place in time, and warnings about subtitle cues that do not fit."""
        lines = self.script.lines
        lengths_s = [(one.name and store.seconds(one.name)) or 0.0 for one in rendered]
        if lines[0].timing:
            voices = {speaker: id(resolved) for speaker, resolved in self.resolved.items()}  # one object for each voice
            return place_on_cues(lines, lengths_s, self.narration.direction.max_speedup, voices)
        return place_in_sequence(lines, lengths_s, self.music.speech_start_s), []

    def _duration_s(self, placements: Sequence[PassagePlacement]) -> float:
        ending_s = max(self.script.ending_s, BED_TAIL_S if self.music.bed else 0)
        speech_end_s = max(placement.span.end_s for placement in placements)
        cue_ends_s = [line.timing.end_s for line in self.script.lines if line.timing]
        return max([speech_end_s + ending_s, *cue_ends_s])

    def _tags(self) -> dict[str, str]:
        narrator = self.resolved.get(NARRATOR) or next(iter(self.resolved.values()))
        speech = narrator.options.model_dump(mode="json", exclude={"text", "seed"}, exclude_defaults=True)
        return {
            "title": self.script.title,
            "album": self.script.title,
            "artist": self.narration.manuscript.author,
            "genre": SYNTHETIC_SPEECH,
            "comment": exported_comment(narrator.card.id, self.narration.direction, speech),
        }


def name_audio(
    clips: Sequence[tuple[PassagePlacement, str]],
    seconds: float,
    options: NarrationOptions,
    passages: Sequence[SpokenPassage],
    chapters: Sequence[ChapterMarker],
    tags: dict[str, str],
) -> str:
    """Name an audio file by a digest of all that decides its content, so that a repeated request finds it again."""
    # The digest is of a `repr`, and is stored. These tuples keep it independent of what our classes are called.
    Place = namedtuple("Place", "span tempo")
    Span = namedtuple("Span", "start_s end_s")
    Chapter = namedtuple("Chapter", "title start_s end_s")
    placed = [(Place(Span(one.span.start_s, one.span.end_s), one.tempo), name) for one, name in clips]
    words = [(passage.written, passage.speaker) for passage in passages]
    markers = tuple(Chapter(one.title, one.start_s, one.end_s) for one in chapters)
    return f"{digest(placed, seconds, options.intro, options.bed, words, markers, tags, library_versions())}.flac"


def _bytes_needed(requests: Sequence[PassageRequest], store: PassageStore) -> int:
    """Estimate the disk space for the mixed audio, and for the passages that are not cached yet."""
    mixed_s = sum(request.passage.seconds for request in requests)
    uncached_s = sum(request.passage.seconds for request in requests if not store.has(request.name(0)))
    return round(MAX_BYTES_PER_S * (mixed_s + uncached_s))


def _describe_passage(line: ScriptLine, placement: PassagePlacement, rendered: PassageResult) -> SpokenPassage:
    return SpokenPassage(
        written=line.passage.written.strip(),
        spoken=line.passage.spoken,
        speaker=line.speaker,
        start_s=round(placement.span.start_s, 3),
        end_s=round(placement.span.end_s, 3),
        block=line.block,
        offset=line.offset,
        faults=rendered.verdict.faults,
        heard=rendered.verdict.heard,
        is_new=rendered.is_new,
    )
