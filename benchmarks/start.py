"""Time a launcher's later starts, with no network: from the click to the page's arrival, and to the first speech.

    .venv/bin/python benchmarks/start.py PATH/TO/Tonewright/tonewright

Start it once beforehand and make some speech, so that everything is installed and downloaded.
"""

import os
import re
import socket
import subprocess
import sys
import time

import httpx

RUNS = 5
SOURCES = ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_PYTHON_INSTALL_MIRROR", "HF_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY")


def measure(launcher: str, nowhere: str) -> str:
    command = [launcher, "--no-browser", "--port", "0"]
    clicked = time.monotonic()
    environment = os.environ | dict.fromkeys(SOURCES, nowhere)
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as studio:
        assert studio.stderr
        try:
            address = re.findall(r"http://\S+", studio.stderr.readline())[0]
            httpx.get(address, timeout=120, trust_env=False).raise_for_status()
            page_s = time.monotonic() - clicked
            request = {"input": "Good morning.", "response_format": "wav"}
            httpx.post(f"{address}v1/audio/speech", json=request, timeout=120, trust_env=False).raise_for_status()
            return f"page {page_s:.1f} s, speech {time.monotonic() - clicked:.1f} s"
        finally:
            studio.terminate()


if __name__ == "__main__":
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for _ in range(RUNS):
            print(measure(sys.argv[1], f"http://127.0.0.1:{closed.getsockname()[1]}"), flush=True)
