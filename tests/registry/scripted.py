"""A registry that answers as it is told, for what the real one will not do."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

JSON_SCHEMA = 200, {"schema": "{}", "schemaType": "JSON"}
UNKNOWN = 404, {"error_code": 40403, "message": "Schema not found"}


def avro(schema, **more):
    return 200, {"schema": json.dumps(schema), **more}


def protobuf(text, **more):
    return 200, {"schema": text, "schemaType": "PROTOBUF", **more}


class Scripted(ThreadingHTTPServer):
    """Its `answer` is a status and a body, or a function from a path and a query to those.

    With `drip` set to "head" or "body", it sends that part of an answer slowly and without end.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = JSON_SCHEMA
        self.drip = None
        self.logins = []
        self.paths = []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path)
        self.server.logins.append(self.headers["Authorization"])
        self.server.paths.append(unquote(parts.path))
        answer = self.server.answer
        if callable(answer):
            answer = answer(unquote(parts.path), dict(parse_qsl(parts.query)))
        with suppress(OSError):  # The client may have left.
            self._send(*answer)

    def _send(self, status, body):
        self.send_response(status)
        if self.server.drip == "head":
            self.flush_headers()
        else:
            self.end_headers()
        while self.server.drip:
            self.wfile.write(b"x")
            time.sleep(0.02)
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Scripted() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.drip = None
            server.shutdown()
