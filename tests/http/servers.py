"""Servers on ports of their own: in this process, or as the command."""

import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

from stream_nb.http.app import HttpApp
from stream_nb.http.listener import listen
from stream_nb.http.server import serving, site_for
from stream_nb.http.standalone import open_model
from stream_nb.settings import HttpSettings

LESSONS = [
    {"id": "s1", "text": "win a free prize now", "label": "spam"},
    {"id": "h1", "text": "lunch at noon with the team", "label": "ham"},
    {"id": "s2", "text": "claim your free prize", "label": "spam"},
    {"id": "h2", "text": "the team meeting has moved", "label": "ham"},
]


class Server(NamedTuple):
    http: httpx.Client
    site: HttpApp

    @property
    def model(self):
        return self.site.watcher.engine.model


def client(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


@contextmanager
def in_process(folder, **settings):
    given = {"http": "127.0.0.1:0", "state": str(folder / "state"), **settings}
    with closing(listen(HttpSettings.pick(given))) as listener:
        site = site_for(listener, given)
        with (
            open_model(given, None, site.watcher) as teach,
            site.learner.through(teach),
            serving(site, listener),
            client(listener.url) as http,
        ):
            yield Server(http, site)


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
    found = re.search(r"Answering HTTP on (http://[\d.]+:\d+)", log)
    return found and found[1]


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
