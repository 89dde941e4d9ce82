"""Downloads behind proxies, and on networks with a certificate of their own."""

import os
import select
import socket
import socketserver
import ssl
import subprocess
import threading

import huggingface_hub
import pytest

from studio.catalog import downloads
from studio.catalog.store import ModelStore
from studio.core.environment import normalize_network_settings
from studio.core.errors import StudioError
from tests.catalog.small_model import CARD, FILES, ignore_progress, on_disk
from tests.support.helpers import is_one_sentence
from tests.support.hub import serving

EXEMPT = "localhost,[::1],[::1]:8080,::1/128,fe80::/10,*.local,<local>,192.168.0.0/16"


class Socks5(socketserver.BaseRequestHandler):
    """Whichever host is asked for, it connects to the stand-in hub."""

    def handle(self):
        client = self.request
        client.recv(257)
        client.sendall(b"\5\0")
        self.server.hosts.append(client.recv(262)[5:-2].decode())
        client.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(self.server.hub.server_address) as hub:
            peers = {client: hub, hub: client}
            while data := (sender := select.select(list(peers), [], [])[0][0]).recv(65536):
                peers[sender].sendall(data)


@pytest.fixture
def download(monkeypatch, tmp_path):
    """`download(**settings)` fetches a small model as a new process with these variables would."""
    monkeypatch.setattr(downloads, "RETRY_WAITS_S", ())
    for name in [name for name in os.environ if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT")]:
        monkeypatch.delenv(name)

    def run(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        normalize_network_settings()
        huggingface_hub.close_session()
        (store := ModelStore(tmp_path / "models")).download(CARD, ignore_progress)
        return on_disk(store)

    yield run
    huggingface_hub.close_session()


@pytest.mark.parametrize("variable", ["all_proxy", "ALL_PROXY", "http_proxy"])
def test_a_download_goes_through_a_socks_proxy_as_gnome_names_it(download, variable):
    with serving(FILES) as hub, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks5) as proxy:
        proxy.hub, proxy.hosts, proxy.daemon_threads = hub, [], True
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        settings = {variable: f"socks://127.0.0.1:{proxy.server_address[1]}/", "NO_PROXY": "[::1]"}
        try:
            assert download(HF_ENDPOINT=f"http://localhost:{hub.server_port}", **settings) == FILES
        finally:
            proxy.shutdown()
    assert proxy.hosts == ["localhost"] * 2


def test_a_host_that_is_exempt_is_reached_directly_whatever_else_is_listed(download):
    with serving(FILES) as hub, serving({}) as proxy:
        assert download(HF_ENDPOINT=hub.url, http_proxy=proxy.url, NO_PROXY=f"{EXEMPT},127.0.0.1") == FILES
    assert proxy.requests == []


@pytest.mark.parametrize(("scheme", "cause"), [("socks4", "not an HTTP or SOCKS 5"), ("socks", "through the proxy")])
def test_a_proxy_that_will_not_do_is_named_without_its_password(download, scheme, cause):
    with serving(FILES) as hub, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(StudioError, match=cause) as failure:
            download(HF_ENDPOINT=hub.url, all_proxy=f"{scheme}://me:secret@127.0.0.1:{closed.getsockname()[1]}")
    assert (is_one_sentence(failure.value), "secret" in str(failure.value)) == (True, False)


def test_a_certificate_is_refused_by_name_until_the_system_trusts_it(download, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=office -addext"
    arguments = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *arguments], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    with serving(FILES, tls) as hub:
        with pytest.raises(
            StudioError, match=r"does not trust the certificate of 127\.0\.0\.1 \(self.signed"
        ) as failure:
            download(HF_ENDPOINT=hub.url)
        assert is_one_sentence(failure.value)
        system = ssl.get_default_verify_paths()._replace(openssl_cafile=str(certificate))
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
        assert download(SSL_CERT_FILE=str(tmp_path / "gone.pem"), SSL_CERT_DIR=str(tmp_path / "gone")) == FILES
