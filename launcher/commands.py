"""Running other programs, for a checkout's set-up and an archive's alike."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn


def output_of(*command: str | Path) -> str:
    if not shutil.which(str(command[0])):
        return ""
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout


def hand_over(command: Sequence[str]) -> NoReturn:
    if os.name == "nt":  # where exec returns to the prompt at once
        signal.signal(signal.SIGINT, lambda *_: None)  # the command hears Ctrl-C too, and must be left to tidy up
        sys.exit(subprocess.call(command))
    os.execv(command[0], list(command))


def respell_socks_proxies(environment: Mapping[str, str]) -> dict[str, str]:
    """GNOME writes a SOCKS 5 proxy as `socks://`, which pip refuses and uv goes around."""
    return {
        name: re.sub("^socks://", "socks5h://", value) if name.lower().endswith("_proxy") else value
        for name, value in environment.items()
    }
