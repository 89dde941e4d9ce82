"""Who may talk to the studio: this computer's own pages and programs, or whoever holds the token."""

import re
import secrets
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from studio.server.protocol import refusal

COOKIE = "tonewright_token"
FRAMES = ("iframe", "frame", "embed", "object")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class AccessGuard:
    """With no token, the Host must be loopback, which defeats DNS rebinding. An Origin must always be our own."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else self._intercept(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await (answer or self._app)(scope, receive, send)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        is_framed = request.headers.get("sec-fetch-dest") in FRAMES  # where another site could steer its clicks
        if is_framed or (origin is not None and origin not in (f"http://{host}", f"https://{host}")):
            return _refusal(request, 403, "The studio does not answer pages from other sites.")
        if self._token is None:
            return None if is_loopback(_name(host)) else _refusal(request, 403, "Open the studio by its local address.")
        bearer = re.sub("(?i)^bearer +", "", request.headers.get("authorization", ""))
        if request.url.path == "/" and self._matches(request.query_params.get("token")):
            welcome = RedirectResponse("/", 303)  # and the token leaves the address bar
            welcome.set_cookie(COOKIE, self._token, httponly=True, samesite="lax")
            return welcome
        if self._matches(bearer) or self._matches(request.cookies.get(COOKIE)):
            return None
        return _refusal(request, 401, "Open the link that the studio printed, or send its token as a Bearer token.")

    def _matches(self, offered: str | None) -> bool:
        return bool(offered and self._token and secrets.compare_digest(offered.encode(), self._token.encode()))


def _refusal(request: HTTPConnection, status: int, message: str) -> Response:
    if request.scope["path"].startswith("/v1/"):
        return refusal(status, "invalid_api_key" if status == 401 else "forbidden", message)
    return PlainTextResponse(message, status)


def _name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


MAX_UPLOAD, AROUND_AN_UPLOAD = 2**31, 1_000_000  # the page's limit for a file, and room for its form
MAX_EVENT = 32_000_000  # the longest book, pasted, in any script
# All that the page uses. Among the others are routes that fetch any web address, or serve any upload.
OPEN = re.compile(
    "info|app_id|startup-events|heartbeat/[^/]+|queue/(?:join|data)|run/[^/]+|cancel|reset|component_server"
    "|upload|upload_progress"
)
GRADIO = "/gradio_api/"


class PageLimits:
    """The API's routes are left to `body_of`, which refuses in OpenAI's shape."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._for(scope["path"]) if scope["type"] == "http" else self._app)(scope, receive, send)

    def _for(self, path: str) -> ASGIApp:
        if path.startswith("/v1/"):
            return self._app
        if path.startswith(GRADIO) and not OPEN.fullmatch(path.removeprefix(GRADIO).removesuffix("/")):
            return PlainTextResponse("The studio serves only its own library.", 403)
        most = MAX_UPLOAD + AROUND_AN_UPLOAD if path == f"{GRADIO}upload" else MAX_EVENT
        return RequestBodyLimitMiddleware(self._app, most)
