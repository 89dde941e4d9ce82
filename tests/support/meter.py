"""What FFmpeg's own BS.1770 meter reads from a file."""

import re
import subprocess

PCM_FLAGS = ("-f", "s16le", "-ar", "24000")  # for what the API sends with no header


def acx_figures(path):
    """Return the RMS and the true peak in decibels, and the seconds of quiet at the head and at the tail."""
    filters = "silencedetect=-60dB:0.2,volumedetect,ebur128=peak=true:framelog=verbose"
    command = ["ffmpeg", "-nostats", "-i", f"file:{path}", "-vn", "-af", filters, "-f", "null", "-"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    silences = re.findall(r"silence_duration: (\S+)", log)
    rms_db, peak_db = (re.findall(rf"\s{label}:\s+(\S+)", log)[-1] for label in ("mean_volume", "Peak"))
    return tuple(map(float, (rms_db, peak_db, silences[0], silences[-1])))


def assert_fit_for_acx(path):
    rms_db, peak_db, head_s, tail_s = acx_figures(path)
    assert (-23 <= rms_db <= -18, peak_db < -3, 0.5 <= head_s <= 1, 1 <= tail_s <= 5) == (True,) * 4


def metered(path, *input_flags):
    """Return the integrated loudness in LUFS and the true peak in dBTP."""
    command = ["ffmpeg", "-nostats", *input_flags, "-i", f"file:{path}", "-af", "ebur128=peak=true", "-f", "null", "-"]
    summary = subprocess.run(command, capture_output=True, text=True, check=True).stderr.rpartition("Summary:")[2]
    return tuple(float(re.search(rf"{label}:\s+(\S+)", summary)[1]) for label in ("I", "Peak"))
