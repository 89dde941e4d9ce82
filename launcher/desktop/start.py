"""This is the archive's entry point, which installs what is missing and then becomes the studio.

The start script passes the studio's home as the first argument.
"""

import ctypes
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from launcher.commands import hand_over
from launcher.desktop.console import SetupConsole, SetupError
from launcher.desktop.environment import AppEnvironment
from launcher.desktop.menu import add_to_menu
from launcher.torch_builds import fit_torch_to_card

SET_UP_FAILED = 3  # tells the start scripts that the cause and the log's path have been shown
WAITING = "Another window is setting Tonewright up, or has another version of it open. Waiting for that one..."


def main(wheel: str) -> NoReturn:
    files = Path(sys.argv[0]).resolve().parent
    home = Path(sys.argv[1]).resolve()
    console = SetupConsole(home / "logs" / "setup.log")
    # These variables are meant for some other Python. Without cached bytecode, every start takes twice as long.
    for name in ("PYTHONHOME", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    try:
        environment = AppEnvironment(files, wheel, home / "app", console)
        _make_ready(environment, home / "app", console)
        add_to_menu(files, home / "app")
        if not sys.argv[2:]:
            print("Opening the studio in your browser. Closing this window closes it.", file=sys.stderr, flush=True)
        hand_over([str(environment.python), "-P", "-m", "studio", *sys.argv[2:]])
    except KeyboardInterrupt:
        sys.exit(130)
    except SetupError as error:
        console.say(str(error))
    except OSError as error:
        console.say(f"Set-up stopped ({error}); unpack the whole archive again, and check that the disk has room.")
    print(f"The log is {console.log}", file=sys.stderr)
    sys.exit(SET_UP_FAILED)


def _make_ready(environment: AppEnvironment, folder: Path, console: SetupConsole) -> None:
    """Install the environment if needed, or wait for the launcher that is doing so.

    The first launcher holds the lock until its studio ends, so nothing is installed under a running studio.
    """
    lock = os.open(folder / "launcher.lock", os.O_RDWR | os.O_CREAT)
    has_said_waiting = False
    os.set_inheritable(lock, True)
    while True:
        if _try_lock(lock):
            if not environment.is_ready():
                _require_windows_runtime()
                environment.install()
            return _fit_torch(environment)
        if environment.is_ready():
            return None
        if not has_said_waiting:
            console.say(WAITING)
        has_said_waiting = True
        time.sleep(0.5)


def _fit_torch(environment: AppEnvironment) -> None:
    try:
        fit_torch_to_card(environment)
    except SetupError as error:  # the studio can start without it
        environment.say(str(error))


def _try_lock(lock: int) -> bool:
    """Try to take the lock without waiting, and return whether that worked."""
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
    """Check for Microsoft's Visual C++ runtime, which PyTorch and OpenVINO need and most computers have."""
    if sys.platform == "win32":
        try:
            ctypes.CDLL("msvcp140.dll")
        except OSError:
            raise SetupError(
                "This computer lacks Microsoft's Visual C++ runtime; install it from "
                "https://aka.ms/vs/17/release/vc_redist.x64.exe, then start Tonewright again."
            ) from None
