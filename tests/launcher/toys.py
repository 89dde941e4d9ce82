"""These helpers build a real archive around tiny packages, and serve an index of those packages on loopback."""

import os
import select
import signal
import socket
import subprocess
import sys
import tarfile
import threading
import zipfile
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from uv import find_uv_bin

from launcher import bootstrap
from launcher.archives import write_archive
from launcher.torch_builds import torch_pins

PINS = torch_pins(bootstrap.LOCK.read_text())
TORCH, TORCHAUDIO = (pin.partition("==")[2] for pin in PINS)
LOCK = "\n".join([*PINS, "words==1.0", "mlx==1.0 ; sys_platform == 'darwin'", ""])
# As on the real indexes, where torchaudio 2.11.1 came out with torch 2.15 and never reached these two CUDA builds.
RELEASES = {"torch": ["2.14.1"], "torchaudio": ["2.11.0"]}
RELEASES_WITHOUT_CUDA = {"torch": ["2.14.1", "2.15.0"], "torchaudio": ["2.11.0", "2.11.1"]}
RTX_4070, RTX_5090, RTX_5090_BEFORE_CUDA_13 = "581.15, 8.9", "581.15, 12.0", "572.16, 12.0"
STUDIO = """
import json, sys
from importlib.metadata import distributions
print(json.dumps({"arguments": sys.argv[1:], **{found.name: found.version for found in distributions()}}), flush=True)
if "wait" in sys.argv:
    sys.stdin.read()
"""


def write_wheel(folder, name, version, files=None):
    folder.mkdir(parents=True, exist_ok=True)
    about = f"{name}-{version}.dist-info"
    files = (files or {f"{name}/__init__.py": ""}) | {
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(wheel := folder / f"{name}-{version}-py3-none-any.whl", "w") as package:
        for path, content in files.items():
            package.writestr(path, content)
        package.writestr(f"{about}/RECORD", "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"]))
    return wheel


def write_torch(folder, build, tagged=True):
    """Write one index's wheels. Those of the usual index have no build in their version, but torch still knows it."""
    cuda = None if build == "cpu" else f"{build[2:4]}.{build[4]}"
    for name, versions in (RELEASES if cuda and tagged else RELEASES_WITHOUT_CUDA).items():
        for version in versions:
            made = f"__version__, cuda, hip = '{version}+{build}', {cuda!r}, None"
            files = {f"{name}/__init__.py": "", f"{name}/version.py": made}
            write_wheel(folder / name, name, f"{version}+{build}" if tagged else version, files)


def builds_in(report):
    """Return the tags of torch and torchaudio, from what the toy studio printed."""
    return [report[name].partition("+")[2] for name in ("torch", "torchaudio")]


def toy_archive(folder, platform="linux-x86_64", version="1.0", lock=LOCK):
    """Build an archive whose uv only forwards to the real one, which would take seconds to pack."""
    wheel = write_wheel(folder, "tonewright", version, {"studio/__init__.py": "", "studio/__main__.py": STUDIO})
    (folder / "lock.txt").write_text(lock)
    uv = {"uv": f'#!/bin/sh\necho "$UV_SYSTEM_CERTS" >>"$HOME/../system-certs"\nexec "{find_uv_bin()}" "$@"\n'.encode()}
    return write_archive(platform, wheel, folder / "lock.txt", uv, folder)


def unpacked(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="tar")
    return folder / "Tonewright" / "tonewright"


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@contextmanager
def closed_port():
    """Reserve a port that is bound, so that nothing else takes it, but is not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def started(*command, **settings):
    """Start a command, and afterwards end it and every process that it started."""
    settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    with subprocess.Popen(command, encoding="utf-8", start_new_session=True, **settings) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.requests.append(f"{self.command} {self.path}")
        self.path = urlsplit(self.path).path  # so that it also serves as a proxy, for any host
        if self.server.stalls_at and self.server.stalls_at in self.path:
            self.server.stalled.set()
            self.server.released.wait()
        if self.server.forbids and self.server.forbids in self.path:
            return self.send_error(403)
        return super().send_head()

    def end_headers(self):
        is_checked_again = self.path.startswith("/whl/") and self.path.endswith("/")
        self.send_header("Cache-Control", "no-cache" if is_checked_again else "max-age=600")
        super().end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def index(folder):
    """The usual packages are at `/simple`, and PyTorch's builds under `/whl`."""
    for version in ("1.0", "2.0"):
        write_wheel(folder / "simple" / "words", "words", version)
    write_torch(folder / "simple", "cu130", tagged=False)  # as on Linux; on Windows it is the CPU build
    for build in ("cpu", "cu126", "cu130"):
        write_torch(folder / "whl" / build, build)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.url, server.requests, server.stalls_at = f"http://127.0.0.1:{server.server_port}", [], None
        server.folder, server.forbids = folder, None
        server.stalled, server.released = threading.Event(), threading.Event()
        server.handle_error = lambda *_: None  # clients are killed on purpose
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()


def plug_in(folder, card):
    """Give the computer of `bare_environment` this card and driver."""
    write_program(folder / "bin" / "nvidia-smi", f"echo {card}")


def bare_environment(folder, index_url):
    """Return a new user's environment, with this Python, no NVIDIA card and no package sources."""
    write_program(folder / "bin" / "nvidia-smi", "exit 1")
    (folder / "bin" / "python3").symlink_to(Path(sys.executable).resolve())
    (home := folder / "дом 1").mkdir()
    return {
        "HOME": str(home),
        "PATH": f"{folder / 'bin'}:/usr/bin:/bin",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": f"{index_url}/simple",
        "UV_HTTP_RETRIES": "0",
        "UV_PYTHON_DOWNLOADS": "never",
    }


class SocksHandler(BaseRequestHandler):
    def handle(self):
        client, read = self.request, self.request.makefile("rb", 0).read
        read(read(2)[1])
        client.sendall(b"\x05\x00")
        kind = read(4)[3]
        self.server.hosts.append(read(read(1)[0]).decode() if kind == 3 else socket.inet_ntoa(read(4)))
        read(2)
        with socket.create_connection(self.server.target) as target:
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            while data := (source := select.select([client, target], [], [])[0][0]).recv(65536):
                (target if source is client else client).sendall(data)


@contextmanager
def socks_proxy(target):
    """A SOCKS 5 proxy that notes which hosts are asked for, and leads them all to the server `target`."""
    with ThreadingTCPServer(("127.0.0.1", 0), SocksHandler) as server:
        server.address, server.target, server.hosts = f"127.0.0.1:{server.server_address[1]}", target.server_address, []
        server.daemon_threads, server.handle_error = True, lambda *_: None  # clients hang up when they like
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
