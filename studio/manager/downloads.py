"""Fetching one file: resumed if it was begun, verified, and only then given its name."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

import httpx

from studio.core.errors import StudioError, writing_to
from studio.core.files import flush
from studio.core.log import logger
from studio.manager.cards import ModelFile

ATTEMPTS = 3  # in a row that each bring less than HEADWAY
HEADWAY_BYTES = 1_000_000
RETRY_WAIT_S = 1.0
TIMEOUT_S = 10.0  # of silence; also the longest that Stop can go unheard
PASSING = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)
REFUSALS = {  # by the hub's own code, or else by status
    "GatedRepo": "its owner gives it only to those who sign in",
    "EgressLimitReached": "its allowance for downloads is used up",
    "RevisionNotFound": "it lacks that revision",
    "401": "there is no such public repository",
    "429": "it asks for a few minutes' rest",
}

OnBytes = Callable[[int], None]  # told how much of the file is on disk; it raises to stop the download


class FetchError(StudioError):
    """Holds only the cause, as a clause for the store's sentence."""


def partial_path(target: Path) -> Path:
    return target.with_name(f"{target.name}.partial")


def bytes_begun(target: Path) -> int:
    partial = partial_path(target)
    return partial.stat().st_size if partial.is_file() else 0


def download(url: str, file: ModelFile, target: Path, on_bytes: OnBytes) -> None:
    partial = partial_path(target)
    with writing_to(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
        resumed = bytes_begun(target) > 0
        _complete(url, file.size, target, on_bytes)
        if not _verified(partial, file, on_bytes):
            partial.unlink()
            if not resumed:
                raise FetchError(f"{file.path} did not match its checksum and was discarded")
            download(url, file, target, on_bytes)  # the fault may lie in what an earlier try left
            return
        flush(partial)
        partial.replace(target)


def _complete(url: str, size: int, target: Path, on_bytes: OnBytes) -> None:
    failures = 0
    while (before := bytes_begun(target)) < size:
        try:
            _append(url, size, target, on_bytes)
            cause = "the connection closed early"
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise FetchError("HF_ENDPOINT is not a web address") from None
        except httpx.HTTPError as error:
            logger.warning("Fetching {}: {!r}", target.name, error)
            cause = cause_of(error, httpx.URL(url).host)
            if isinstance(error, httpx.HTTPStatusError) and _is_final(error.response):
                raise FetchError(cause) from error
        if bytes_begun(target) < size:
            failures = 0 if bytes_begun(target) - before >= HEADWAY_BYTES else failures + 1
            if failures == ATTEMPTS:
                raise FetchError(cause)
            time.sleep(RETRY_WAIT_S * failures)


def _append(url: str, size: int, target: Path, on_bytes: OnBytes) -> None:
    on_bytes(have := bytes_begun(target))
    headers = {"Accept-Encoding": "identity", "User-Agent": "tonewright"} | (
        {"Range": f"bytes={have}-"} if have else {}
    )
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_S) as response:
        response.raise_for_status()
        resuming = response.status_code == httpx.codes.PARTIAL_CONTENT  # some servers ignore the range
        is_a_page = "html" in response.headers.get("Content-Type", "")  # the hub may state no length for a text file
        if have and not resuming and (is_a_page or response.headers.get("Content-Length", str(size)) != str(size)):
            raise FetchError(f"{response.url.host} sent something other than the file")  # such as a Wi-Fi sign-in page
        with partial_path(target).open("ab" if resuming else "wb") as partial:
            for block in response.iter_bytes():
                partial.write(block)
                on_bytes(min(partial.tell(), size))
                if partial.tell() > size:  # not our file: let the checksum say so, rather than fill the disk
                    return


def _verified(partial: Path, file: ModelFile, on_bytes: OnBytes) -> bool:
    digest = hashlib.sha256()
    with partial.open("rb") as content:
        while block := content.read(1 << 24):
            digest.update(block)
            on_bytes(file.size)
    return digest.hexdigest() == file.sha256 if file.sha256 else partial.stat().st_size == file.size


def _is_final(response: httpx.Response) -> bool:
    return response.is_client_error and response.status_code not in PASSING


def cause_of(error: httpx.HTTPError, host: str) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        meaning = REFUSALS.get(error.response.headers.get("X-Error-Code", "")) or REFUSALS.get(str(status))
        return f"{host} answered {status}" + (f" ({meaning})" if meaning else "")
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return f"{host} cannot be reached"
    return f"the connection to {host} was interrupted"
