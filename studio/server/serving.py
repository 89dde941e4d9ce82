"""Listening on a port until the user closes the studio."""

import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import quote

from studio.app.services import Services
from studio.core.environment import ignoring_proxies
from studio.core.errors import InputError
from studio.hardware.machine import this_machine
from studio.library.folder_move import FolderMove
from studio.server.lifecycle import Shutdown, SingleInstanceLock

if TYPE_CHECKING:
    from fastapi import FastAPI

USUAL_PORTS = [*range(7860, 7880), 0]  # Windows may reserve the whole range; 0 is any free one
MAX_FRAME = 8_000_000  # a minute of the user's audio
Opener = Callable[[], AbstractContextManager[Services]]


def serve(
    opened: Opener, host: str, port: int | None, presence: SingleInstanceLock, on_ready: Callable[[str], None]
) -> None:
    with _listen(host, port) as listener:
        threading.Thread(target=this_machine, daemon=True).start()  # the probe runs while Gradio is imported
        # Gradio makes an HTTP client on import, which the studio never uses and many proxy settings would break.
        with ignoring_proxies():
            import_module("gradio")
        from studio.server.middleware import is_loopback

        token = None if is_loopback(host) else os.environ.get("TONEWRIGHT_TOKEN") or secrets.token_urlsafe(24)
        name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        address = f"http://{name}:{listener.getsockname()[1]}/" + (f"?token={quote(token)}" if token else "")
        if not token:
            presence.announce(address)
        # The socket already listens, so a browser that is early waits rather than fails.
        greet = threading.Thread(target=on_ready, args=[address], daemon=True).start
        ending = Shutdown(reopens=True, move=FolderMove.unfinished())
        while ending.reopens:
            move, ending = ending.move, Shutdown()
            with _app(opened, move, token, ending) as app:
                _run(app, listener, ending, greet)
            greet = _nothing


@contextmanager
def _app(opened: Opener, move: FolderMove | None, token: str | None, ending: Shutdown) -> "Iterator[FastAPI]":
    # These are not imported at the top, because Gradio takes seconds and other commands do not need it.
    if move:
        from studio.server.moving import create_moving_app

        yield create_moving_app(move, token, ending)
    else:
        with opened() as services:
            from studio.server.app import create_app

            yield create_app(services, token, ending)


def _run(app: "FastAPI", listener: socket.socket, ending: Shutdown, on_built: Callable[[], None]) -> None:
    import uvicorn

    config = uvicorn.Config(
        app,
        loop="asyncio:SelectorEventLoop",  # the usual one on Windows cannot take over a socket from an earlier loop
        log_level="critical",
        timeout_graceful_shutdown=1,
        ws_max_size=MAX_FRAME,
        ws_per_message_deflate=False,
        ws_ping_timeout=None,  # a client that plays as it reads answers a ping minutes late
    )
    server = uvicorn.Server(config)
    ending.stop = lambda: setattr(server, "should_exit", True)
    on_built()
    server.run([listener.dup()])  # it closes what it is given, and the port must stay ours


def _nothing() -> None:
    """The page that chose the folder reloads itself."""


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in USUAL_PORTS if port is None else [port]:
        try:
            return socket.create_server((host, candidate), family=family)
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0].rstrip(".")
    where = host if port is None else f"{host}, port {port}"
    raise InputError(f"Cannot listen on {where} ({reason}); choose another with --port or --host.")
