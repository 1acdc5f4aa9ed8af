"""`POST /predict`, against a handler that does nothing on the same framework and server."""

import re
import shutil
import socket
import sys
from functools import partial

import orjson

from benchmarks.markdown import table
from benchmarks.speed.bench import STREAM_NB, Bench, Command, Unavailable, beside, execute, header
from tests.kafka.broker import free_ports

_EMPTY = """
import sys, uvicorn
from starlette.requests import Request
from starlette.responses import Response

async def app(scope, receive, send):
    await Request(scope, receive).body()
    await Response(b"{}", media_type="application/json")(scope, receive, send)

lean = {"lifespan": "off", "access_log": False, "proxy_headers": False, "server_header": False}
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), loop="uvloop", http="httptools", **lean)
"""
_REQUEST = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
function init(args) wrk.body = args[1] end
"""


def predict(bench: Bench) -> None:
    """Print the requests a second of both servers."""
    if not shutil.which("wrk"):
        raise Unavailable("wrk, which makes the requests, is not installed")
    corpus = bench.corpora[0]
    model = bench.path(".snb")
    ports = free_ports(2)
    execute([*STREAM_NB, "train", corpus.write(bench.path(".jsonl")), "--model", model])
    body = orjson.dumps({"id": "m1", "text": sorted(corpus.texts, key=len)[len(corpus) // 2]})
    servers: list[Command] = [
        [*STREAM_NB, "serve", "--model", model, f"--http=127.0.0.1:{ports[0]}"],
        [sys.executable, "-c", _EMPTY, ports[1]],
    ]
    pairs = zip(servers, ports, strict=True)
    ours, theirs = bench.medians(*(partial(_rate, bench, *pair, body.decode()) for pair in pairs))
    row = beside(f"A message of {corpus.name}", ours, "an empty handler", theirs)
    table("POST /predict, 16 connections", header("Requests/s"), [row])


def _rate(bench: Bench, server: Command, port: int, body: str) -> float:
    script = bench.path(".lua")
    script.write_text(_REQUEST)
    with bench.running(server) as child:
        child.wait_for(partial(_listens, port))
        for seconds in (1, max(round(3 * bench.size), 1)):  # The first run warms the server up.
            options = ("-t1", "-c16", f"-d{seconds}", "-s", script)
            report = execute(["wrk", *options, f"http://127.0.0.1:{port}/predict", "--", body])
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"some requests failed:\n{report}")
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
