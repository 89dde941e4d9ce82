"""What FFmpeg's own BS.1770 meter reads from a file."""

import re
import subprocess

PCM_FLAGS = ("-f", "s16le", "-ar", "24000")  # for what the API sends with no header


def metered(path, *input_flags):
    """Return the integrated loudness in LUFS and the true peak in dBTP."""
    command = ["ffmpeg", "-nostats", *input_flags, "-i", f"file:{path}", "-af", "ebur128=peak=true", "-f", "null", "-"]
    summary = subprocess.run(command, capture_output=True, text=True, check=True).stderr.rpartition("Summary:")[2]
    return tuple(float(re.search(rf"{label}:\s+(\S+)", summary)[1]) for label in ("I", "Peak"))
