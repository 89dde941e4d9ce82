"""What Gradio is not left to decide: how large a request to the page may be, and which of its routes are open."""

import re

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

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
