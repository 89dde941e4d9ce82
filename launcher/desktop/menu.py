"""This module adds Tonewright to the system's application menu, and updates the entry when the archive moves."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

SHORTCUT_SCRIPT = (  # the paths arrive as variables, so PowerShell never reads them as code
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK); "
    "$link.TargetPath = $env:TARGET; $link.IconLocation = $env:ICON; $link.Save()"
)


def desktop_entry(command: list[str], icon: str, *, pass_own_path: bool = False) -> str:
    """Return a freedesktop `.desktop` file. With `pass_own_path`, the command gets that file's path last."""
    quoted = ['"' + re.sub(r'["`$\\]', r"\\\g<0>", word).replace("%", "%%") + '"' for word in command]
    keys = {
        "Type": "Application",
        "Name": "Tonewright",
        "Comment": "Music and speech, made on this computer",
        "Exec": " ".join([*quoted, "%k"] if pass_own_path else quoted),
        "Icon": icon,
        "Terminal": "true",
        "Categories": "AudioVideo;Audio;",
    }
    escapes = str.maketrans({"\\": "\\\\", "\n": "\\n"})
    return "[Desktop Entry]\n" + "".join(f"{key}={value.translate(escapes)}\n" for key, value in keys.items())


def add_to_menu(files: Path, app_folder: Path) -> None:
    """Add the menu entry once for each location of the archive, so that an entry the user deleted stays deleted."""
    stamp = app_folder / "menu.stamp"
    with suppress(OSError, subprocess.SubprocessError):  # the studio starts even if this fails
        if stamp.exists() and stamp.read_bytes() == bytes(files):
            return
        stamp.write_bytes(bytes(files))
        if sys.platform == "win32":
            _add_shortcut(files)
        elif sys.platform == "linux":
            folder = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "applications"
            folder.mkdir(parents=True, exist_ok=True)
            entry = desktop_entry(["sh", str(files.parent / "tonewright")], str(files / "icon.png"))
            (folder / "tonewright.desktop").write_bytes(os.fsencode(entry))


def _add_shortcut(files: Path) -> None:
    paths = {
        "LINK": os.path.expandvars(r"%APPDATA%\Microsoft\Windows\Start Menu\Programs\Tonewright.lnk"),
        "TARGET": str(files.parent / "Tonewright.bat"),
        "ICON": f"{files / 'icon.ico'},0",
    }
    command = ["powershell", "-NoProfile", "-NonInteractive", "-Command", SHORTCUT_SCRIPT]
    subprocess.run(command, env=os.environ | paths, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
