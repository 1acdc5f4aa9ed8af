import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from stream_nb.http import connections
from tests.http.servers import wait

PATIENCE = 1.0
HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
BODY = b'{"text": "prize"}'
WHOLE = HEAD + b"Content-Length: %d\r\n\r\n" % len(BODY) + BODY


@pytest.fixture
def connect(server, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE", PATIENCE)
    address = ("127.0.0.1", server.http.base_url.port)
    with ExitStack() as links:
        yield lambda: links.enter_context(socket.create_connection(address, 60))


def read_until_closed(link):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := link.recv(1 << 16):
            received += chunk
    return received


def is_cut_after_sending(link, data):
    try:
        link.send(data)
    except ConnectionError:
        return True
    return False


def test_stalled_clients_are_cut_off_and_others_are_served(server, connect):
    starts = [b"", HEAD, WHOLE[:-3], HEAD + b"Transfer-Encoding: chunked\r\n\r\n", WHOLE + HEAD]
    links = []
    for start in starts * 40:
        links.append(connect())
        links[-1].sendall(start)
    assert server.http.post("/predict", content=BODY).json()["label"] == "spam"
    replies = [read_until_closed(link) for link in links]
    assert [reply[:12] for reply in replies] == [b"", b"", b"", b"", b"HTTP/1.1 200"] * 40


@pytest.mark.parametrize("start", [HEAD + b"X-Slow: ", HEAD + b"Content-Length: 99999\r\n\r\n"])
def test_a_trickle_does_not_keep_a_connection(connect, start):
    link = connect()
    link.sendall(start)
    wait(lambda: is_cut_after_sending(link, b"x"))


def test_a_client_that_reads_no_replies_is_cut_off(connect, caplog):
    link = connect()
    link.sendall(b"GET /dashboard.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 3000)
    wait(lambda: is_cut_after_sending(link, b"\r\n"))
    assert "Traceback" not in caplog.text


def test_a_large_body_may_come_slowly(connect):
    link, piece = connect(), b" " * connections.SLOWEST_BODY
    link.sendall(HEAD + b"Content-Length: %d\r\n\r\n" % (8 * len(piece) + len(BODY)))
    for _ in range(8):
        link.sendall(piece)
        time.sleep(PATIENCE / 5)
    link.sendall(BODY)
    assert link.recv(12) == b"HTTP/1.1 200"


def test_a_slow_server_is_not_held_against_its_client(server, connect):
    link = connect()
    with ThreadPoolExecutor(1) as pool, server.stats.engine.lock:
        link.sendall(WHOLE)
        assert pool.submit(read_until_closed, connect()).result() == b""
        time.sleep(PATIENCE / 2)
    assert link.recv(12) == b"HTTP/1.1 200"
