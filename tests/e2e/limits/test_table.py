"""docs/limits.md says what the code does, and each of its rows has a case."""

import re

from studio.audio import decoding
from studio.core import files
from studio.documents import epub, pauses, subtitles
from studio.documents import loading as manuscripts
from studio.families.ace_step import song_options
from studio.families.gpt_sovits import pickles
from studio.jobs import queue
from studio.jobs.speech import preview
from studio.library import voices
from studio.library.narration_records import NarrationOptions
from studio.server import job_routes, middleware, protocol, serving, socket_messages, speech_socket
from studio.speech.options import SpeechOptions
from studio.streaming import admission, stream
from studio.text import pronunciations
from tests.e2e.limits.capped import LONG, QUICK, cases_of
from tests.e2e.limits.file_cases import MAX_LORA_HEADER
from tests.support.helpers import ROOT

UNITS = {"GiB": 2**30, "MB": 10**6, "minutes": 60, "hours": 3600}


def longest(model, field):
    return model.model_json_schema()["properties"][field]["maxLength"]


ROWS = [  # words of the row, the limit, and its case
    ("uploaded", middleware.MAX_UPLOAD_BYTES, "upload_size"),
    ("audio file's length", decoding.MAX_AUDIO_S, "audio_length"),
    ("sample rate", decoding.MAX_RATE, "audio_rate"),
    ("recipe", files.MAX_TEXT_BYTES, "text_files"),
    ("speech take", longest(SpeechOptions, "text"), "text_options"),
    ("previews", preview.MAX_PREVIEW_CHARACTERS, "preview"),
    ("song's tags", song_options.MAX_TAGS_CHARS, "text_options"),
    ("song's lyrics", song_options.MAX_LYRICS_CHARS, "text_options"),
    ("voice's name", voices.MAX_NAME_CHARS, "voice_details"),
    ("transcript", voices.MAX_TRANSCRIPT_CHARS, "voice_details"),
    ("book", manuscripts.MAX_FILE, "manuscript"),
    ("narration's text", manuscripts.MAX_TEXT_CHARS, "manuscript"),
    ("EPUB's pages, unpacked", epub.MAX_UNPACKED_BYTES, "epub_expansion"),
    ("markup", epub.MAX_TAGS, "most_tags"),
    ("cue", subtitles.MAX_CUE_CHARS, "cue_and_pause"),
    ("subtitle's time", subtitles.MAX_CUE_END_S, "cue_and_pause"),
    ("pause", pauses.MAX_PAUSE_S, "cue_and_pause"),
    ("narration's pronunciations", pronunciations.MAX_ENTRIES, "pronunciations"),
    ("list of pronunciations", longest(NarrationOptions, "pronunciations"), "pronunciations"),
    ("LoRA", MAX_LORA_HEADER, "lora_header"),
    ("fine-tuned", pickles.MAX_UNPACKED, "checkpoint_expansion"),
    ("request to the [API]", protocol.MAX_BODY_BYTES, "api_request_size"),
    ("request by the page", middleware.MAX_PAGE_REQUEST_BYTES, "page_request_size"),
    ("message on the socket", serving.MAX_FRAME_BYTES, "socket_message_size"),
    ("`user` message", socket_messages.MAX_USER_AUDIO_S, "audio_waiting_on_a_socket"),
    ("waits to be spoken", stream.MAX_BACKLOG_CHARS, "text_waiting_on_a_socket"),
    ("jobs from the API", job_routes.MAX_ACTIVE_JOBS, "queue_depth_of_the_api"),
    ("jobs from anywhere", queue.MAX_WAITING_JOBS, "queue_depth"),
    ("Open streams", admission.MAX_STREAMS, "open_streams"),
    ("speak with one model", admission.MAX_TURNS_PER_FAST_MODEL, "speaking_streams"),
    ("MOSS", admission.MAX_TURNS_PER_SLOW_MODEL, "speaking_streams"),
    ("Open sockets", speech_socket.MAX_SOCKETS, "open_sockets"),
]


def test_the_table_is_true_to_the_code():
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    stated = re.findall(r"(?m)^\| (?!What)(.+?) \| (\S+) (\w+) \|", page)
    cases = {case for module in (*QUICK, *LONG) for case in cases_of(module)}
    for (what, number, unit), (words, limit, case) in zip(stated, ROWS, strict=True):
        assert words in what
        assert int(number.replace(",", "")) * UNITS.get(unit, 1) == limit, what
        assert f"case_{case}" in cases
