"""These tests narrate and render on a Ray cluster of two nodes, both on this machine's loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from studio.cluster.pool import connect_to_cluster
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from tests.support.helpers import ROOT, is_one_sentence, results, tonewright, wait_until
from tests.support.narration import NUMBERS, SHORT_BOOK, decoded, narrate

NODES = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster(enable_token_auth=False)
for settings in ({"include_dashboard": False}, {}):
    cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", **settings)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "disabled", "RAY_USAGE_STATS_ENABLED": "0"}
BOOK = f"{SHORT_BOOK} " + " ".join(f"We saw {number} seals." for number in NUMBERS)


@pytest.fixture(scope="module")
def cluster(real_services, tmp_path_factory):
    """Yield its address, its first process, and an environment for a studio with no models or passages."""
    with tempfile.TemporaryDirectory() as scratch:  # a socket's path must be short
        base = os.environ | ON_LOOPBACK | {"PYTHONPATH": str(ROOT), "RAY_TMPDIR": scratch}
        on_nodes = base | {
            "TONEWRIGHT_HOME": str(real_services.paths.home),
            "TONEWRIGHT_MODELS": str(real_services.paths.models),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", NODES], env=on_nodes, **pipes) as nodes:
            address, head = nodes.stdout.readline().strip(), psutil.Process(nodes.pid)
            assert address.startswith("127.0.0.1:")
            yield address, head, base | {"TONEWRIGHT_HOME": str(tmp_path_factory.mktemp("driver"))}
            started = head.children(recursive=True)
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def actors(head):
    """Return the actors that have a model's worker, by their node's process id."""
    found = {}
    for process in head.children(recursive=True):
        with suppress(psutil.Error):
            if "studio.workers.main" in process.cmdline():
                found[process.parent().ppid()] = process.parent()
    return found


def test_a_narration_equals_the_local_one_although_an_actor_is_killed(real_services, cluster, tmp_path):
    address, head, environment = cluster
    _, local = narrate(real_services, BOOK)
    (book := tmp_path / "book.txt").write_text(BOOK)
    command = [sys.executable, "-m", "studio", "narrate", book, "--no-proof", "--json", "--ray", address]
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as studio:
        passages = Path(environment["TONEWRIGHT_HOME"], "library", "passages")
        wait_until(lambda: studio.poll() is not None or (any(passages.glob("*/*.flac")) and len(actors(head)) == 2))
        _, victim = actors(head).popitem()
        victim.kill()
        assert len(list(passages.glob("*/*.flac"))) < 3 * len(NUMBERS)
        (result,) = map(json.loads, studio.communicate()[0].splitlines())
    assert (studio.returncode, result["rendered"]) == (0, 3 * len(NUMBERS))
    assert np.array_equal(decoded(result["path"]).samples, local.samples)
    assert not Path(environment["TONEWRIGHT_HOME"], "models", "rhasspy").exists()
    listening = [
        one for process in head.children(recursive=True) for one in _sockets(process) if one.status == "LISTEN"
    ]
    assert {one.laddr.ip.removeprefix("::ffff:") for one in listening} == {"127.0.0.1"}


def _sockets(process):
    with suppress(psutil.Error):
        return process.net_connections()
    return []


def test_recipes_come_back_in_order_and_equal_the_local_ones(real_services, cluster, tmp_path):
    address, _, environment = cluster
    recipes = [{"text": text, "seed": 4} for text in (SHORT_BOOK[:100], "Short.", "...and one more.")]
    files = [tmp_path / f"{number}.json" for number in range(3)]
    for file, options in zip(files, recipes, strict=True):
        file.write_text(json.dumps({"task": "speak", "model": "piper", "options": options}))
    takes = results(tonewright("render", *files, "-o", tmp_path / "out", "--json", "--ray", address, env=environment))
    assert [Path(take["path"]).name for take in takes] == ["0.wav", "1.wav", "2.wav"]
    for take, options in zip(takes, recipes, strict=True):
        resolved = real_services.resolver.resolve(Recipe("speak", "piper", options))
        local = real_services.renderer.submit(resolved).result()
        assert np.array_equal(decoded(take["path"]).samples, decoded(local.path).samples)


def test_no_cluster_and_no_ray_each_get_one_sentence(monkeypatch):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        for given, cause in [(address, "No Ray cluster answers"), ("local", "HOST:PORT")]:
            with pytest.raises(InputError, match=cause) as error, connect_to_cluster(given, download=False):
                pass
            assert is_one_sentence(error.value)
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match="optional"), connect_to_cluster(address, download=False):
        pass
