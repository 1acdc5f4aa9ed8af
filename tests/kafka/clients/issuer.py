"""An OIDC token endpoint on the loopback interface. Kafka's unsecured login takes its tokens."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus

CLIENT_SECRET = "generated s3cret:+/"


class Issuer(ThreadingHTTPServer):
    """It knows the client `root`. Set `status` to make it fail, or `age` to backdate its tokens.

    Its tokens name the `principals` in turn, and it says that they last `overstated` seconds longer
    than they do.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.lifetime = 600
        self.age = 0
        self.overstated = 0
        self.principals = ["root"]
        self.status = 200
        self.forms = []
        self.tokens = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def issue(self):
        subject = self.principals[len(self.tokens) % len(self.principals)]
        issued = time.time() - self.age
        parts = [{"alg": "none"}, {"sub": subject, "iat": issued, "exp": issued + self.lifetime}]
        encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts]
        self.tokens.append("".join(part.decode().rstrip("=") + "." for part in encoded))
        return {"access_token": self.tokens[-1], "expires_in": self.lifetime + self.overstated}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.forms.append(parse_qs(form))
        basic = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if self.server.status != 200:
            self._answer(self.server.status, {})
        elif list(map(unquote_plus, basic.split(":"))) != ["root", CLIENT_SECRET]:
            self._answer(401, {"error": "invalid_client", "error_description": f"not {basic}"})
        else:
            self._answer(200, self.server.issue())

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
