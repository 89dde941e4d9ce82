"""Starting this package's modules as processes of their own."""

import os
import subprocess
import sys

from studio.core.places import PACKAGE

# oneDNN, under OpenVINO and torch, would keep 1,024 kernels: 200 MB for the lengths that Piper has met.
FEW_KERNELS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128"}


def start_module(module: str) -> "subprocess.Popen[bytes]":
    """With all three standard streams piped. Ctrl-C reaches only us, and the current folder shadows no import."""
    path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    python, environment = sys.executable, FEW_KERNELS | os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"}
    if sys.platform == "win32" and sys.prefix != sys.base_prefix:
        # There an environment's python.exe only starts the real one, and the watchdog would take its idling for a hang.
        python, environment["__PYVENV_LAUNCHER__"] = sys._base_executable, python  # type: ignore[attr-defined]
    return subprocess.Popen(
        [python, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
