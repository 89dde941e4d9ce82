"""`python -m tests.e2e.limits.capped MODULE…` runs each `case_` function under a cap on memory and on processor time.

It prints a line of JSON for each. A case that uses up its time ends the process, so its line is missing.
"""

import json
import math
import os
import resource
import sys
import tempfile
import threading
import time
import traceback
from importlib import import_module
from pathlib import Path

import psutil

MEMORY = 1_500_000_000  # bytes more than the libraries take
PROCESSOR_S = 60  # for a case; most take less than one. A module may allow its own more
QUICK = ("tests.e2e.limits.file_cases", "tests.e2e.limits.server_cases", "tests.e2e.limits.slow_text_cases")
LONG = ("tests.e2e.limits.large_cases",)


def cases_of(module):
    return {name: case for name, case in vars(import_module(module)).items() if name.startswith("case_")}


def cap(kind, most):
    resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))


def run(cases):
    threading.stack_size(2**21)  # stacks count as memory, and each stream has one
    cap(resource.RLIMIT_DATA, psutil.Process().memory_info().data + MEMORY)
    cap(resource.RLIMIT_CORE, 0)
    for name, case in cases.items():
        print(name, f"at {time.process_time():.1f} s", file=sys.stderr, flush=True)
        allowed_s = case.__globals__.get("PROCESSOR_S", PROCESSOR_S)
        cap(resource.RLIMIT_CPU, math.ceil(time.process_time()) + allowed_s)
        with tempfile.TemporaryDirectory() as folder:
            try:
                case(Path(folder))
                fault = ""
            except BaseException:  # noqa: BLE001
                fault = traceback.format_exc()[-3000:]
        print(json.dumps({name: fault}), flush=True)


if __name__ == "__main__":
    run({name: case for module in sys.argv[1:] for name, case in cases_of(module).items()})
    os._exit(0)  # the server and its queue are left waiting
