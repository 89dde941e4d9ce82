"""The reference's table of limits says what the code does, and each of its rows has a test case."""

import re

from docs.write_reference import LIMITS, MAX_SAFETENSORS_HEADER_BYTES, PAGE
from tests.e2e.limits.capped import LONG, QUICK, cases_of
from tests.e2e.limits.file_cases import MAX_LORA_HEADER

UNITS = {"GiB": 2**30, "MB": 10**6, "minutes": 60, "hours": 3600}
CASES = {  # by some words of the row, in the table's order
    "uploaded": "upload_size",
    "audio file's length": "audio_length",
    "sample rate": "audio_rate",
    "recipe": "text_files",
    "speech take": "text_options",
    "previews": "preview",
    "song's tags": "text_options",
    "song's lyrics": "text_options",
    "ACE-Step 1.5": "song_length",
    "title or artist": "export_tags",
    "picture's file": "picture_size",
    "cover picture": "picture_size",
    "voice's name": "voice_details",
    "transcript": "voice_details",
    "book": "manuscript",
    "narration's text": "manuscript",
    "pages, unpacked": "epub_expansion",
    "markup": "most_tags",
    "PDF or DOCX file": "converted_documents",
    "memory to open": "converted_documents",
    "time to open": "converted_documents",
    "cue": "cue_and_pause",
    "subtitle's time": "cue_and_pause",
    "pause": "cue_and_pause",
    "narration's pronunciations": "pronunciations",
    "list of pronunciations": "pronunciations",
    "LoRA": "lora_header",
    "fine-tuned": "checkpoint_expansion",
    "request to the API": "api_request_size",
    "request by the web UI": "page_request_size",
    "message on the WebSocket": "socket_message_size",
    "`user` message": "audio_waiting_on_a_socket",
    "waits to be spoken": "text_waiting_on_a_socket",
    "jobs from the API": "queue_depth_of_the_api",
    "jobs from anywhere": "queue_depth",
    "Open streams": "open_streams",
    "speak with one model": "speaking_streams",
    "MOSS": "speaking_streams",
    "Open WebSockets": "open_sockets",
}


def test_the_table_is_true_to_the_code():
    section = PAGE.read_text(encoding="utf-8").split("\n## Limits\n")[1].split("\n## ")[0]
    stated = re.findall(r"(?m)^\| (?!What)(.+?) \| (\S+) (\w+) \|", section)
    cases = {case for module in (*QUICK, *LONG) for case in cases_of(module)}
    for (what, number, unit), limit, (words, case) in zip(stated, LIMITS, CASES.items(), strict=True):
        assert words in what
        assert int(number.replace(",", "")) * UNITS.get(unit, 1) == limit.value, what
        assert f"case_{case}" in cases
    assert MAX_SAFETENSORS_HEADER_BYTES == MAX_LORA_HEADER
