"""`run` on files and pipes."""

import io
import json
import shutil
import signal
import stat
import threading
from itertools import islice

import pytest

from stream_nb.local.app import LocalApp
from stream_nb.messages import Records
from stream_nb.settings import resolve
from stream_nb.state.journal import Journal
from stream_nb.state.progress import Read
from stream_nb.state.snapshot import SnapshotStore
from tests.commands import inspect, invoke, started, wait_for
from tests.streams import lines, wordy

KILLED_AT = """
import importlib, os, sys
module, owner, method, calls = sys.argv.pop(1).split(":")
owner = getattr(importlib.import_module(module), owner)
original, left = getattr(owner, method), [int(calls)]
def dying(*arguments, **keywords):
    left[0] -= 1
    return original(*arguments, **keywords) if left[0] else os.kill(os.getpid(), 9)
setattr(owner, method, dying)
from stream_nb.local import app
app.COMMIT_EVERY = 1e9 if method == "submit" else 0
from stream_nb.cli import main
main()
"""
SERVICE = "--autolearn", "--tenant-field", "user", "--feature-field", "channel"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job(name, *more):
    return "run", "--input", "in.jsonl", "--output", f"{name}.jsonl", "--state", name, *more


def append(path, documents):
    with path.open("ab") as file:
        file.write(lines(documents))


def with_late_labels(count):
    for i, message in enumerate(wordy(count)):
        message |= {"user": f"u{i % 7}", "channel": ["web", "app"][i % 2]}
        yield message | {"label": None} if i % 4 == 3 else message
        if i % 50 == 49:
            yield {"id": f"m{i // 2}", "label": "phish" if i % 100 == 49 else None}
        if i % 5000 == 0:
            yield {"text": 5}


@pytest.mark.parametrize(
    ("step", "flags"),
    [
        ("stream_nb.local.sinks:Sink:write:7", ()),
        ("stream_nb.local.app:LocalApp:submit:4", ()),  # With batches written but not committed.
        ("stream_nb.state.journal:Journal:append:5", ("--max-tokens", 5000)),
        ("stream_nb.labels:LabelStore:drop_expired:5", ("--half-life", 4000)),
        ("stream_nb.state.journal:Journal:append:4", SERVICE),
        ("stream_nb.local.app:LocalApp:submit:3", (*SERVICE, "--window-gb", 0.003)),
        ("pathlib:Path:replace:3", ("--snapshot-every", 0.001, "--variant", "bernoulli")),
    ],
)
def test_after_kill_9_the_output_is_that_of_an_unbroken_run(tmp_path, step, flags):
    append(tmp_path / "in.jsonl", with_late_labels(45_000))
    invoke(*job("whole", "--errors", "whole.errors", *flags))
    broken = job("broken", "--errors", "broken.errors", *flags)
    with started(step, *broken, launcher=("-c", KILLED_AT)) as process:
        assert process.wait(120) == -signal.SIGKILL
    invoke(*broken)
    for suffix in ("jsonl", "errors"):
        assert (tmp_path / f"broken.{suffix}").read_bytes() == (
            tmp_path / f"whole.{suffix}"
        ).read_bytes()
    assert inspect("broken") == inspect("whole")
    assert any(inspect("whole")["autolearned"].values()) == ("--autolearn" in flags)


def test_restarts_learn_each_line_once_and_go_on_with_new_ones(tmp_path):
    for message in wordy(3):
        append(tmp_path / "in.jsonl", [message])
        invoke(*job("s"))
        invoke(*job("s"))
    invoke(*job("once"))
    assert (tmp_path / "s.jsonl").read_bytes() == (tmp_path / "once.jsonl").read_bytes()
    assert sum(inspect("s")["class_counts"].values()) == 3


@pytest.mark.parametrize("damaged", [1, 2])
def test_damaged_snapshots_fall_back_to_an_older_one_or_the_journal(tmp_path, damaged):
    for seed in range(2):
        append(tmp_path / "in.jsonl", wordy(50, seed))
        invoke(*job("s"))
    before = inspect("s")
    for path in SnapshotStore(tmp_path / "s").paths()[:damaged]:
        path.write_bytes(path.read_bytes()[:-1])
    assert "Falling back" in invoke(*job("s")).stderr
    assert inspect("s") == before
    assert len((tmp_path / "s.jsonl").read_bytes().splitlines()) == 100


def test_the_journal_is_trimmed_and_a_gap_in_it_stops_the_run(tmp_path):
    for seed in range(6):
        append(tmp_path / "in.jsonl", wordy(5, seed))
        invoke(*job("s"))
    assert len(list((tmp_path / "s/journal").iterdir())) == 2
    for path in SnapshotStore(tmp_path / "s").paths()[:3]:
        path.unlink()
    assert "has a gap" in invoke(*job("s"), status=1).stderr
    shutil.rmtree(tmp_path / "s/snapshots")
    assert "no snapshot in s can be read" in invoke(*job("s"), status=1).stderr


def test_another_file_under_the_same_name_is_not_skipped_into(tmp_path):
    append(tmp_path / "in.jsonl", wordy(5))
    invoke(*job("s"))
    for count in (3, 9):
        (tmp_path / "in.jsonl").write_bytes(lines(wordy(count, seed=1)))
        assert "no longer starts with the 5 records" in invoke(*job("s"), status=1).stderr


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_live_pipe_is_answered_at_once_and_its_labels_are_kept(ending):
    with started("run", "--input", "-", "--output", "-", "--state", "s") as process:
        for message in [*wordy(3), {"id": "late", "text": "x"}]:
            process.stdin.write(lines([message]))
            assert json.loads(process.stdout.readline())["id"] == message["id"]
        assert (
            "another process is using s"
            in invoke("run", "--input", "-", "--state", "s", input="{}\n", status=1).stderr
        )
        process.send_signal(ending)
        assert process.wait(30) == (0 if ending == signal.SIGTERM else -ending)
    invoke("run", "--input", "-", "--state", "s", input=lines([{"id": "late", "label": "ham"}]))
    assert sum(inspect("s")["class_counts"].values()) == 4


def test_an_idle_pipe_still_takes_snapshots_and_expires_labels(tmp_path):
    flags = "--state", "s", "--snapshot-every", 0.1, "--window-days", 1e-5, "--errors", "errors"
    with started("run", "--input", "-", *flags) as process:
        process.stdin.write(lines([*wordy(2), {"id": "never", "label": "spam"}]))
        wait_for(
            lambda: SnapshotStore(tmp_path / "s").paths() and (tmp_path / "errors").read_bytes()
        )
        wait_for(lambda: not list((tmp_path / "s/recent").iterdir()))
    assert json.loads((tmp_path / "errors").read_bytes())["offset"] == 3


def test_without_a_state_a_label_that_never_matched_is_reported():
    result = invoke(
        "run", "--input", "-", "--quiet", input=lines([*wordy(1), {"id": 9, "label": "a"}])
    )
    assert "no message with its id" in json.loads(result.stderr)["error"]


def test_the_state_is_private(tmp_path):
    append(tmp_path / "in.jsonl", wordy(5))
    (tmp_path / "s").mkdir()
    invoke(*job("s"))
    for path in (tmp_path / "s", *(tmp_path / "s").rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_model_seeds_a_new_state_only_and_its_features_must_match(tmp_path):
    append(tmp_path / "in.jsonl", wordy(5))
    invoke("train", "in.jsonl", "--model", "m", "--variant", "complement")
    for _ in range(2):
        invoke(*job("s", "--model", "m"))
    assert sum(inspect("s")["class_counts"].values()) == 10
    refused = invoke(*job("s", "--variant", "adaptive"), status=1)
    assert "variant is 'complement' there, and 'adaptive' here" in refused.stderr


def test_the_input_is_never_overwritten(tmp_path):
    append(tmp_path / "in.jsonl", wordy(5))
    invoke("run", "--input", "in.jsonl", "--output", "./in.jsonl", status=1)
    assert (tmp_path / "in.jsonl").read_bytes() == lines(wordy(5))


def test_a_stream_with_its_text_elsewhere_stops_and_names_the_field(tmp_path):
    append(tmp_path / "in.jsonl", [{"id": i, "body": "hi", "label": "ham"} for i in range(100)])
    refusal = invoke(*job("s"), status=1).stderr
    assert "'body'" in refusal
    assert "--text-field" in refusal
    invoke(*job("s", "--text-field", "body"))
    assert inspect("s")["class_counts"] == {"ham": 100}


def crash_in_third_batch(*arguments):
    with started(
        "stream_nb.labels:LabelStore:drop_expired:4", *arguments, launcher=("-c", KILLED_AT)
    ) as process:
        assert process.wait(120) == -signal.SIGKILL


def test_settings_changed_at_a_restart_hold_through_a_crash(tmp_path):
    append(tmp_path / "in.jsonl", wordy(10))
    for name in ("whole", "broken"):
        invoke(*job(name))
    append(tmp_path / "in.jsonl", wordy(25_000, seed=1))
    invoke(*job("whole", "--half-life", 500))
    crash_in_third_batch(*job("broken", "--half-life", 500))
    invoke(*job("broken", "--half-life", 500))
    assert inspect("broken") == inspect("whole")


@pytest.mark.parametrize("fate", ["rotated", "torn"])
def test_a_rotated_output_keeps_the_learning_and_a_torn_one_is_made_whole(tmp_path, fate):
    append(tmp_path / "in.jsonl", wordy(25_000))
    crash_in_third_batch(*job("s"))
    output = tmp_path / "s.jsonl"
    written = output.read_bytes()
    output.unlink() if fate == "rotated" else output.write_bytes(written[:999])
    invoke(*job("s"))
    kept = len(written.splitlines()) if fate == "rotated" else 0
    assert kept + len(output.read_bytes().splitlines()) == 25_000
    assert sum(inspect("s")["class_counts"].values()) == 25_000


def test_a_folder_can_move_with_its_files(tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    monkeypatch.chdir(tmp_path / "old")
    append(tmp_path / "old/in.jsonl", [{"text": "x", "label": "a"}] * 4)
    invoke(*job("s"))
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))
    invoke(*job("s"))
    assert len((tmp_path / "new/s.jsonl").read_bytes().splitlines()) == 4
    assert inspect("s")["class_counts"] == {"a": 4}


def test_a_half_written_last_line_is_read_again_once_whole(tmp_path):
    for data in (lines(wordy(5))[:-30], lines(wordy(8))):
        (tmp_path / "in.jsonl").write_bytes(data)
        invoke(*job("s"))
    invoke(*job("once"))
    assert (tmp_path / "s.jsonl").read_bytes() == (tmp_path / "once.jsonl").read_bytes()


def test_a_window_of_nothing_erases_the_text_that_was_kept(tmp_path):
    append(tmp_path / "in.jsonl", wordy(5))
    invoke(*job("s"))
    invoke(*job("s", "--window-days", 0))
    assert not list((tmp_path / "s").rglob("*.log"))


def test_a_file_whose_name_is_not_utf8_is_resumed(tmp_path):
    append(tmp_path / "caf\udce9.jsonl", [{"text": "x", "label": "a"}])
    for _ in range(2):
        invoke("run", "--input", "caf\udce9.jsonl", "--state", "s", "--quiet")
    assert inspect("s")["class_counts"] == {"a": 1}


def test_a_pause_in_a_file_is_committed_and_a_failure_to_do_so_is_raised(tmp_path, monkeypatch):
    def full(*_, **__):
        failed.set()
        raise OSError("the disk is full")

    def run():
        with LocalApp(resolve({"state": "s"})) as app:
            monkeypatch.setattr(Journal, "append", full)
            batch = app.task.prepare(records)
            app.submit(batch, ("in.jsonl", Read(1)))
            assert failed.wait(30)

    failed, records = threading.Event(), Records([b'{"text": "a"}'], [1])
    monkeypatch.setattr("stream_nb.local.app.COMMIT_EVERY", 1e9)
    with pytest.raises(OSError, match="the disk is full"):
        run()


def test_when_the_window_is_full_the_clock_decides_nothing(tmp_path, monkeypatch):
    append(tmp_path / "in.jsonl", with_late_labels(45_000))
    for name, every in ("often", 0), ("never", 1e9):
        monkeypatch.setattr("stream_nb.local.app.COMMIT_EVERY", every)
        invoke(*job(name, "--window-gb", 0.001, "--errors", f"{name}.errors"))
    assert inspect("often") == inspect("never")
    assert b"expired" in (tmp_path / "never.errors").read_bytes()


def test_a_live_pipe_reports_a_failure_without_waiting_for_more():
    with started("run", "--input", "-", "--output", "/dev/full") as process:
        process.stdin.write(lines(wordy(500)))
        assert process.wait(60) == 1


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_pipe_that_broke_loses_no_answer_and_gets_one_batch_again(
    tmp_path, monkeypatch, unbuffered
):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    append(tmp_path / "in.jsonl", wordy(40_000))
    with started("run", "--input", "in.jsonl", "--state", "s") as process:
        with io.BufferedReader(process.stdout) as head:
            assert len([*islice(head, 27_000)]) == 27_000
        process.wait(60)
    again = invoke("run", "--input", "in.jsonl", "--state", "s").stdout.splitlines()
    assert 13_000 <= len(again) < 20_000


def test_what_an_eviction_cut_off_is_not_held_until_the_next_commit_is_due(tmp_path, monkeypatch):
    monkeypatch.setattr("stream_nb.local.app.COMMIT_EVERY", 1e9)
    records = Records(lines(wordy(100)).splitlines(), range(100))
    with LocalApp(resolve({"state": "s", "max_tokens": 100})) as app:
        app.submit(app.task.prepare(records), ("in", Read()))
        assert app.engine.model.table.evicted
        assert app.engine.model.take_changes() == []


def test_another_model_than_the_stream_began_with_is_refused(tmp_path):
    for name, seed in (("m", 0), ("other", 1)):
        (tmp_path / "in.jsonl").write_bytes(lines(wordy(10, seed)))
        invoke("train", "in.jsonl", "--model", name)
    for model in ("m", "m", "s"):
        invoke(*job("s", "--model", model))
    assert (
        "did not begin with this --model" in invoke(*job("s", "--model", "other"), status=1).stderr
    )
