"""Running a converter in a child process.

A small PDF, DOCX or SVG file can unpack to any size or crash the library that opens it, and PDFium cannot be used by
two threads. In a process of its own, it can be stopped without harm to the studio.
"""

import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from studio.core.errors import InputError
from studio.core.formatting import format_size
from studio.core.log import logger
from studio.core.processes import start_module

MAX_DOCUMENT_BYTES = 200_000_000
MAX_MEMORY_BYTES = 1_500_000_000
MAX_PROCESSOR_S = 120
POLL_S = 0.05


def run_converter(converter: str, content: bytes, name: str) -> bytes:
    """Return what a module of `converters` makes of the content of a file, which messages call `name`."""
    with start_module(f"studio.documents.converters.{converter}") as process, ThreadPoolExecutor(1) as pool:
        exchange = pool.submit(process.communicate, content)
        try:
            while not wait([exchange], POLL_S).done:
                _check_limits(process, name)
        finally:
            process.kill()
    output, errors = exchange.result()
    if process.returncode:
        logger.warning("The converter {} failed: {}", converter, errors.decode(errors="replace")[-2000:])
        raise InputError(f"{name} is damaged or is not what its name says; get it again, or save it as text.")
    return output


def _check_limits(process: "subprocess.Popen[bytes]", name: str) -> None:
    with suppress(psutil.Error):  # it may just have ended
        usage = psutil.Process(process.pid)
        if usage.memory_info().rss > MAX_MEMORY_BYTES:
            limit = format_size(MAX_MEMORY_BYTES)
            raise InputError(f"Opening {name} takes over the limit of {limit} of memory; narrate it in parts.")
        if sum(usage.cpu_times()[:2]) > MAX_PROCESSOR_S:
            raise InputError(f"Opening {name} takes over the limit of {MAX_PROCESSOR_S} s; narrate it in parts.")
