"""This module finds when each word of a narration is spoken, where its model could not tell."""

import numpy as np

from studio.audio.long_files import read_span
from studio.catalog.cards import transcriber_card
from studio.core.errors import InputError
from studio.core.events import Audio, Progress
from studio.jobs.queue import Job
from studio.jobs.speech.transcriber import Transcriber
from studio.library.narration_captions import untimed_passages, word_times_name
from studio.library.narration_records import NarrationResult
from studio.library.narrations import NarrationLibrary
from studio.text.languages import detect_language, language_name

LANGUAGE_SAMPLE_PASSAGES = 50


def align_untimed_passages(
    result: NarrationResult, library: NarrationLibrary, transcriber: Transcriber, job: Job
) -> None:
    """Have the transcriber time the words of each passage that has no times, and cache them with the passage."""
    store = library.passages
    if not (untimed := untimed_passages(result, store)):
        return
    # Format 2 did not record a passage's language.
    usual_language, _ = detect_language(" ".join(passage.spoken for passage in untimed[:LANGUAGE_SAMPLE_PASSAGES]))
    _require_languages({passage.language or usual_language for passage in untimed})
    sound = library.require_audio(result)
    for done, passage in enumerate(untimed):
        detail = f"{done} of {len(untimed)} passages"
        job.report_or_stop(Progress("align", "Timing the words", done / len(untimed), detail))
        blocks = list(read_span(sound, passage.start_s, passage.end_s))
        audio = Audio(np.concatenate([block.samples.mean(0) for block in blocks])[None], blocks[0].rate)
        words = transcriber.align(audio, passage.spoken, passage.language or usual_language, job)
        store.add_word_times(word_times_name(result, passage), words, audio.seconds)


def _require_languages(languages: set[str]) -> None:
    card = transcriber_card()
    for language in sorted(languages):
        if card.transcription_options.card_language(language) not in card.languages:
            raise InputError(
                f"{card.name} does not know {language_name(language)}, so it cannot time the words; "
                "save captions by passage instead."
            )
