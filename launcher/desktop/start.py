"""A click: install what is missing, then become the studio. The script gives the home as the first argument."""

import ctypes
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from launcher.commands import hand_over
from launcher.desktop.menu import add_to_menu
from launcher.desktop.runtime import Runtime
from launcher.desktop.window import SetupError, Window
from launcher.torch_builds import fit_torch_to_card

SET_UP_FAILED = 3  # the scripts know that the cause and the log's place have been shown
WAITING = "Another window is setting Tonewright up, or has another version of it open. Waiting for that one..."


def main(wheel: str) -> NoReturn:
    files, home = Path(sys.argv[0]).resolve().parent, Path(sys.argv[1]).resolve()
    window = Window(home / "logs" / "setup.log")
    # These are meant for some other Python. With no bytecode kept, every start would take twice as long.
    for name in ("PYTHONHOME", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    try:
        runtime = Runtime(files, wheel, home / "app", window)
        _make_ready(runtime, home / "app", window)
        add_to_menu(files, home / "app")
        if not sys.argv[2:]:
            print("Opening the studio in your browser. Closing this window closes it.", file=sys.stderr, flush=True)
        hand_over([str(runtime.python), "-P", "-m", "studio", *sys.argv[2:]])
    except KeyboardInterrupt:
        sys.exit(130)
    except SetupError as error:
        window.say(str(error))
    except OSError as error:
        window.say(f"Set-up stopped ({error}); unpack the whole archive again, and check that the disk has room.")
    print(f"The log is {window.log}", file=sys.stderr)
    sys.exit(SET_UP_FAILED)


def _make_ready(runtime: Runtime, folder: Path, window: Window) -> None:
    """The first click holds the lock until its studio ends, so nothing is installed under a running one."""
    lock, told = os.open(folder / "launcher.lock", os.O_RDWR | os.O_CREAT), False
    os.set_inheritable(lock, True)
    while True:
        if _take(lock):
            if not runtime.is_ready():
                _require_windows_runtime()
                runtime.install()
            return _fit_torch(runtime)
        if runtime.is_ready():
            return None
        if not told:
            window.say(WAITING)
        told = True
        time.sleep(0.5)


def _fit_torch(runtime: Runtime) -> None:
    try:
        fit_torch_to_card(runtime)
    except SetupError as error:  # the studio can start without it
        runtime.say(str(error))


def _take(lock: int) -> bool:
    with suppress(BlockingIOError, PermissionError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _require_windows_runtime() -> None:
    """PyTorch and OpenVINO link to it. Most computers have it from some other program."""
    if sys.platform == "win32":
        try:
            ctypes.CDLL("msvcp140.dll")
        except OSError:
            raise SetupError(
                "This computer lacks Microsoft's Visual C++ runtime; install it from "
                "https://aka.ms/vs/17/release/vc_redist.x64.exe, then start Tonewright again."
            ) from None
