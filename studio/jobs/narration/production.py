"""One run of a narration, from its checked plan to its result in the library."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from studio.core.files import require_space
from studio.jobs.job import Job
from studio.jobs.listening import Listener
from studio.jobs.narration.crew import Crew
from studio.jobs.narration.mastering import BED_TAIL_S, Master, Music
from studio.jobs.narration.reciting import Outcome, Reciter, Request
from studio.jobs.narration.roles import Role
from studio.jobs.narration.script import Line, Script
from studio.jobs.narration.timeline import Place, chapters_of, in_sequence, on_cue
from studio.jobs.order import Order
from studio.library.narration import Narration, Result, Spoken
from studio.library.narrations import NarrationLibrary
from studio.library.passages import PassageStore
from studio.library.take import SYNTHETIC_SPEECH
from studio.speech.options import SpeechOptions

BYTES_PER_S = 60_000  # of speech as FLAC, at most


@dataclass(frozen=True)
class Production:
    narration: Narration
    script: Script
    orders: dict[str, Order]  # by speaker
    music: Music
    cautions: tuple[str, ...]

    def parts(self) -> list[Order]:
        """Each speaker's order, with all their words."""
        parts = []
        for speaker, order in self.orders.items():
            assert isinstance(order.options, SpeechOptions)
            parts.append(replace(order, options=order.options.saying(*self.script.passages_of(speaker))))
        return parts

    def make(self, library: NarrationLibrary, listener: Listener, encodings: Path, crew: Crew, job: Job) -> Result:
        direction, lines, redos = self.narration.direction, self.script.lines, self.narration.redos
        with library.alone(self.narration.id):
            reciter = Reciter(library.passages, crew, job, direction.retries if direction.proof else None)
            roles = self._roles(listener, job)
            auditions = self._auditions(roles)
            roles |= {speaker: roles[speaker].cloning(one, reciter, encodings) for speaker, one in auditions.items()}
            requests = [roles[line.speaker].request(line.passage, redos.get(line.redo_key, 0)) for line in lines]
            library.claim(self.narration.id, {request.key for request in (*auditions.values(), *requests)})
            require_space(library.folder, _bytes_needed(requests, library.passages))
            outcomes = reciter.recite(requests)
            result = self._mastered([outcomes[request.key] for request in requests], library, crew, job)
            library.finish(self.narration, result)
        return result

    def _roles(self, listener: Listener, job: Job) -> dict[str, Role]:
        """Speakers with one order share a role, and so their batches."""
        distinct = {id(order): order for order in self.orders.values()}
        shared = {key: Role(order.transcribed(listener, job)) for key, order in distinct.items()}
        return {speaker: shared[id(order)] for speaker, order in self.orders.items()}

    def _auditions(self, roles: dict[str, Role]) -> dict[str, Request]:
        unvoiced = {speaker: role for speaker, role in roles.items() if role.lacks_a_recording}
        return {speaker: role.audition(speaker, self.script.passages_of(speaker)) for speaker, role in unvoiced.items()}

    def _mastered(self, outcomes: Sequence[Outcome], library: NarrationLibrary, crew: Crew, job: Job) -> Result:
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
        master = Master(library.passages, sounds, self.music, seconds, direction.loudness)
        path, tags = library.sound(self.narration.id, uuid4().hex), self._tags()
        lufs = master.write(path, tags, job.report_or_stop)
        plan = crew.account.plan or next(iter(self.orders.values())).plan
        return Result(
            audio=path.name,
            seconds=round(seconds, 3),
            lufs=lufs,
            engine=plan.engine,
            device=plan.device,
            precision=plan.precision,
            passages=tuple(map(_spoken, lines, places, outcomes)),
            chapters=chapters_of(lines, places, seconds, self.narration.title),
            outline=master.outline(),
            tags=tags,
            warnings=[*job.warnings, *reports],
            timings=crew.account.timings(),
        )

    def _tags(self) -> dict[str, str]:
        """The recipe in the comment has the direction, and not the book."""
        manuscript, direction = self.narration.manuscript, self.narration.direction
        options = direction.model_dump(mode="json", exclude={"model", "pronunciations"})
        recipe = {"task": "narrate", "model": next(iter(self.orders.values())).card.id, "options": options}
        named = {"title": self.narration.title, "album": self.narration.title, "artist": manuscript.author}
        return named | {"genre": SYNTHETIC_SPEECH, "comment": json.dumps(recipe, separators=(",", ":"))}


def _bytes_needed(requests: Sequence[Request], store: PassageStore) -> int:
    """For the finished sound, and for the passages that are not kept yet."""
    return round(BYTES_PER_S * sum(one.passage.seconds * (1 if store.has(one.name(0)) else 2) for one in requests))


def _spoken(line: Line, place: Place, outcome: Outcome) -> Spoken:
    return Spoken(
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
