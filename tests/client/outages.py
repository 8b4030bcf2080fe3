"""Loopback servers that fail in each way that a real one can."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.running import free_port

REPLIES = {
    "500": (500, b"oops"),
    "401": (401, b'{"detail": "This token is unknown."}'),
    "redirect": (307, b""),
    "empty": (200, b""),
    "broken": (200, b'{"verdict": "allow'),
    "html": (200, b"<html>allow</html>"),
    "no verdict": (200, b"{}"),
    "odd verdict": (200, b'{"id": "x", "verdict": "ALLOW"}'),
    "odd rewrite": (200, b'{"id": "x", "verdict": "allow", "arguments": null}'),
}
OUTAGES = ["down", "slow", "hang up", *REPLIES]


@contextmanager
def serving(respond):
    """`respond(handler, body)` gives a status and a body, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if reply := respond(self, self.rfile.read(int(self.headers["Content-Length"]))):
                self.send_response(reply[0])
                self.send_header("Content-Length", str(len(reply[1])))
                self.end_headers()
                self.wfile.write(reply[1])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def outage(kind):
    if kind == "down":
        yield f"http://127.0.0.1:{free_port()}"
        return
    with serving(lambda *_: time.sleep(30) if kind == "slow" else REPLIES.get(kind)) as url:
        yield url
