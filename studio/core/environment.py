"""Environment variables for our dependencies: telemetry opt-outs, and proxy and certificate settings."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

PROXY_VARIABLES = ("all_proxy", "http_proxy", "https_proxy")
TELEMETRY_OPT_OUTS = {
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NNCF_CI": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def disable_telemetry() -> None:
    """Turn off the telemetry of our dependencies, in child processes too. Call it first: some report on import."""
    os.environ.update(TELEMETRY_OPT_OUTS)


def normalize_network_settings() -> None:
    """Rewrite or drop common proxy and certificate settings that the HTTP libraries refuse.

    Call this before any HTTP client is made. Child processes inherit the result.
    """
    for name, value in list(os.environ.items()):
        if name.lower() in PROXY_VARIABLES:
            # GNOME and Clash write socks:// for SOCKS 5.
            os.environ[name] = re.sub("(?i)^socks://", "socks5h://", value)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):  # with a stale path, httpx raises or trusts no certificate at all
        if not any(map(os.path.exists, os.environ.get(name, "").split(os.pathsep))):
            os.environ.pop(name, None)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # otherwise the hub's client prints every retry


@contextmanager
def ignoring_proxies() -> Iterator[None]:
    """HTTP clients that are made inside this block read no proxy settings, so no setting can make them fail."""
    before = os.environ.get("no_proxy")  # the lower-case name takes precedence
    os.environ["no_proxy"] = "*"
    try:
        yield
    finally:
        os.environ.pop("no_proxy")
        if before is not None:
            os.environ["no_proxy"] = before
