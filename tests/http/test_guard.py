import socket

import pytest

from stream_nb.errors import SettingsError
from stream_nb.http.listener import listen
from stream_nb.settings import HttpSettings
from tests.http.servers import in_process, metrics

MESSAGE = {"text": "hello", "label": "ham"}
PRIVATE = [("POST", "/predict"), ("POST", "/learn"), ("POST", "/explain")]
PRIVATE += [("GET", "/status"), ("GET", "/metrics")]
READER = {"Authorization": "Bearer peek"}


def statuses(http, headers):
    return {http.request(*route, json=MESSAGE, headers=headers).status_code for route in PRIVATE}


def test_other_sites_are_refused(server):
    port, before = server.http.base_url.port, server.model.digest()
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"},
        {"Host": "localhost.other.example"},
        {"Host": "["},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert statuses(server.http, headers) == {403}, headers
    assert server.model.digest() == before
    assert metrics(server.http)["http_refusals_total:403"] == 7 * len(PRIVATE)
    for host in (f"localhost:{port}", f"[::1]:{port}", "127.0.0.1"):
        assert statuses(server.http, {"Host": host, "Origin": f"http://{host}"}) == {200}


def test_a_token_guards_all_data(tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    with in_process(tmp_path, http_token_file=str(tmp_path / "token")) as server:
        assert statuses(server.http, {}) == {401}
        for wrong in ("Bearer sesam", "Bearer sesame2", "Basic sesame", "sesame", b"Bearer \xff"):
            assert statuses(server.http, {"Authorization": wrong}) == {401}
        assert not server.model.classes
        right = {"Authorization": "Bearer sesame", "Host": "filter.example"}
        assert statuses(server.http, right) == {200}
        assert statuses(server.http, right | {"Origin": "https://other.example"}) == {403}
        for path in ("/", "/healthz", "/readyz", "/docs"):
            assert server.http.get(path).status_code == 200


@pytest.mark.parametrize("token", [None, "sesame"])
def test_a_read_token_does_all_but_teach(tmp_path, token):
    (tmp_path / "token").write_text("peek\n")
    tokens = {"http_token": token, "http_read_token_file": str(tmp_path / "token")}
    with in_process(tmp_path, **tokens) as server:
        assert statuses(server.http, {}) == {401}
        assert server.http.post("/unsure/explain", json={"row": "x"}).status_code == 401
        for method, path in PRIVATE:
            response = server.http.request(method, path, json=MESSAGE, headers=READER)
            assert response.status_code == (403 if path == "/learn" else 200)
        refused = server.http.post("/unsure/label", json={}, headers=READER)
        assert (refused.status_code, server.model.classes) == (403, ())
        assert "can only read" in refused.json()["error"]


def test_other_paths_and_methods_get_a_reason(server):
    assert "/docs" in server.http.get("/nowhere").json()["error"]
    assert server.http.get("/%2e%2e/app.py").status_code == 404
    refused = server.http.get("/learn")
    assert (refused.status_code, refused.headers["allow"]) == (405, "POST")
    assert server.http.head("/healthz").status_code == 200


def test_a_large_body_is_refused_before_it_has_come(tmp_path):
    with in_process(tmp_path, http_max_bytes=100) as server:
        for path in (b"/predict", b"/learn"):
            for rest in (
                b"Content-Length: 101\r\n\r\n",
                b"Transfer-Encoding: chunked\r\n\r\n65\r\n" + b" " * 101 + b"\r\n",
            ):
                with socket.create_connection(("127.0.0.1", server.http.base_url.port), 60) as link:
                    link.sendall(b"POST %b HTTP/1.1\r\nHost: localhost\r\n%b" % (path, rest))
                    assert link.recv(100).startswith(b"HTTP/1.1 413")
        assert server.http.post("/predict", content=b'{"text": ""}'.ljust(100)).status_code == 200
        refused = server.http.post("/predict", content=b" " * 5_000_000)
        assert "--http-max-bytes" in refused.json()["error"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"http": "0.0.0.0:0"}, "needs a token"),
        ({"http": "[::]:0"}, "needs a token"),
        ({"http": "0.0.0.0:0", "http_token": " "}, "printable ASCII"),
        ({"http_token": "same", "http_read_token": "same"}, "make them differ"),
        ({"http": "8080"}, "HOST:PORT"),
        ({"http": "127.0.0.1:70000"}, "HOST:PORT"),
    ],
)
def test_unsafe_or_senseless_settings_open_no_socket(settings, words, monkeypatch):
    monkeypatch.setattr(socket, "create_server", None)
    with pytest.raises(SettingsError, match=words):
        listen(HttpSettings(**settings))


def test_the_default_is_loopback_and_a_token_allows_others(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda address, family: address)
    assert listen(HttpSettings()).socket == ("127.0.0.1", 8080)
    assert listen(HttpSettings(http=":81")).socket == ("127.0.0.1", 81)
    settings = HttpSettings(http="0.0.0.0:81", http_token="sesame", http_read_token="sesame2")
    assert listen(settings).socket == ("0.0.0.0", 81)
    assert "sesame" not in repr(settings) + repr(listen(settings))
