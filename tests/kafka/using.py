"""What the tests of the worker's features share."""

import subprocess
import sys

import pytest

from tests.kafka.harness import PATIENCE

DAY = 86_400_000


def clients(first):
    """One client by default, and the other among the slow tests."""
    [other] = {"librdkafka", "kafka-python"} - {first}
    return pytest.mark.parametrize("client", [first, pytest.param(other, marks=pytest.mark.slow)])


def stream_nb(app, *arguments):
    """Run a command on the app's cluster."""
    command = [sys.executable, "-m", "stream_nb", *map(str, arguments)]
    command += ["--bootstrap", app.bootstrap, "--client", app.client]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def learned(worker):
    state = worker.snapshot()
    if state is None:
        return None
    counts = zip(state.meta["classes"], state.arrays["learned"].tolist(), strict=True)
    return {label: count for label, count in counts if count}
