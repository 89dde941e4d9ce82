"""The server's main loop, which listens on a port and runs the web app until the user closes the studio."""

import gc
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
from studio.server.allow_list import AllowList
from studio.server.lifecycle import Shutdown, SingleInstanceLock

if TYPE_CHECKING:
    import uvicorn
    from fastapi import FastAPI

DEFAULT_PORTS = [*range(7860, 7880), 0]  # Windows may reserve the whole range; 0 is any free one
MAX_FRAME_BYTES = 8_000_000  # a WebSocket message can hold a minute of the user's audio
ServicesFactory = Callable[[], AbstractContextManager[Services]]


def serve(
    open_services: ServicesFactory,
    host: str,
    port: int | None,
    instance_lock: SingleInstanceLock,
    on_ready: Callable[[str], None],
    allowed: AllowList | None = None,
) -> None:
    """Serve the studio until the user quits, restarting on the same socket whenever the data folder changes.

    `on_ready` is called once, with the address to open.
    """
    with _listen(host, port) as listener:
        threading.Thread(target=this_machine, daemon=True).start()  # probe the hardware while Gradio is imported
        # Gradio makes an HTTP client on import, which the studio never uses and many proxy settings would break.
        with ignoring_proxies(), _gc_paused():
            import_module("gradio")
        from studio.server.middleware import is_loopback

        token = None if is_loopback(host) else os.environ.get("TONEWRIGHT_TOKEN") or secrets.token_urlsafe(24)
        address = _browser_address(host, listener.getsockname()[1], token)
        if not token:
            instance_lock.record_address(address)
        is_first_run = True
        shutdown = Shutdown(restart=True, move=FolderMove.unfinished())
        while shutdown.restart:
            move = shutdown.move
            shutdown = Shutdown()
            with _open_app(open_services, move, token, shutdown, allowed) as app:
                server = _create_server(app, shutdown)
                if is_first_run:  # after a restart, the open page reloads itself
                    # The socket already listens, so a browser that is early waits rather than fails.
                    threading.Thread(target=on_ready, args=[address], daemon=True).start()
                server.run([listener.dup()])  # uvicorn closes the socket that it is given, and we keep the port
            is_first_run = False


def _browser_address(host: str, port: int, token: str | None) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    query = f"?token={quote(token)}" if token else ""
    return f"http://{authority}/{query}"


@contextmanager
def _open_app(
    open_services: ServicesFactory,
    move: FolderMove | None,
    token: str | None,
    shutdown: Shutdown,
    allowed: AllowList | None,
) -> "Iterator[FastAPI]":
    # The apps are imported late, because Gradio takes seconds to import and other commands do not need it.
    if move:
        from studio.server.moving import create_moving_app

        yield create_moving_app(move, token, shutdown, allowed)
    else:
        with open_services() as services:
            with _gc_paused():
                from studio.server.app import create_app

                app = create_app(services, token, shutdown, allowed)
            yield app


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause the garbage collector, which would spend a second on scanning Gradio's objects as they are made."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _create_server(app: "FastAPI", shutdown: Shutdown) -> "uvicorn.Server":
    import uvicorn

    config = uvicorn.Config(
        app,
        loop="asyncio:SelectorEventLoop",  # the usual one on Windows cannot take over a socket from an earlier loop
        log_level="critical",
        timeout_graceful_shutdown=1,
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,
        ws_ping_timeout=None,  # a client that plays as it reads answers a ping minutes late
    )
    server = uvicorn.Server(config)
    shutdown.stop = lambda: setattr(server, "should_exit", True)
    return server


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in DEFAULT_PORTS if port is None else [port]:
        try:
            return socket.create_server((host, candidate), family=family)
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0].rstrip(".")
    where = host if port is None else f"{host}, port {port}"
    raise InputError(f"Cannot listen on {where} ({reason}); choose another with --port or --host.")
