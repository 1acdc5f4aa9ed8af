import errno
import os
import resource
import socket
import subprocess

import orjson
import pytest

from stream_nb import TextClassifier
from stream_nb.errors import StateError
from stream_nb.http import standalone
from stream_nb.http.standalone import ServedModel
from stream_nb.runtime import Monitor
from stream_nb.settings import resolve
from stream_nb.state import snapshot
from tests.http.servers import LESSONS, command, command_line, in_process, metrics, wait


def train(path, lessons=LESSONS):
    model = TextClassifier()
    model.learn_many([m["text"] for m in lessons], [m["label"] for m in lessons])
    model.save(path)
    return path


def test_acknowledged_labels_survive_kill_9(tmp_path):
    model, log, state = train(tmp_path / "m.snb"), tmp_path / "log", tmp_path / "m.snb.state"
    original = model.read_bytes()
    with command(log, "serve", "--model", model) as (_, http):
        http.post("/learn", json=[{"text": "zebra", "label": "ham"}, {"id": "a", "text": "okapi"}])
        http.post("/learn", json={"id": "b", "label": "spam"})
    assert str(state) in log.read_text()
    with command(log, "serve", "--model", model) as (_, http):
        http.post("/learn", json=[{"id": "a", "label": "phish"}, {"id": "b", "text": "at last"}])
    with command(log, "serve", "--model", state) as (process, http):
        assert http.post("/predict", json={"text": "okapi"}).json()["label"] == "phish"
        process.terminate()
        assert process.wait(60) == 0
    assert TextClassifier.load(state).class_counts == {"spam": 3, "ham": 3, "phish": 1}
    assert model.read_bytes() == original
    assert not (tmp_path / "m.snb.state.state").exists()


def test_a_replaced_model_is_not_passed_over(tmp_path):
    def start():
        with ServedModel(config, snapshot.load(tmp_path / "m.snb"), Monitor()):
            pass

    config = resolve({"model": str(train(tmp_path / "m.snb")), "state": str(tmp_path / "state")})
    start()
    start()
    train(tmp_path / "m.snb", LESSONS[:2])
    with pytest.raises(StateError, match=r"move .* away or name another --state"):
        start()


def test_without_a_writable_folder_it_predicts_and_logs_no_secret(tmp_path):
    model, log = train(tmp_path / "m.snb"), tmp_path / "log"
    (tmp_path / "m.snb.state").write_text("a file in the folder's place")
    env = os.environ | {"STREAM_NB_HTTP_TOKEN": "sesame"}
    with command(log, "serve", "--model", model, "--log-json", env=env) as (_, http):
        assert http.post("/predict?q=zebra", json={"text": "zebra"}).status_code == 401
        http.headers["Authorization"] = "Bearer sesame"
        assert http.post("/predict?q=zebra", json={"text": "zebra prize"}).json()["label"] == "spam"
        refused = http.post("/learn", json={"text": "zebra", "label": "ham"})
        assert refused.status_code == 503
        assert "--state" in refused.json()["error"]
        assert http.get("/readyz").status_code == 200
        (tmp_path / "m.snb.state").unlink()
        wait(lambda: http.post("/learn", json={"text": "zebra", "label": "ham"}).is_success)
    lines = [orjson.loads(line)["message"] for line in log.read_text().splitlines()]
    assert "cannot be written" in lines[0]
    assert not any("zebra" in line or "sesame" in line for line in lines)


def test_it_recovers_by_itself_from_a_disk_that_was_full(tmp_path):
    def limit_files_to(size):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    state = tmp_path / "state"
    lesson = {"id": "z", "text": "zebra", "label": "stripes"}
    with command(tmp_path / "log", "serve", "--state", state) as (process, http):
        http.post("/learn", json=LESSONS)
        limit_files_to(1)
        assert http.post("/learn", json=lesson).status_code == 503
        assert (http.get("/readyz").status_code, metrics(http)["ready"]) == (503, 0)
        assert http.post("/predict", json={"text": "free prize"}).json()["label"] == "spam"
        limit_files_to(resource.RLIM_INFINITY)
        wait(lambda: http.get("/readyz").is_success)
        assert http.post("/learn", json=lesson).json()["status"] == "learned"
    with in_process(tmp_path) as server:
        assert server.model.class_counts == {"spam": 2, "ham": 2, "stripes": 1}


def test_it_is_not_ready_while_the_disk_that_it_started_on_is_full(tmp_path, monkeypatch):
    def no_space(*_arguments, **_keywords):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with in_process(tmp_path) as server:
        server.learn(*LESSONS)
    monkeypatch.setattr(standalone, "LocalApp", no_space)
    with in_process(tmp_path) as server:
        assert "No space" in server.http.post("/learn", json=LESSONS[0]).json()["error"]
        assert server.http.get("/readyz").status_code == 503
        monkeypatch.undo()
        wait(lambda: server.http.get("/readyz").is_success)
        server.learn({"id": "s1", "label": "ham"})
        assert server.model.class_counts == {"spam": 1, "ham": 3}


@pytest.mark.parametrize("arguments", [["serve"], ["run", "--input", "-"]])
def test_a_port_in_use_stops_it_before_any_work(tmp_path, arguments):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        line = command_line(*arguments, "--state", tmp_path / "state", "--http", address)
        done = subprocess.run(line, input="", capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: cannot listen on {address}")
    assert not (tmp_path / "state").exists()


def test_a_stream_on_files_serves_its_live_model(tmp_path):
    output, state = tmp_path / "out.jsonl", tmp_path / "state"
    arguments = ("run", "--input", "-", "--output", output, "--state", state)
    with command(tmp_path / "log", *arguments, stdin=subprocess.PIPE) as (process, http):
        assert http.get("/healthz").status_code == 200
        assert http.post("/learn", json=LESSONS[0]).status_code == 503
        lines = [*LESSONS, {"id": "a", "text": "okapi"}]
        process.stdin.write(b"".join(orjson.dumps(line) + b"\n" for line in lines))
        process.stdin.flush()
        wait(lambda: metrics(http)["messages_total"] == len(lines))
        assert http.post("/predict", json={"text": "free prize"}).json()["label"] == "spam"
        lessons = [{"id": "a", "label": "ham"}, {"text": "zebra", "label": "ham"}]
        assert {one["status"] for one in http.post("/learn", json=lessons).json()} == {"learned"}
        process.stdin.close()
        assert process.wait(60) == 0
    assert len(output.read_bytes().splitlines()) == len(lines)
    assert TextClassifier.load(state).class_counts == {"spam": 2, "ham": 4}
