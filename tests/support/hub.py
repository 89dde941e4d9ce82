"""A stand-in for the model hub on loopback, which can misbehave."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c0" * 20


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD() or b"")

    def do_HEAD(self):
        hub = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.honours_ranges else 0
        hub.requests.append((self.path, start))
        hub.tokens.append(self.headers.get("Authorization"))
        if hub.storage:
            self.send_response(302)
            self.send_header("Location", f"{hub.storage}{self.path}")
            return self.end_headers()
        if (content := hub.files.get(self.path.rpartition("/")[2])) is None:
            return self.send_error(hub.refusal)
        if hub.hiccups:
            if not (status := hub.hiccups.pop()):  # the connection closes without an answer
                return None
            self.send_response(status)
            self.send_header("X-Error-Code", hub.error_code)
            self.send_header("Retry-After", hub.retry_after)
            return self.end_headers()
        if self.path.startswith("/api/models/"):
            content = json.dumps({"id": self.path.removeprefix("/api/models/")} | json.loads(content)).encode()
        if start and start >= len(content):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", hub.content_type)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length" if hub.states_length else "X-Linked-Size", str(len(content) - start))
        self.send_header("X-Linked-ETag", f'"{hub.etag or hashlib.sha256(content).hexdigest()}"')
        self.end_headers()
        return content[start : hub.cut_at]

    def log_message(self, *_):
        pass


@contextmanager
def serving(files, tls=None):
    """`files` maps a bare file name to its bytes. With `tls`, a server's SSL context, it speaks HTTPS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.files, hub.requests, hub.cut_at, hub.honours_ranges = files, [], None, True
        hub.etag, hub.refusal = None, 404
        hub.hiccups, hub.error_code, hub.states_length = [], "", True
        hub.tokens, hub.storage, hub.retry_after, hub.content_type = [], None, "", "application/octet-stream"
        hub.url = f"{'https' if tls else 'http'}://127.0.0.1:{hub.server_port}"
        if tls:
            hub.socket = tls.wrap_socket(hub.socket, server_side=True)
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
