"""The download of one file, which is resumed if it was begun and gets its name only once it is verified.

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
LATER_RETRY_WAITS_S: tuple[float, ...] = (30,) * 9  # a download that was under way outlasts a router's restart
MIN_PROGRESS_BYTES = 1_000_000  # a try that downloads this much resets the retries
POLL_S = 0.1  # how soon Stop takes effect while nothing arrives
MAX_QUEUED_BLOCKS = 64

OnBytes = Callable[[int], None]  # told how much of the file is on disk; it raises to stop the download
Block = tuple[int, bytes]  # where in the file the bytes belong, and the bytes


def partial_path(target: Path) -> Path:
    return target.with_name(f"{target.name}.partial")


def partial_size(target: Path) -> int:
    partial = partial_path(target)
    return partial.stat().st_size if partial.is_file() else 0


def download(bundle: Bundle, file: ModelFile, target: Path, on_bytes: OnBytes) -> bool:
    """Download a file, and return whether it matched its checksum. If not, it is set aside."""
    partial = partial_path(target)
    with explain_write_errors(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
        earlier_bytes = partial_size(target)
        matches = earlier_bytes == file.size and _verify(partial, file, on_bytes)
        if not matches:
            _fetch_with_retries(bundle, file, target, on_bytes)
            matches = _verify(partial, file, on_bytes)
        if earlier_bytes and not matches:  # the fault may lie in what an earlier download left
            partial.unlink()
            return download(bundle, file, target, on_bytes)
        sync_file(partial)
        partial.replace(target if matches else set_aside_path(target))
        if matches:
            set_aside_path(target).unlink(missing_ok=True)
    return matches


def _fetch_with_retries(bundle: Bundle, file: ModelFile, target: Path, on_bytes: OnBytes) -> None:
    waits = iter(RETRY_WAITS_S)
    most_bytes = partial_size(target)
    while True:
        try:
            return _fetch_rest(bundle, file, target, on_bytes)
        except ConnectionLostError:
            if (have := partial_size(target)) - most_bytes >= MIN_PROGRESS_BYTES:
                waits = iter(RETRY_WAITS_S + LATER_RETRY_WAITS_S)
            most_bytes = max(most_bytes, have)
            if (wait_s := next(waits, None)) is None:
                raise
        deadline = time.monotonic() + wait_s
        while time.monotonic() < deadline:
            on_bytes(have)
            time.sleep(POLL_S)


def _fetch_rest(bundle: Bundle, file: ModelFile, target: Path, on_bytes: OnBytes) -> None:
    have = partial_size(target)
    on_bytes(have)
    with closing(_read_in_background(_read_blocks(bundle, file, have))) as blocks:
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


def _read_blocks(bundle: Bundle, file: ModelFile, start: int) -> Generator[Block]:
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
                offset += len(content)
                if offset > 2 * file.size + MIN_PROGRESS_BYTES:  # it could fill the disk
                    raise not_the_file
            if offset < file.size and not stated and "Transfer-Encoding" not in response.headers:
                raise ConnectionLostError(f"the connection to {response.url.host} was interrupted")
    except FetchError as error:
        if not (start and error.status == httpx2.codes.RANGE_NOT_SATISFIABLE):  # which means nothing is left
            raise


def _read_in_background(blocks: Generator[Block]) -> Generator[Block | None]:
    """Read `blocks` on another thread, and yield None at each poll for which none is ready.

    A silent server and the hub client's waits cannot be interrupted, so a download that is stopped leaves that thread
    to end by itself.
    """
    ready: queue.Queue[Block | Exception] = queue.Queue(MAX_QUEUED_BLOCKS)
    abandoned = threading.Event()

    def put(item: Block | Exception) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put(item, timeout=POLL_S)
                return True
        return False

    def read() -> None:
        try:
            with closing(blocks):
                while put(next(blocks)):
                    pass
        except Exception as error:  # noqa: BLE001 (StopIteration too)
            put(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            try:
                item = ready.get(timeout=POLL_S)
            except queue.Empty:
                item = None
            if isinstance(item, StopIteration):
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        abandoned.set()


def _verify(partial: Path, file: ModelFile, on_bytes: OnBytes) -> bool:
    digest = hashlib.new(file.algorithm, usedforsecurity=False)
    with partial.open("rb") as content:
        while block := content.read(1 << 24):
            digest.update(block)
            on_bytes(file.size)
    return digest.hexdigest() == file.checksum if file.checksum else partial.stat().st_size == file.size
