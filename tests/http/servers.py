"""Servers on ports of their own: in this process, or as the command."""

import random
import re
import string
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

from stream_nb.http.app import HttpApp
from stream_nb.http.listener import listen
from stream_nb.http.server import serving
from stream_nb.http.standalone import ServedModel
from stream_nb.http.stats import StreamStats
from stream_nb.settings import resolve

LESSONS = [
    {"id": "s1", "text": "win a free prize now", "label": "spam"},
    {"id": "h1", "text": "lunch at noon with the team", "label": "ham"},
    {"id": "s2", "text": "claim your free prize", "label": "spam"},
    {"id": "h2", "text": "the team meeting has moved", "label": "ham"},
]


def unlike_texts(count):
    """Texts of words that no model knows, of which no two are near-copies."""
    chance = random.Random(0)
    return ["".join(chance.choices(string.ascii_lowercase + "   ", k=30)) for _ in range(count)]


class Server(NamedTuple):
    http: httpx.Client
    stats: StreamStats

    @property
    def model(self):
        return self.stats.engine.model

    @property
    def url(self):
        return str(self.http.base_url)

    def learn(self, *messages):
        """Send messages to /learn, as many requests as that takes, and return the receipts."""
        parts = [messages[start : start + 500] for start in range(0, len(messages), 500)]
        responses = [self.http.post("/learn", json=part) for part in parts]
        assert [response.text for response in responses if response.status_code != 200] == []
        return [receipt for response in responses for receipt in response.json()]

    def status(self, **query):
        return self.http.get("/status", params=query).json()


def client(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


@contextmanager
def in_process(folder, **settings):
    """What `serve` does, on a state folder in `folder`."""
    config = resolve({"http": "127.0.0.1:0", "state": str(folder / "state"), **settings})
    with closing(listen(config.http)) as listener:
        app = HttpApp(config, listener)
        with (
            ServedModel(config, None, app.stats) as model,
            app.learner.through(model.teach),
            serving(app),
            client(listener.url) as http,
        ):
            yield Server(http, app.stats)


def command_line(*arguments):
    return [sys.executable, "-m", "stream_nb", *map(str, arguments)]


@contextmanager
def command(log, *arguments, **keywords):
    """Yields the process and a client, and ends with kill -9."""
    line = command_line(*arguments, "--http", "127.0.0.1:0")
    with log.open("w") as file, subprocess.Popen(line, stderr=file, **keywords) as process:
        try:
            wait(lambda: address_in(log.read_text()) or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            with client(address_in(log.read_text())) as http:
                yield process, http
        finally:
            process.kill()


def address_in(log):
    match = re.search(r"Answering HTTP on (http://[\d.]+:\d+)", log)
    return match and match[1]


def wait(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def metrics(http):
    """By name, without the prefix, and with any label's value after a colon."""
    return {
        ":".join([sample.name.removeprefix("stream_nb_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for sample in family.samples
    }
