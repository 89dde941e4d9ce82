"""ASGI middleware that decides who may use the server, which of Gradio's routes are open, and request sizes."""

import re
import secrets
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from studio.server.protocol import error_response

TOKEN_COOKIE = "tonewright_token"
FRAME_DESTINATIONS = ("iframe", "frame", "embed", "object")  # values of the Sec-Fetch-Dest header
CLOSE_POLICY_VIOLATION = 1008

MAX_UPLOAD_BYTES = 2**31
FORM_OVERHEAD_BYTES = 1_000_000  # the multipart form around an uploaded file
MAX_PAGE_REQUEST_BYTES = 32_000_000  # enough for the longest book, pasted in any script
GRADIO_PREFIX = "/gradio_api/"
# The web UI needs only these. Gradio's other routes can fetch any web address, or serve any upload.
ALLOWED_GRADIO_ROUTES = re.compile(
    "info|app_id|startup-events|heartbeat/[^/]+|queue/(?:join|data)|run/[^/]+|cancel|reset|component_server"
    "|upload|upload_progress"
)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class AccessGuard:
    """Middleware that admits only this computer's pages and programs or, if there is a token, whoever presents it.

    Without a token the Host header must be loopback, which defeats DNS rebinding. An Origin must always be our own.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = None if scope["type"] == "lifespan" else self._intercept(HTTPConnection(scope))
        if response and scope["type"] == "websocket":
            await WebSocketClose(CLOSE_POLICY_VIOLATION)(scope, receive, send)
        else:
            await (response or self._app)(scope, receive, send)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """Return a refusal or a redirect, or None to let the request through."""
        host = request.headers.get("host", "")
        is_foreign = request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        is_framed = request.headers.get("sec-fetch-dest") in FRAME_DESTINATIONS  # a frame would allow clickjacking
        if is_foreign or is_framed:
            return _refuse(request, 403, "The studio does not answer pages from other sites.")
        if self._token is None:
            if is_loopback(_hostname(host)):
                return None
            return _refuse(request, 403, "Open the studio by its local address.")
        if request.url.path == "/" and self._is_token(request.query_params.get("token")):
            redirect = RedirectResponse("/", 303)  # this takes the token out of the address bar
            redirect.set_cookie(TOKEN_COOKIE, self._token, httponly=True, samesite="lax")
            return redirect
        bearer = re.sub("(?i)^bearer +", "", request.headers.get("authorization", ""))
        if self._is_token(bearer) or self._is_token(request.cookies.get(TOKEN_COOKIE)):
            return None
        return _refuse(request, 401, "Open the link that the studio printed, or send its token as a Bearer token.")

    def _is_token(self, offered: str | None) -> bool:
        return bool(offered and self._token and secrets.compare_digest(offered.encode(), self._token.encode()))


class PageLimits:
    """Middleware that limits the size of the web UI's requests, and blocks the Gradio routes that it does not use.

    The API's routes pass through, because `read_body` limits them and answers in OpenAI's error format.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app_for(scope["path"]) if scope["type"] == "http" else self._app
        await app(scope, receive, send)

    def _app_for(self, path: str) -> ASGIApp:
        if path.startswith("/v1/"):
            return self._app
        if path.startswith(GRADIO_PREFIX):
            route = path.removeprefix(GRADIO_PREFIX).removesuffix("/")
            if not ALLOWED_GRADIO_ROUTES.fullmatch(route):
                return PlainTextResponse("The studio serves only its own library.", 403)
        is_upload = path == f"{GRADIO_PREFIX}upload"
        max_bytes = MAX_UPLOAD_BYTES + FORM_OVERHEAD_BYTES if is_upload else MAX_PAGE_REQUEST_BYTES
        return RequestBodyLimitMiddleware(self._app, max_bytes)


def _refuse(request: HTTPConnection, status: int, message: str) -> Response:
    if request.scope["path"].startswith("/v1/"):
        return error_response(status, "invalid_api_key" if status == 401 else "forbidden", message)
    return PlainTextResponse(message, status)


def _hostname(host_header: str) -> str | None:
    try:
        return urlsplit(f"//{host_header}").hostname
    except ValueError:
        return None
