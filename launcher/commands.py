"""This module runs other programs during set-up, for both a checkout and an archive."""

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
    """Run a command and return its stdout, or an empty string if the program does not exist."""
    if not shutil.which(str(command[0])):
        return ""
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout


def hand_over(command: Sequence[str]) -> NoReturn:
    """Replace this process with the command. On Windows, run it and exit with its status."""
    if os.name == "nt":  # on Windows, exec would return to the prompt at once
        signal.signal(signal.SIGINT, lambda *_: None)  # the command gets Ctrl-C too, and must be left to clean up
        sys.exit(subprocess.call(command))
    os.execv(command[0], list(command))


def respell_socks_proxies(environment: Mapping[str, str]) -> dict[str, str]:
    """Rewrite GNOME's `socks://` proxies as `socks5h://`, since pip refuses the former and uv ignores it."""
    return {
        name: re.sub("^socks://", "socks5h://", value) if name.lower().endswith("_proxy") else value
        for name, value in environment.items()
    }
