"""bogofilter and rspamd's Bayes classifier. Each takes the rarer of two classes as its spam."""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from benchmarks.corpus import Corpus
from tests.kafka.broker import free_ports

# No module, rule or map is loaded, so it looks nothing up and fetches nothing.
_RSPAMD_CONFIG = """
options {{
  filters = ""; pidfile = "{folder}/pid"; hs_cache_dir = "{folder}"; disable_hyperscan = true;
  url_tld = "${{SHAREDIR}}/effective_tld_names.dat"; allow_raw_input = true;
  classify_headers = ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"];
  dns {{ nameserver = "127.0.0.1"; }}
}}
logging {{ type = "console"; level = "error"; }}
actions {{ reject = 15; }}
group "statistics" {{ symbols {{ BAYES_SPAM {{ weight = 5; }} BAYES_HAM {{ weight = -3; }} }} }}
classifier "bayes" {{
  tokenizer {{ name = "osb"; }}
  backend = "redis"; servers = "{folder}/redis"; new_schema = true;
  min_tokens = 1; min_learns = 1; cache {{ }}
  statfile {{ symbol = "BAYES_HAM"; spam = false; }}
  statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
}}
worker "controller" {{ bind_socket = "127.0.0.1:{port}"; secure_ip = "127.0.0.1"; count = 1; }}
"""
_START_SECONDS = 60


def bogofilter(corpus: Corpus) -> Iterator[Sequence[float]]:
    spam = _rarer_class(corpus)
    with TemporaryDirectory() as folder:

        def call(flag: str, text: str) -> bytes:
            command = ["bogofilter", "-C", "-d", folder, flag]
            return subprocess.run(command, input=_as_mail(text), capture_output=True).stdout

        classes = corpus.classes
        for text, label in corpus:
            score = float(call("-TT", text) or 0.5)  # It says nothing before its first lesson.
            yield [score if name == spam else 1 - score for name in classes]
            call("-s" if label == spam else "-n", text)


def rspamd(corpus: Corpus) -> Iterator[Sequence[float]]:
    spam = _rarer_class(corpus)
    with _rspamd_server() as server:

        def call(path: str, text: str) -> bytes:
            server.request("POST", path, _as_mail(text))
            with closing(server):
                return server.getresponse().read()

        classes = corpus.classes
        for text, label in corpus:
            score = _bayes_score(call("/checkv2", text))
            yield [score if name == spam else 1 - score for name in classes]
            call("/learnspam" if label == spam else "/learnham", text)


def _bayes_score(reply: bytes) -> float:
    """Map the weight of rspamd's Bayes symbol, from -3 to 5, onto the range from 0 to 1."""
    symbols = orjson.loads(reply).get("symbols", {})
    spam = symbols.get("BAYES_SPAM", {}).get("score", 0)
    ham = symbols.get("BAYES_HAM", {}).get("score", 0)
    return float(0.5 + spam / 10 + ham / 6)


@contextmanager
def _rspamd_server() -> Iterator[HTTPConnection]:
    (port,) = free_ports(1)
    with ExitStack() as resources:
        folder = resources.enter_context(TemporaryDirectory())
        config = Path(folder, "rspamd.conf")
        config.write_text(_RSPAMD_CONFIG.format(folder=folder, port=port))
        redis = ["redis-server", "--port", "0", "--unixsocket", f"{folder}/redis", "--save", ""]
        daemon = ["rspamd", "--no-fork", f"--config={config}", f"--var=DBDIR={folder}"]
        if os.geteuid() == 0:
            daemon.append("--insecure")  # Its word for running as root.
        for command in (redis, daemon):
            process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
            resources.enter_context(process)
            resources.callback(process.terminate)
        server = HTTPConnection("127.0.0.1", port, timeout=_START_SECONDS)
        deadline = time.monotonic() + _START_SECONDS
        while not _accepts(server):
            if time.monotonic() > deadline:
                raise RuntimeError("rspamd did not start")
            time.sleep(0.1)
        yield server


def _accepts(server: HTTPConnection) -> bool:
    try:
        server.connect()
    except ConnectionRefusedError:
        return False
    return True


def _rarer_class(corpus: Corpus) -> str:
    return min(corpus.classes, key=corpus.labels.count)


def _as_mail(text: str) -> bytes:
    is_mail = re.match(r"From |[\w-]+: .*\n([\w-]+: |[\t ])", text)
    return (text if is_mail else f"Content-Type: text/plain; charset=utf-8\n\n{text}").encode()
