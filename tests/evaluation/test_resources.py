"""An experiment closes all that it opens."""

import gc
import threading
from pathlib import Path
from unittest import mock

import pytest

from stream_nb import evaluate
from stream_nb.evaluation.trial import Trial
from stream_nb.models.counting.model import CountingModel
from tests.caps import isolated


def alive():
    tasks = Path("/proc/self/task").iterdir()
    return {
        "children": [child for task in tasks for child in (task / "children").read_text().split()],
        "threads": [thread.name for thread in threading.enumerate()],
        "models": sum(isinstance(thing, CountingModel) for thing in gc.get_objects()),
    }


def left_by_an_experiment(pairs, settings):
    evaluate(pairs, mail=True, **settings)  # Compiling a kernel leaves garbage of its own.
    gc.collect()
    gc.disable()  # Nothing may have to wait for the collector.
    evaluate(pairs, mail=True, shuffle=True, seeds=4, **settings)
    return alive()


def left_by_an_interruption(pairs):
    with (
        mock.patch.object(Trial, "_judged", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt) as interruption,  # Its traceback holds the trial.
    ):
        evaluate(pairs, mail=True)
    assert interruption.traceback
    return alive()


@pytest.fixture
def mails(generate):
    return [(f"Subject: {text}\n\n{text}", label) for text, label in generate(200)]


@pytest.mark.parametrize("settings", [{}, {"label_delay": 5}])
def test_no_model_thread_or_process_outlives_it(mails, settings):
    left = isolated(left_by_an_experiment, mails, settings)
    assert left == {"children": [], "threads": ["MainThread"], "models": 0}


def test_an_interruption_ends_its_threads_and_processes_too(mails):
    left = isolated(left_by_an_interruption, mails)
    assert (left["children"], left["threads"]) == ([], ["MainThread"])
