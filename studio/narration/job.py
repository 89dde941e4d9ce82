"""One run of a narration, from its checked plan to its result in the library."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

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
from studio.library.narration_records import Narration, NarrationResult, SpokenPassage, digest, exported_comment
from studio.library.narrations import NarrationLibrary
from studio.library.passages import PassageStore
from studio.library.take import SYNTHETIC_SPEECH
from studio.narration.mastering import BED_TAIL_S, Master, Music
from studio.narration.script import NarrationScript, ScriptLine
from studio.narration.timeline import Placement, chapters_of, in_sequence, on_cue
from studio.speech.options import SpeechOptions

BYTES_PER_S = 60_000  # of speech as FLAC, at most


@dataclass(frozen=True)
class NarrationJob:
    narration: Narration
    script: NarrationScript
    orders: dict[str, ResolvedRecipe]  # by speaker
    music: Music
    copies: dict[Path, str]  # the files to copy into the library, with their names there
    warnings: tuple[str, ...] = ()

    def speaker_recipes(self) -> list[ResolvedRecipe]:
        """Each speaker's order, with all their words."""
        parts = []
        for speaker, resolved in self.orders.items():
            assert isinstance(resolved.options, SpeechOptions)
            parts.append(replace(resolved, options=resolved.options.with_passages(*self.script.passages_of(speaker))))
        return parts

    def input_files(self) -> list[Path]:
        """List the music, recordings and weights that it reads."""
        return [*self.copies, *(file for resolved in self.orders.values() for file in resolved.input_files)]

    def make(
        self, library: NarrationLibrary, transcriber: Transcriber, paths: Paths, runner: BatchRunner, job: Job
    ) -> NarrationResult:
        direction, lines, version_id = self.narration.direction, self.script.lines, self.narration.version_id
        redos = {key: redo.count for key, redo in self.narration.redos.items()}
        with library.lock(version_id):
            stored = library.get(version_id)
            if not (stored and stored.is_same_request(self.narration)) or library.is_playable(version_id):
                raise StudioError("Another command made, changed or deleted that narration while this one waited.")
            renderer = PassageRenderer(library.passages, runner, job, direction.retries if direction.proof else None)
            roles = self._roles(transcriber, paths, job)
            auditions = self._auditions(roles)
            roles |= {
                name: roles[name].with_cloned_sample(one, renderer, paths.encodings) for name, one in auditions.items()
            }
            requests = [roles[line.speaker].request(line.passage, redos.get(line.redo_key, 0)) for line in lines]
            library.claim_passages(version_id, {request.key for request in (*auditions.values(), *requests)})
            require_space(library.folder, _bytes_needed(requests, library.passages))
            outcomes = renderer.render(requests)
            result = self._mastered([outcomes[request.key] for request in requests], library, runner, job)
            library.save_result(self.narration, result)
        return result

    def _roles(self, transcriber: Transcriber, paths: Paths, job: Job) -> dict[str, SpeakerVoice]:
        """Speakers with one order share a role, and so their batches."""
        shared: dict[int, SpeakerVoice] = {}
        for speaker, resolved in self.orders.items():
            if id(resolved) not in shared:
                plan = self.narration.cast[speaker_key(speaker)].plan
                changes = find_model_changes(resolved.card, paths, job.report_or_stop)
                shared[id(resolved)] = SpeakerVoice(resolved.with_transcript(transcriber, job), plan, changes)
        return {speaker: shared[id(resolved)] for speaker, resolved in self.orders.items()}

    def _auditions(self, roles: dict[str, SpeakerVoice]) -> dict[str, PassageRequest]:
        unvoiced = {speaker: role for speaker, role in roles.items() if role.needs_reference}
        return {
            speaker: role.sample_request(speaker, self.script.passages_of(speaker))
            for speaker, role in unvoiced.items()
        }

    def _mastered(
        self, outcomes: Sequence[PassageResult], library: NarrationLibrary, runner: BatchRunner, job: Job
    ) -> NarrationResult:
        lines, direction = self.script.lines, self.narration.direction
        lengths_s = [(outcome.name and library.passages.seconds(outcome.name)) or 0.0 for outcome in outcomes]
        if lines[0].timing:
            places, reports = on_cue(lines, lengths_s, direction.max_speedup)
        else:
            places, reports = in_sequence(lines, lengths_s, self.music.lead_s), []
        ending_s = max(self.script.ending_s, BED_TAIL_S if self.music.bed else 0)
        seconds = max(place.span.end_s for place in places) + ending_s
        seconds = max(seconds, *(line.timing.end_s if line.timing else 0 for line in lines))
        sounds = [(place, outcome.name) for place, outcome in zip(places, outcomes, strict=True) if outcome.name]
        sounds.sort(key=lambda sound: sound[0].span.start_s)
        passages, tags = tuple(map(_spoken, lines, places, outcomes)), self._tags()
        chapters = chapters_of(lines, places, seconds, self.script.title)
        # The sound is named by all that decides it, so that a run which changes nothing makes no new version.
        words = [(passage.written, passage.speaker) for passage in passages]
        key = digest(sounds, seconds, direction.intro, direction.bed, words, chapters, tags, library_versions())
        name = f"{key}.flac"
        if twin := library.find_identical_result(self.narration, name):
            version_id, lufs, outline = twin.version_id, twin.lufs, twin.outline
        else:
            version_id = self.narration.version_id
            master = Master(library.passages, sounds, self.music, seconds, direction.loudness)
            lufs, outline = master.write(library.audio_path(version_id, name), tags, job.report_or_stop)
        plan = runner.stats.plan or next(iter(self.orders.values())).plan
        return NarrationResult(
            version_id=version_id,
            audio=name,
            seconds=round(seconds, 3),
            lufs=lufs,
            loudness=direction.loudness,
            engine=plan.engine,
            device=plan.device,
            precision=plan.precision,
            passages=passages,
            chapters=chapters,
            outline=outline,
            tags=tags,
            warnings=[*job.warnings, *reports],
            timings=runner.stats.timings(),
        )

    def _tags(self) -> dict[str, str]:
        resolved, title = self.orders.get(NARRATOR) or next(iter(self.orders.values())), self.script.title
        speech = resolved.options.model_dump(mode="json", exclude={"text", "seed"}, exclude_defaults=True)
        comment = exported_comment(resolved.card.id, self.narration.direction, speech)
        named = {"title": title, "album": title, "artist": self.narration.manuscript.author}
        return named | {"genre": SYNTHETIC_SPEECH, "comment": comment}


def _bytes_needed(requests: Sequence[PassageRequest], store: PassageStore) -> int:
    """For the finished sound, and for the passages that are not kept yet."""
    return round(BYTES_PER_S * sum(one.passage.seconds * (1 if store.has(one.name(0)) else 2) for one in requests))


def _spoken(line: ScriptLine, place: Placement, outcome: PassageResult) -> SpokenPassage:
    return SpokenPassage(
        written=line.passage.written.strip(),
        spoken=line.passage.spoken,
        speaker=line.speaker,
        start_s=round(place.span.start_s, 3),
        end_s=round(place.span.end_s, 3),
        block=line.block,
        offset=line.offset,
        faults=outcome.verdict.faults,
        heard=outcome.verdict.heard,
        is_new=outcome.is_new,
    )
