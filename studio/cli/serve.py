"""`tonewright` with no command: open the studio."""

import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer

from studio.app.services import Services
from studio.cli.common import Device, Engine, Precision, open_services
from studio.cli.terminal import say
from studio.core.errors import InputError
from studio.core.log import log_to
from studio.core.paths import default_home
from studio.core.recipe import Recipe
from studio.server.lifecycle import SingleInstanceLock
from studio.server.serving import serve
from studio.streaming.events import Failed, Ready, StreamEvent

LOOPBACK = "127.0.0.1"


def open_studio(
    context: typer.Context,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = LOOPBACK,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="[default: the first free one from 7860]")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the page.")] = False,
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

    def show(address: str, event: str) -> None:
        say(event)
        if not no_browser:
            webbrowser.open(address)

    def ready(address: str) -> None:
        show(address, f"Tonewright is open at {address} (Quit in the page, or Ctrl-C, closes it).")

    @contextmanager
    def opened() -> Iterator[Services]:
        with open_services(engine, device, precision) as services:
            log_to(services.paths.log)
            if warm:
                _warm(services)
            yield services

    # Flags ask for a studio that is set up their way, which the running one may not be.
    is_plain = (host, port, warm) == (LOOPBACK, None, False) and {engine, device, precision} == {"auto"}
    with closing(SingleInstanceLock(default_home())) as instance_lock:
        if is_plain and (address := instance_lock.find_running_instance()):
            show(address, f"Tonewright is already open at {address}")
        else:
            serve(opened, host, port, instance_lock, ready)


def _warm(services: Services) -> None:
    def on_event(event: StreamEvent) -> None:
        if isinstance(event, Failed):
            say(str(event.error))
        if isinstance(event, Ready | Failed):
            stream.close()

    stream = services.streams.open(Recipe("speak"), on_event, wait_if_busy=True)
    stream.warm_up()
