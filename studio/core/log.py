"""The studio's log file."""

import logging
from contextlib import suppress
from functools import lru_cache
from logging.handlers import RotatingFileHandler
from pathlib import Path

from loguru import logger

# A program that imports the studio gets no log messages until it enables them, as loguru advises for libraries.
logger.disable("studio")


class _QuietFileHandler(RotatingFileHandler):
    """A rotating log file that ignores its own write errors."""

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """Do nothing, so that a full disk does not bury the user's error message under tracebacks."""

    def close(self) -> None:
        with suppress(OSError):
            super().close()


@lru_cache(maxsize=1)
def log_to(path: Path) -> None:
    """Send this process's log to `path`, and nothing to the terminal."""
    logger.remove()
    logger.enable("studio")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    file = _QuietFileHandler(path, maxBytes=5_000_000, backupCount=2, encoding="utf-8", delay=True)
    logger.add(file, format="{time:YYYY-MM-DD HH:mm:ss} {level} [{process}] {message}", backtrace=False, diagnose=False)


__all__ = ["log_to", "logger"]
