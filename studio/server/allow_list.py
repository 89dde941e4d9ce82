"""The host names and origins, besides this computer's own, that the user lets use the API."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from studio.core.errors import InputError
from studio.core.formatting import shorten

HOSTS_VARIABLE = "TONEWRIGHT_ALLOW_HOSTS"
ORIGINS_VARIABLE = "TONEWRIGHT_ALLOW_ORIGINS"
AUTHORITY = r"(?P<host>[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:]+\])(?::(?P<port>[0-9]{1,5}))?"
HOST = re.compile(AUTHORITY)
ORIGIN = re.compile(rf"(?P<scheme>[a-z][a-z0-9+.-]*)://{AUTHORITY}/?")
DEFAULT_PORTS = {"http": "80", "https": "443"}  # a browser leaves these out of an origin


@dataclass(frozen=True)
class AllowList:
    """The names by which a client may call the API, and the web pages and extensions that may call it.

    There are no wildcards, since one would let every site in.
    """

    hosts: frozenset[str] = frozenset()
    origins: frozenset[str] = frozenset()

    @classmethod
    def from_flags(cls, hosts: Iterable[str], origins: Iterable[str]) -> "AllowList":
        """Check the entries that the flags give, and join them with those of the environment."""
        return cls(
            frozenset(map(_require_host, [*hosts, *_read_list(HOSTS_VARIABLE)])),
            frozenset(map(_require_origin, [*origins, *_read_list(ORIGINS_VARIABLE)])),
        )


def parse_host(text: str) -> str | None:
    """Return the name in a Host header, without its port, or None if there is no valid one."""
    match = HOST.fullmatch(text.lower())
    return match["host"] if match else None


def parse_origin(text: str) -> str | None:
    """Return an origin as a browser sends it, or None if the text is not one."""
    if not (match := ORIGIN.fullmatch(text.lower())):
        return None
    port = "" if match["port"] in (None, DEFAULT_PORTS.get(match["scheme"])) else f":{match['port']}"
    return f"{match['scheme']}://{match['host']}{port}"


def _require_host(text: str) -> str:
    if not (host := parse_host(text)):
        raise InputError(f"Cannot allow the host {shorten(text, 60)!r}; give one name, such as host.docker.internal.")
    return host


def _require_origin(text: str) -> str:
    if not (origin := parse_origin(text)):
        raise InputError(
            f"Cannot allow the origin {shorten(text, 60)!r}; give one site or extension with no path, "
            "such as http://localhost:3000 or chrome-extension://ID."
        )
    return origin


def _read_list(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()
