"""Fetching one file: resumed if it was begun, verified, and only then given its name.

`hf_hub_download` is not used, because it deletes what it has fetched when it is stopped.
"""

import hashlib
import queue
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from pathlib import Path

import httpx2

from studio.catalog.cards import Bundle, ModelFile, set_aside_path
from studio.catalog.hub import ConnectionLostError, FetchError, open_file
from studio.core.errors import explain_write_errors
from studio.core.files import sync_file

RETRY_WAITS_S: tuple[float, ...] = (1, 2, 4, 8, 15)
LATER_WAITS_S: tuple[float, ...] = (30,) * 9  # a download that was under way outlasts a router's restart
HEADWAY_BYTES = 1_000_000  # a try that brings this much starts the waits afresh
TICK_S = 0.1  # how soon Stop is heard while nothing arrives
QUEUED_BLOCKS = 64

OnBytes = Callable[[int], None]  # told how much of the file is on disk; it raises to stop the download
Block = tuple[int, bytes]  # where in the file the bytes belong, and the bytes


def partial_path(target: Path) -> Path:
    return target.with_name(f"{target.name}.partial")


def bytes_begun(target: Path) -> int:
    partial = partial_path(target)
    return partial.stat().st_size if partial.is_file() else 0


def download(bundle: Bundle, file: ModelFile, target: Path, on_bytes: OnBytes) -> bool:
    """Return whether the file matched its checksum. One that did not is set aside, and `target` stays missing."""
    partial = partial_path(target)
    with explain_write_errors(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
        begun = bytes_begun(target)
        if not (matches := begun == file.size and _matches(partial, file, on_bytes)):
            _complete(bundle, file, target, on_bytes)
            matches = _matches(partial, file, on_bytes)
        if begun and not matches:  # the fault may lie in what an earlier download left
            partial.unlink()
            return download(bundle, file, target, on_bytes)
        sync_file(partial)
        partial.replace(target if matches else set_aside_path(target))
        if matches:
            set_aside_path(target).unlink(missing_ok=True)
    return matches


def _complete(bundle: Bundle, file: ModelFile, target: Path, on_bytes: OnBytes) -> None:
    waits, most = iter(RETRY_WAITS_S), bytes_begun(target)
    while True:
        try:
            return _append(bundle, file, target, on_bytes)
        except ConnectionLostError:
            if (have := bytes_begun(target)) - most >= HEADWAY_BYTES:
                waits = iter(RETRY_WAITS_S + LATER_WAITS_S)
            most = max(most, have)
            if (wait_s := next(waits, None)) is None:
                raise
        deadline = time.monotonic() + wait_s
        while time.monotonic() < deadline:
            on_bytes(have)
            time.sleep(TICK_S)


def _append(bundle: Bundle, file: ModelFile, target: Path, on_bytes: OnBytes) -> None:
    on_bytes(have := bytes_begun(target))
    with closing(_in_background(_blocks(bundle, file, have))) as blocks:
        partial_path(target).touch()
        try:
            with partial_path(target).open("rb+") as partial:
                for block in blocks:
                    if block:
                        offset, content = block
                        if offset != have:  # the server ignored the range, and begins again
                            partial.truncate(offset)
                        partial.seek(offset)
                        have = offset + partial.write(content)
                    on_bytes(min(have, file.size))
        except FetchError:
            if not have:
                partial_path(target).unlink()
            raise


def _blocks(bundle: Bundle, file: ModelFile, start: int) -> Generator[Block]:
    """Yield the rest of the file as the server has it, which may be of another size than the card says."""
    try:
        with open_file(bundle, file, start) as response:
            offset = start if response.status_code == httpx2.codes.PARTIAL_CONTENT else 0
            not_the_file = FetchError(f"{response.url.host} sent something other than the file")
            stated = response.headers.get("Content-Length")
            is_a_page = "html" in response.headers.get("Content-Type", "")  # such as a Wi-Fi network's sign-in page
            if (is_a_page and stated != str(file.size - offset)) or (stated and offset + int(stated) < start):
                raise not_the_file
            for content in response.iter_bytes():
                yield offset, content
                if (offset := offset + len(content)) > 2 * file.size + HEADWAY_BYTES:  # it could fill the disk
                    raise not_the_file
            if offset < file.size and not stated and "Transfer-Encoding" not in response.headers:
                raise ConnectionLostError(f"the connection to {response.url.host} was interrupted")
    except FetchError as error:
        if not (start and error.status == httpx2.codes.RANGE_NOT_SATISFIABLE):  # which means nothing is left
            raise


def _in_background(blocks: Generator[Block]) -> Generator[Block | None]:
    """Read `blocks` on another thread, and yield None at each tick for which none is ready.

    A silent server and the hub client's waits cannot be interrupted, so a download that is stopped leaves that thread
    to end by itself.
    """
    ready: queue.Queue[Block | Exception] = queue.Queue(QUEUED_BLOCKS)
    abandoned = threading.Event()

    def hand_over(item: Block | Exception) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put(item, timeout=TICK_S)
                return True
        return False

    def read() -> None:
        try:
            with closing(blocks):
                while hand_over(next(blocks)):
                    pass
        except Exception as ending:  # noqa: BLE001 (StopIteration too)
            hand_over(ending)

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            try:
                item = ready.get(timeout=TICK_S)
            except queue.Empty:
                item = None
            if isinstance(item, StopIteration):
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        abandoned.set()


def _matches(partial: Path, file: ModelFile, on_bytes: OnBytes) -> bool:
    digest = hashlib.sha256()
    with partial.open("rb") as content:
        while block := content.read(1 << 24):
            digest.update(block)
            on_bytes(file.size)
    return digest.hexdigest() == file.sha256 if file.sha256 else partial.stat().st_size == file.size
