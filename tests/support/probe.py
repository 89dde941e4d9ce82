"""What the system's own FFmpeg, which is another build than PyAV's, reads from a file's tags."""

import io
import json
import shutil
import subprocess

import pytest
from PIL import Image


def probe_tags(path):
    """Return the text tags by lower-case name, and the cover picture or None."""
    if not shutil.which("ffprobe"):
        pytest.skip("FFmpeg is not on PATH")
    # FFmpeg ignores the text of a WAV's ID3 chunk if there is an INFO list too, so it is given a copy without one.
    if path.suffix == ".wav" and b"id3 " in (content := path.read_bytes()):
        start = content.rindex(b"LIST", 0, content.index(b"INFOINAM"))
        (path := path.with_stem("no info")).write_bytes(content[:start] + b"JUNK" + content[start + 4 :])
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_format", "-show_streams", path]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    audio, *pictures = found["streams"]
    tags = found["format"].get("tags", {}) | audio.get("tags", {})
    tags = {name.lower().removesuffix("-xxx"): text for name, text in tags.items()}  # ID3's lyrics have a language
    if not pictures:
        return tags, None
    assert [picture["disposition"]["attached_pic"] for picture in pictures] == [1]
    assert path.suffix == ".m4a" or pictures[0]["tags"]["comment"] == "Cover (front)"  # MP4 has only one kind
    command = ["ffmpeg", "-v", "error", "-i", path, "-an", "-c", "copy", "-f", "image2pipe", "-"]
    return tags, Image.open(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
