"""Reading a model from a file object, and from a state folder that has a journal."""

import gzip
import io
import shutil
from pathlib import Path

import pytest

import stream_nb
from stream_nb.local.app import LocalApp
from stream_nb.models.counting.model import CountingModel
from stream_nb.settings import resolve
from tests.commands import inspect
from tests.local.test_durability import learn
from tests.streams import wordy


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Trickle(io.RawIOBase):
    """A file without a buffer, which takes a few bytes at a time."""

    data = b""

    def write(self, data):
        self.data += bytes(data[:100])
        return len(data[:100])


@pytest.mark.parametrize(
    ("kind", "example"), [(stream_nb.TextClassifier, "a prize"), (stream_nb.GaussianNB, {"x": 1})]
)
def test_a_model_goes_through_file_objects_as_through_a_path(kind, example):
    model = kind(unsure_below=0.25)
    model.learn_one(example, 7)
    stream_nb.save(model, "m")
    memory = io.BytesIO()
    trickle = Trickle()
    with gzip.open("m.gz", "wb") as packed:
        for file in memory, trickle, packed:
            stream_nb.save(model, file)
    assert memory.getvalue() == trickle.data == Path("m").read_bytes()
    with gzip.open("m.gz") as packed:
        loaded = stream_nb.load(packed)
    assert (type(loaded), loaded.digest(), loaded.unsure_below) == (kind, model.digest(), 0.25)


def test_a_text_classifiers_own_methods_take_file_objects():
    model = stream_nb.TextClassifier()
    model.learn_one("a prize", "spam")
    file = io.BytesIO()
    model.save(file)
    file.seek(0)
    assert stream_nb.TextClassifier.load(file).class_counts == {"spam": 1}
    with pytest.raises(stream_nb.DamagedError, match="the file cannot be loaded"):
        stream_nb.load(io.BytesIO(file.getvalue()[:-1]))


@pytest.mark.parametrize("file", [io.StringIO(), b"SNB", None])
def test_what_is_no_binary_file_is_refused(file):
    with pytest.raises(stream_nb.InputError, match="binary mode"):
        stream_nb.save(stream_nb.TextClassifier(), file)
    with pytest.raises(stream_nb.InputError, match="binary mode"):
        stream_nb.load(file)


def test_a_folder_in_use_gives_all_that_is_committed():
    for count, message in enumerate(wordy(2, classes=["ham"]), 1):  # First without any snapshot.
        with LocalApp(resolve({"state": "s", "unsure_below": count / 4})) as app:
            learn(app, message)
            loaded = stream_nb.load("s")
            assert (loaded.class_counts, loaded.unsure_below) == ({"ham": count}, count / 4)
            assert inspect("s")["digest"] == loaded.digest() == app.engine.model.digest()


def test_a_reader_that_the_stream_overtakes_begins_again(monkeypatch, caplog):
    messages = iter(wordy(9, classes=["ham"]))
    from_state = CountingModel.from_state

    def run_once():
        with LocalApp(resolve({"state": "s"})) as app:
            learn(app, next(messages))

    def overtaken(*arguments):
        monkeypatch.setattr(CountingModel, "from_state", from_state)
        for _ in range(5):
            run_once()
        return from_state(*arguments)

    run_once()
    monkeypatch.setattr(CountingModel, "from_state", overtaken)
    assert stream_nb.load("s").class_counts == {"ham": 6}
    assert "Warning" not in caplog.text


def test_a_half_written_entry_is_passed_over_and_a_gap_is_named(caplog):
    with LocalApp(resolve({"state": "s"})) as app:
        for message in wordy(2, classes=["ham"]):
            learn(app, message)
        shutil.copytree("s", "copy")
    last = max(Path("copy/journal").iterdir())
    last.write_bytes(last.read_bytes()[:-20])
    assert stream_nb.load("copy").class_counts == {"ham": 1}
    assert caplog.text == ""
    last.with_stem(f"{99:020}").touch()
    assert stream_nb.load("copy").class_counts == {"ham": 1}
    assert "has a gap" in caplog.text
