"""A take of speech with the option `proof`: a narration's checks, on a text that needs no keeping."""

import tempfile
from pathlib import Path

import numpy as np

from studio.audio.levels import fade_edges
from studio.core.events import Audio
from studio.core.formatting import shorten
from studio.documents.manuscript import NARRATOR
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import BatchRunner, warn
from studio.jobs.speech.narrator_voice import SpeakerVoice
from studio.jobs.speech.passages import PassageRenderer
from studio.library.narration_records import DEFAULT_RETRIES
from studio.library.passages import PassageStore
from studio.speech.options import SpeechOptions


def proofed_pieces(resolved: ResolvedRecipe, runner: BatchRunner, job: Job) -> list[Audio]:
    """Each passage's best attempt, with its pause. The job is warned of those that are still doubtful."""
    assert isinstance(resolved.options, SpeechOptions)
    passages, role, pieces = resolved.options.reading().passages, SpeakerVoice(resolved), []
    with tempfile.TemporaryDirectory() as folder:
        renderer = PassageRenderer(PassageStore(Path(folder)), runner, job, DEFAULT_RETRIES)
        if role.needs_reference:
            role = role.with_cloned_sample(role.sample_request(NARRATOR, passages), renderer, encodings=None)
        outcomes = renderer.render(requests := [role.request(passage) for passage in passages])
        for request in requests:
            if (outcome := outcomes[request.key]).verdict.faults:
                warn(job, f"Listen to {shorten(request.passage.written, 60)!r}: {outcome.verdict}")
            if outcome.name:
                audio = fade_edges(renderer.store.audio(outcome.name))
                pause = round(request.passage.pause_s / resolved.options.speed * audio.rate)
                pieces.append(Audio(np.pad(audio.samples, ((0, 0), (0, pause))), audio.rate))
    return pieces
