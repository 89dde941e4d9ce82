"""What `tonewright` does with no command: it starts the server and opens the web UI in a browser."""

import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer

from studio.app.services import Services
from studio.cli.common import Device, Engine, Precision, open_services
from studio.cli.terminal import print_status
from studio.core.errors import InputError
from studio.core.log import log_to
from studio.core.paths import default_home
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.server.allow_list import AllowList
from studio.server.lifecycle import SingleInstanceLock
from studio.server.serving import serve
from studio.streaming.events import Failed, Ready, StreamEvent
from studio.streaming.service import StreamService

LOOPBACK = "127.0.0.1"


def open_studio(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Listen here. Any but loopback needs a token.")
    ] = LOOPBACK,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Listen on this port. [default: the first free one from 7860]")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Let clients call the API by this name too.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ORIGIN", help="Let this site or browser extension call the API.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
    warm: Annotated[bool, typer.Option("--warm", help="Load the default speech model now.")] = False,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Make music and speech on this computer. With no command, open the studio in a browser."""
    if context.invoked_subcommand:
        if {engine, device, precision} != {"auto"}:
            raise InputError("--engine, --device and --precision go after the command that takes them.")
        return
    allowed = AllowList.from_flags(allow_host or (), allow_origin or ())

    def open_browser(address: str, message: str) -> None:
        print_status(message)
        if not no_browser:
            webbrowser.open(address)

    def on_ready(address: str) -> None:
        open_browser(address, f"Tonewright is open at {address} (Quit in the page, or Ctrl-C, closes it).")

    @contextmanager
    def open_data_folder() -> Iterator[Services]:
        with open_services(engine, device, precision) as services:
            log_to(services.paths.log)
            if warm:
                _warm_up_speech(services.streams)
            yield services

    # With flags, start a new server, since one that is already running may be set up differently.
    has_no_flags = (host, port, warm) == (LOOPBACK, None, False) and {engine, device, precision} == {"auto"}
    with closing(SingleInstanceLock(default_home())) as instance_lock:
        if has_no_flags and not (allow_host or allow_origin) and (address := instance_lock.find_running_instance()):
            open_browser(address, f"Tonewright is already open at {address}")
        else:
            serve(open_data_folder, host, port, instance_lock, on_ready, allowed)


def _warm_up_speech(streams: StreamService) -> None:
    """Load the default speech model in the background."""

    def on_event(event: StreamEvent) -> None:
        if isinstance(event, Failed):
            print_status(str(event.error))
        if isinstance(event, Ready | Failed):
            stream.close()

    stream = streams.open(Recipe(SPEAK.name), on_event, wait_if_busy=True)
    stream.warm_up()
