"""No record stops a stream on files, or `serve`. The faults are planted by tests/injected."""

import os
import signal
import subprocess
from pathlib import Path

import orjson
import pytest

from tests.commands import descendants, inspect, is_alive, started, wait_for
from tests.hostile_mail import hostile_mails
from tests.http.servers import LESSONS, command, command_line, wait
from tests.streams import lines, wordy

RUN = "run", "--input", "in.jsonl", "--output", "out.jsonl", "--errors", "errors.jsonl"
MESSAGES = list(wordy(60))


def run(folder):
    line = command_line(*RUN, "--state", "state")
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=300)


def wchan(pid):
    """What in the kernel a process waits in."""
    return Path(f"/proc/{pid}/wchan").read_text()


def read(path):
    return [orjson.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("fault", "last_words"),
    [
        ("crash", "Segmentation fault"),
        ("panic", "Panic"),
        ("spin", "in strike"),
        pytest.param("sleep", "no progress in reading the records", marks=pytest.mark.slow),
    ],
)
def test_a_poison_record_is_set_aside(faults, tmp_path, monkeypatch, fault, last_words):
    monkeypatch.setenv("STREAM_NB_TEST_DEADLINE", "8" if fault == "sleep" else "4")
    poison = {"id": "bad", "text": f"poison:{fault}", "label": "spam"}
    (tmp_path / "in.jsonl").write_bytes(lines([*MESSAGES[:30], poison, *MESSAGES[30:]]))
    for _ in range(2):
        ended = run(tmp_path)
        assert ended.returncode != 0
        assert last_words in ended.stderr
    assert run(tmp_path).returncode == 0
    assert [answer["id"] for answer in read(tmp_path / "out.jsonl")] == [m["id"] for m in MESSAGES]
    [error] = read(tmp_path / "errors.jsonl")
    assert (error["reason"], error["offset"]) == ("poison", 31)
    assert sum(inspect(tmp_path / "state")["class_counts"].values()) == len(MESSAGES)


def test_a_record_is_not_blamed_for_deaths_that_were_not_its_doing(faults, tmp_path):
    (tmp_path / "in.jsonl").write_bytes(lines([*MESSAGES, {"text": "poison:abort"}]))
    assert [run(tmp_path).returncode for _ in range(2)] == [-signal.SIGABRT] * 2
    faults.touch()
    ended = run(tmp_path)
    assert (ended.returncode, "each is tried first" in ended.stderr) == (0, True)
    assert len(read(tmp_path / "out.jsonl")) == len(MESSAGES) + 1
    assert not read(tmp_path / "errors.jsonl")


def test_a_stalled_stream_fails_its_health_check_and_ends_on_sigterm(faults, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAM_NB_TEST_DEADLINE", "1000")
    (tmp_path / "in.jsonl").write_bytes(lines([{"text": "poison:sleep"}]))
    with command(tmp_path / "log", *RUN, cwd=tmp_path) as (process, http):
        wait(lambda: http.get("/healthz").status_code == 503)
        assert "reading the records 1 to 1 of in.jsonl" in http.get("/healthz").json()["reason"]
        assert http.get("/readyz").status_code == 503
        process.terminate()
        assert process.wait(60) == 1


def test_no_child_outlives_a_parent_that_is_killed_while_it_is_busy(faults):
    with started("run", "--input", "-", "--mail", "--quiet") as process:
        process.stdin.write(lines([{"text": "Subject: a\n\nb"}]))
        process.stdout.readline()
        children = descendants(process.pid)
        process.stdin.write(lines([{"text": "fault:sleep"}]))
        wait_for(lambda: any("nanosleep" in wchan(c) for c in children))
        os.kill(process.pid, signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, children)))


def test_serve_answers_each_hostile_mail_and_shows_it(faults, tmp_path):
    mails = [mail.decode("latin-1") for mail in hostile_mails().values()]
    mails += [f"Subject: a\n\nfree prize fault:{fault}" for fault in ("crash", "spin", "hog")]
    arguments = "serve", "--state", tmp_path / "state", "--mail", "--unsure-below", 1
    with command(tmp_path / "log", *arguments) as (process, http):
        http.post("/learn", json=LESSONS).raise_for_status()
        for mail in mails:
            for path in ("/predict", "/learn", "/explain"):
                assert http.post(path, json={"text": mail}).json()["label"] in ("ham", "spam")
        newest = http.get("/status").json()["unsure"][0]
        assert newest["text"] == "Subject: a\nfree prize fault:crash"
        assert newest["copies"] == 2
        children = descendants(process.pid)
        process.terminate()
        assert process.wait(60) == 0
    wait_for(lambda: not any(map(is_alive, children)))
