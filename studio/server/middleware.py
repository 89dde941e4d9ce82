"""ASGI middleware that decides who may use the server, which of Gradio's routes are open, and request sizes."""

import re
import secrets
from ipaddress import ip_address

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from studio.server.allow_list import HOSTS_VARIABLE, ORIGINS_VARIABLE, AllowList, parse_host, parse_origin
from studio.server.openapi import OPENAPI_PATH
from studio.server.protocol import error_response
from studio.server.uploads import MAX_FORM_BYTES

TOKEN_COOKIE = "tonewright_token"
FRAME_DESTINATIONS = ("iframe", "frame", "embed", "object")  # values of the Sec-Fetch-Dest header
EXPOSED_HEADERS = ("Location", "Retry-After", "X-Tonewright-Model", "X-Tonewright-Warning")
FOREIGN_PAGE = "The studio does not answer pages from other sites"
FOREIGN_HOST = "Open the studio by its local address"

MAX_PAGE_REQUEST_BYTES = 32_000_000  # enough for the longest book, pasted in any script
GRADIO_PREFIX = "/gradio_api/"
# The web UI needs only these. Gradio's other routes can fetch any web address, or serve any upload.
ALLOWED_GRADIO_ROUTES = re.compile(
    "info|app_id|startup-events|heartbeat/[^/]+|queue/(?:join|data)|run/[^/]+|cancel|reset|component_server"
    "|upload|upload_progress"
)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address((host or "").strip("[]")).is_loopback
    except ValueError:
        return False


class AccessGuard:
    """Middleware that admits only this computer's pages and programs or, if there is a token, whoever presents it.

    Without a token the Host header must be loopback, which defeats DNS rebinding. An Origin must be our own. The
    allow-list lifts these two rules for the API, but never for the web UI, and never in place of the token.
    """

    def __init__(self, app: ASGIApp, token: str | None, allowed: AllowList | None = None) -> None:
        self._app = app
        self._token = token
        self._allowed = allowed or AllowList()
        # This answers a browser's preflight request itself, since that never carries the token.
        self._guard_with_cors = CORSMiddleware(
            self._guard,
            allow_origin_regex=".*",  # only a request from an allowed origin gets here
            allow_methods=["GET", "HEAD", "POST", "DELETE"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=EXPOSED_HEADERS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif self._is_from_allowed_origin(HTTPConnection(scope)):
            await self._guard_with_cors(scope, receive, send)
        else:
            await self._guard(scope, receive, send)

    async def _guard(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = self._intercept(HTTPConnection(scope))
        await (response or self._app)(scope, receive, send)

    def _is_from_allowed_origin(self, request: HTTPConnection) -> bool:
        return _is_for_api(request) and request.headers.get("origin", "").lower() in self._allowed.origins

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """Return a refusal or a redirect, or None to let the request through."""
        host = request.headers.get("host", "")
        origin = request.headers.get("origin")
        if request.headers.get("sec-fetch-dest") in FRAME_DESTINATIONS:  # a frame would allow clickjacking
            return _refuse(request, 403, f"{FOREIGN_PAGE}.")
        if origin not in (None, f"http://{host}", f"https://{host}") and not self._is_from_allowed_origin(request):
            return _refuse_unlisted(request, FOREIGN_PAGE, parse_origin(origin or ""), "origin", ORIGINS_VARIABLE)
        if self._token is None:
            name = parse_host(host)
            if is_loopback(name) or (_is_for_api(request) and name in self._allowed.hosts):
                return None
            return _refuse_unlisted(request, FOREIGN_HOST, name, "host", HOSTS_VARIABLE)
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

    The API's routes pass through, because `stream_body` limits them and answers in OpenAI's error format.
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
        max_bytes = MAX_FORM_BYTES if is_upload else MAX_PAGE_REQUEST_BYTES
        return RequestBodyLimitMiddleware(self._app, max_bytes)


def _refuse(request: HTTPConnection, status: int, message: str) -> Response:
    if request.scope["path"].startswith("/v1/"):
        return error_response(status, "invalid_api_key" if status == 401 else "forbidden", message)
    return PlainTextResponse(message, status)


def _refuse_unlisted(request: HTTPConnection, reason: str, entry: str | None, kind: str, variable: str) -> Response:
    """Refuse a host or an origin, and say how to allow it if the allow-list could."""
    if not (entry and _is_for_api(request)):
        return _refuse(request, 403, f"{reason}.")
    way_out = f"if you trust this {kind}, start the studio with --allow-{kind} {entry}, or list it in {variable}"
    return _refuse(request, 403, f"{reason}; {way_out}.")


def _is_for_api(request: HTTPConnection) -> bool:
    path: str = request.scope["path"]
    return path.startswith("/v1/") or path in ("/health", OPENAPI_PATH)
