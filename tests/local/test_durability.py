"""What a state folder keeps through a restart, a full disk and a power failure."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

import stream_nb
from stream_nb.local.app import LocalApp
from stream_nb.local.checkpoints import reading_of
from stream_nb.messages import Records
from stream_nb.settings import resolve
from stream_nb.state import files
from stream_nb.state.progress import Read
from tests.commands import inspect, invoke, wait_for
from tests.streams import late, lines, wordy


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_records(*documents):
    return Records(lines(documents).splitlines(), range(len(documents)))


def learn(app, *documents):
    records = as_records(*documents)
    return app.learn(records, app.task.decoder.decode(records))


def verdict(*flags):
    answer = invoke("run", "--input", "-", "--state", "s", *flags, input='{"text": "prize"}\n')
    return [json.loads(answer.stdout)[name] for name in ("label", "unsure")]


@pytest.mark.parametrize("has_snapshots", [True, False])
def test_a_state_folder_keeps_the_decisions_of_its_model_and_those_stated_since(has_snapshots):
    model = stream_nb.TextClassifier("multinomial", threshold={"spam": 99}, unsure_below=0)
    model.learn_many(["win a prize", "lunch at noon"], ["spam", "ham"])
    model.save("m")
    for flags, expected in [
        (("--model", "m"), ["ham", False]),
        ((), ["ham", False]),
        (("--threshold", "spam=1"), ["spam", False]),
        ((), ["spam", False]),
    ]:
        assert verdict(*flags) == expected
        assert stream_nb.load("s").unsure_below == 0
        if not has_snapshots:
            shutil.rmtree("s/snapshots")


def test_a_reader_can_learn_which_fields_a_folder_has_stored():
    config = resolve({"state": "s"})
    assert reading_of(config).model.feature_field == ()
    invoke("run", "--input", "-", "--state", "s", "--feature-field", "to", input=lines(wordy(2)))
    assert reading_of(config).model.feature_field == ("to",)


class Disk:
    """Stands in for `files.append`. While it is full, it writes only half of what it is given."""

    def __init__(self, monkeypatch):
        self.full = ()
        self._append = files.append
        monkeypatch.setattr(files, "append", self.append)

    def append(self, path, pieces):
        data = b"".join(pieces)
        if path.suffix not in self.full:
            return self._append(path, [data])
        self._append(path, [data[: len(data) // 2]])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))


@pytest.mark.parametrize("first_to_fail", [".log", ".journal"])
def test_after_a_full_disk_the_app_goes_on_by_itself_from_its_last_commit(
    monkeypatch, first_to_fail
):
    disk = Disk(monkeypatch)
    kept, lost, later = wordy(3, classes=["ham"])
    with LocalApp(resolve({"state": "s", "output": "out"})) as app:
        learn(app, kept)
        prepared = app.task.prepare(as_records(later))
        disk.full = {first_to_fail, ".journal"}
        for _ in range(3):
            with pytest.raises(OSError, match="No space left"):
                learn(app, lost)
            assert not app.monitor.ready
        disk.full = ()
        wait_for(lambda: app.monitor.ready)
        assert app.monitor.engine.model.class_counts == {"ham": 1}
        app.submit(prepared)
        learn(app, late("spam", kept["id"]), late("spam", later["id"]), late("spam", lost["id"]))
        assert app.monitor.waiting == 1
    assert inspect("s")["class_counts"] == {"spam": 2}
    assert len(Path("out").read_bytes().splitlines()) == 1


def test_it_does_not_go_on_past_input_that_it_has_lost(monkeypatch):
    disk = Disk(monkeypatch)
    app = LocalApp(resolve({"state": "s", "output": "out"}))
    disk.full = {".log"}
    for _ in range(2):
        with pytest.raises(OSError, match="No space left"):
            app.submit(app.task.prepare(as_records(*wordy(1))), ("in", Read(1)))
        disk.full = ()
    app.close()


@pytest.mark.parametrize("flag", ["--output", "--errors"])
def test_a_full_disk_is_one_line_with_the_path(flag):
    records = lines([*wordy(1), {"text": 5}])
    result = invoke("run", "--input", "-", "--quiet", flag, "/dev/full", input=records, status=1)
    assert result.stderr.splitlines()[-1] == "Error: /dev/full: No space left on device"


def test_so_it_is_in_a_state_folder():
    with pytest.raises(OSError, match="No space left on device: '/dev/full'"):
        files.append(Path("/dev/full"), [b"x"])


def test_a_label_that_was_acknowledged_beside_a_file_outlasts_a_power_failure(
    tmp_path, monkeypatch
):
    synced = {}  # By inode: a file's size, or the names in a folder.

    def names_in(handle):
        return [entry.name for entry in os.scandir(handle)]

    def fsync(handle):
        status = os.fstat(handle)
        is_folder = Path(f"/dev/fd/{handle}").is_dir()
        synced[status.st_ino] = names_in(handle) if is_folder else status.st_size

    def copy_what_was_synced(source, target):
        target.mkdir()
        for name in synced.get(source.stat().st_ino, ()):
            if (path := source / name).is_dir():
                copy_what_was_synced(path, target / name)
            elif path.exists():
                (target / name).write_bytes(path.read_bytes()[: synced.get(path.stat().st_ino, 0)])

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr("stream_nb.local.app.COMMIT_EVERY", 0)
    (tmp_path / "before").mkdir()
    with LocalApp(resolve({"state": "before/s", "output": "before/out"})) as app:
        app.submit(app.task.prepare(as_records(*wordy(5, classes=["ham"]))), ("in", Read(5)))
        learn(app, late("spam", "m0"))
        files.sync(tmp_path / "before")
        copy_what_was_synced(tmp_path / "before", tmp_path / "after")
    with LocalApp(resolve({"state": "after/s", "output": "after/out"})) as app:
        assert app.engine.model.class_counts == {"ham": 4, "spam": 1}
        learn(app, late(None, "m0"))
        assert app.engine.model.class_counts == {"ham": 4}


@pytest.mark.parametrize("spoiled", [b"prize", b"spam"])
def test_a_damaged_kept_message_is_named_and_the_stream_goes_on(spoiled):
    run = "run", "--input", "-", "--state", "s"
    invoke(*run, input=lines([{"id": 7, "text": "prize", "label": "spam"}]))
    before = inspect("s")
    (log,) = Path("s/recent").glob("*.log")
    log.write_bytes(log.read_bytes().replace(spoiled, spoiled.title()))
    result = invoke(*run, input=lines([late(None), {"text": "lunch"}]))
    assert "the label's message is damaged in s/recent" in result.stderr
    assert (inspect("s"), len(result.stdout.splitlines())) == (before, 1)


def test_stray_files_in_a_state_folder_are_left_alone():
    run = "run", "--input", "-", "--state", "s"
    invoke(*run, input=lines(wordy(5)))
    names = ["recent/notes.log", "journal/._0.journal", "snapshots/1 copy-20270101T000000Z.snb"]
    for name in names:
        Path("s", name).write_text("mine")
    assert len(invoke(*run, input=lines(wordy(5))).stdout.splitlines()) == 5
    assert [Path("s", name).read_text() for name in names] == ["mine"] * 3
