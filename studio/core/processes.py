"""Starting a module of this package as a child process."""

import ctypes
import os
import subprocess
import sys
import weakref
from contextlib import suppress

import psutil

from studio.core.paths import PACKAGE

# oneDNN, under OpenVINO and torch, caches 1,024 kernels by default, which takes 200 MB with Piper's input lengths.
SMALL_KERNEL_CACHE = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128"}
# Windows' names are ProcessPowerThrottling and PROCESS_POWER_THROTTLING_{CURRENT_VERSION,EXECUTION_SPEED}.
POWER_THROTTLING, THROTTLING_VERSION, EXECUTION_SPEED = 4, 1, 1
_started = weakref.WeakValueDictionary[int, "subprocess.Popen[bytes]"]()


def start_module(module: str) -> "subprocess.Popen[bytes]":
    """Run `python -m module` with all three standard streams piped.

    Ctrl-C does not reach the child, and files in the current folder cannot shadow its imports.
    """
    path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    python = sys.executable
    environment = SMALL_KERNEL_CACHE | os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"}
    if sys.platform == "win32" and sys.prefix != sys.base_prefix:
        # There an environment's python.exe only starts the real one, and the watchdog would take its idling for a hang.
        environment["__PYVENV_LAUNCHER__"] = python
        python = sys._base_executable  # type: ignore[attr-defined]
    process = subprocess.Popen(
        [python, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    if sys.platform == "win32":
        _allow_performance_cores(process._handle)
    _started[process.pid] = process
    return process


def is_any_suspended() -> bool:
    """Return whether a process that we started has been suspended, as by SIGSTOP or Windows' Resource Monitor."""
    for reference in _started.valuerefs():
        with suppress(psutil.Error):
            process = reference()
            if process and process.returncode is None and psutil.Process(process.pid).status() == psutil.STATUS_STOPPED:
                return True
    return False


def _allow_performance_cores(handle: int) -> None:
    """Turn off power throttling, by which Windows keeps a windowless process of low priority on efficiency cores."""
    state = (ctypes.c_uint32 * 3)(THROTTLING_VERSION, EXECUTION_SPEED, 0)  # version, what we control, what is on
    kernel32 = ctypes.windll.kernel32  # type: ignore[attr-defined]
    kernel32.SetProcessInformation(ctypes.c_void_p(handle), POWER_THROTTLING, state, ctypes.sizeof(state))
