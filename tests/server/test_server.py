"""Tests of the server's access checks, and that it serves no file outside the library."""

import re
from itertools import product
from urllib.parse import quote

import numpy as np
import pytest
from fastapi.openapi.utils import get_openapi
from fastapi.testclient import TestClient
from starlette.routing import Mount
from starlette.websockets import WebSocketDisconnect

from studio.catalog.cards import all_cards
from studio.core.events import Audio
from studio.server.app import create_app
from tests.support.helpers import ROOT, add_take
from tests.support.hub import serving


@pytest.fixture(scope="module")
def local(services):
    return TestClient(create_app(services), base_url="http://127.0.0.1:7860")


def test_health_lists_every_model(local):
    models = dict.fromkeys(all_cards(), "missing") | {"ace-step": "downloaded"}
    assert local.get("/health").json() == {"status": "ok", "models": models, "jobs": 0, "streams": 0}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:7860", "Origin": "http://localhost:7860"}, 200),
        ({"Host": "[::1]:7860"}, 200),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "127.0.0.1.elsewhere.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Dest": "iframe"}, 403),
    ],
)
@pytest.mark.parametrize("path", ["/health", "/config", "/v1/models"])
def test_foreign_hosts_and_origins_are_refused(local, path, headers, status):
    assert local.get(path, headers=headers).status_code == status
    assert socket_opens(local, headers) == (status == 200)


def socket_opens(client, headers):
    try:
        with client.websocket_connect(f"ws://{client.base_url.netloc.decode()}/v1/audio/stream", headers=dict(headers)):
            return True
    except WebSocketDisconnect:
        return False


def test_another_address_needs_the_token(services):
    client = TestClient(create_app(services, "secret"), base_url="http://studio.example")
    assert client.get("/health").status_code == 401
    assert client.post("/v1/audio/speech", json={"input": "Hi"}).json()["error"]["code"] == "invalid_api_key"
    assert not socket_opens(client, {"Authorization": "Bearer wrong"})
    assert socket_opens(client, {"Authorization": "bearer secret"})
    assert client.get("/?token=wröng").status_code == 401
    assert client.get("/health", headers={"Authorization": "Bearer secret"}).status_code == 200
    assert client.get("/?token=secret").url == "http://studio.example/"
    assert client.get("/health").status_code == 200


def test_a_take_is_served_under_a_safe_name(local, services):
    take = add_take(services.takes, Audio(np.zeros((1, 999), np.float32), 22_050), "1", title='夜"\r\nX: y')
    assert local.get("/page/takes/1/audio").content == take.path.read_bytes()
    disposition = local.get("/page/takes/1/export/mp3").headers["content-disposition"]
    assert disposition == "attachment; filename*=UTF-8''%E5%A4%9CX%20y%20%283%29.mp3"
    assert local.get("/page/takes/2/audio").status_code == 404


@pytest.mark.parametrize("route", ["file=", "file/", "proxy="])
def test_the_studio_fetches_no_address_that_a_request_names(local, route):
    with serving({"a.wav": b"sound"}) as elsewhere:
        answer = local.get(f"/gradio_api/{route}{elsewhere.url}/a.wav")
    assert (answer.status_code, answer.text, elsewhere.requests) == (403, "The studio serves only its own library.", [])


def test_no_route_serves_another_file(local, services, tmp_path):
    """Request every route, ours and Gradio's, with each parameter set to a path outside the library."""
    secrets = [tmp_path / "secret.wav", services.paths.home / "secret.wav"]
    for secret in secrets:
        secret.write_text("Not for the page's eyes")
    apps = [local.app, *(route.app for route in local.app.routes if isinstance(route, Mount))]
    routes = {path for app in apps for path in get_openapi(title="-", version="-", routes=app.routes)["paths"]}
    routes |= {"/gradio_api/file={path}", "/gradio_api/file/{path}", "/static/{path}", "/assets/{path}", "/{path}"}
    routes = {route for route in routes if "{" in route and "heartbeat" not in route}
    assert len(routes) > 15
    client = TestClient(local.app, base_url=local.base_url, raise_server_exceptions=False, follow_redirects=False)
    for file in (*secrets, ROOT / "pyproject.toml"):
        climbing = "../" * 12 + str(file).lstrip("/")
        for route, name in product(routes, [str(file), quote(str(file), safe=""), quote(climbing, safe="")]):
            answer = client.get(re.sub("{.*?}", name, route))
            assert file.read_bytes()[:20] not in answer.content, route
        assert local.get(f"/gradio_api/file={file}").status_code == 403
    assert local.get("/page/takes/..%2Findex.sqlite/audio").status_code == 404
