"""Running the command line: in this process where that will do, and as a process where not."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from click.testing import CliRunner

from stream_nb.cli import main


def invoke(*arguments, input=None, env=None, status=0):
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        result = CliRunner().invoke(main, map(str, arguments), input, env, catch_exceptions=False)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert status in (None, result.exit_code), result.output
    return result


def inspect(path):
    return json.loads(invoke("inspect", path, "--json").stdout)


@contextmanager
def started(*arguments, launcher=("-m", "stream_nb")):
    command = [sys.executable, *launcher, *map(str, arguments)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def descendants(pid):
    """The living processes that one has started, and those that they have."""
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return list(filter(is_alive, found))


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
