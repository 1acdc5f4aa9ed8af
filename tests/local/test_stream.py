"""`Stream`: its records and results, its settings, and its folder among the commands."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import stream_nb
from stream_nb import InputError, SettingsError, StateError, Stream
from tests.commands import inspect, invoke, wait_for
from tests.http import servers
from tests.local.test_run import crash_in_third_batch
from tests.streams import late, lines, wordy
from tests.vectors import MODEL, REWORDED, TICKETS, with_vectors

LESSONS = [
    {"id": "s", "text": "win a prize", "label": "spam"},
    {"id": "h", "text": "lunch at noon", "label": "ham"},
]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counts(folder="s"):
    return stream_nb.load(folder).class_counts


def told(results):
    return [result.get("status") or result["reason"] for result in results]


@pytest.mark.parametrize("size", [7, 1000])
@pytest.mark.parametrize("autolearn", [False, True])
def test_it_answers_and_learns_as_run_does(size, autolearn):
    records = []
    for i, message in enumerate(wordy(600)):
        message["user"] = f"u{i % 3}"
        if i > 100 and i % 2:
            del message["label"]
        records += [message, late("spam", f"m{i - 4}")] if i % 5 == 4 else [message]
    flags = ["--tenant-field", "user", "--explain", *["--autolearn"] * autolearn]
    printed = invoke("run", "--input", "-", "--state", "run", *flags, input=lines(records)).stdout
    with Stream("s", tenant_field="user", explain=True, autolearn=autolearn) as stream:
        batches = (records[start : start + size] for start in range(0, len(records), size))
        results = [result for batch in batches for result in stream.process(batch)]

    def without(names, answer):
        return {name: value for name, value in answer.items() if name not in names}

    assert [result["id"] for result in results] == [record["id"] for record in records]
    assert [without(("status", "autolearned"), r) for r in results if "proba" in r] == [
        without(("partition", "offset"), json.loads(line)) for line in printed.splitlines()
    ]
    assert inspect("s")["digest"] == inspect("run")["digest"]
    assert sum("autolearned" in result for result in results) > 0 or not autolearn


def test_each_record_gets_one_result(caplog):
    unread = {"price": Decimal(1), 7: object()}
    cases = [
        (LESSONS[0], "learned"),
        (json.dumps(LESSONS[1]).encode(), "learned"),
        ('{"text": "a line"}', "unlabelled"),
        (memoryview(b'{"text": "a view"}'), "unlabelled"),
        (MappingProxyType({"text": "naïve".encode(), "id": np.int64(3)}), "unlabelled"),
        ({"text": "a row", **unread}, "unlabelled"),
        (late("ham", "s"), "learned"),
        (late(None, "h"), "unlearned"),
        (late("ham", "never"), "waiting"),
        (late("phish", "s"), "class_refused"),
        ({"text": 5}, "bad_field"),
        ({}, "no_text"),
        ({"text": Decimal(1)}, "malformed"),
        ({"text": "\ud800"}, "malformed"),
        ({"text": b"\xff"}, "malformed"),
        ({b"text": b"bytes as keys"}, "malformed"),
        (b"not JSON", "malformed"),
        (b"", "malformed"),
        (None, "malformed"),
        (5, "malformed"),
    ]
    with Stream("s", classes=["spam", "ham"]) as stream:
        results = stream.process(record for record, _ in cases)
    assert told(results) == [expected for _, expected in cases]
    assert results[6] == {"id": "s", "status": "learned"}
    assert results[10] == {"error": "text must be a string, not a number", "reason": "bad_field"}
    assert counts() == {"ham": 1}
    assert "Records that were not used: 11" in caplog.text


def test_a_waiting_label_that_is_refused_is_not_taken_for_a_record_of_the_batch():
    with Stream("s", errors="errors") as stream:
        stream.process({"text": "a", "label": f"c{i}"} for i in range(1000))
        stream.process([{"id": "a", "text": "a"}, late("one too many", "b")])
        results = stream.process([{"id": "b", "text": "b"}, late("c1", "a"), late("nor this", "a")])
    assert told(results) == ["unlabelled", "learned", "class_refused"]
    assert len(Path("errors").read_text().splitlines()) == 2


def test_a_copied_field_comes_back_whole_or_is_an_error_however_deep():
    depths = range(900, 1010)
    nested = [b'{"text": "a", "x": %b}' % (b"[" * depth + b"]" * depth) for depth in depths]
    with Stream("s", copy_field="x") as stream:
        large, *others = stream.process([b'{"text": "a", "x": %d}' % 10**30, *nested])
    assert large["input"] == {"x": 10**30}
    assert all("input" in result or "error" in result for result in others)


def test_a_batch_larger_than_the_engine_takes_keeps_its_order():
    messages = list(wordy(2500, classes=[f"c{i}" for i in range(400)]))
    with Stream("s") as stream:
        stream.process(messages[:1500])
        results = stream.process([*messages[1500:], {"text": 5}, late("c0", "never")])
    assert [result["id"] for result in results[:-2]] == [m["id"] for m in messages[1500:]]
    assert told(results[-3:]) == ["learned", "bad_field", "waiting"]


def test_plain_text_and_mail_come_as_bytes():
    with Stream("t", format="text") as stream:
        assert told(stream.process([b"hello", {"text": "hello"}])) == ["unlabelled", "malformed"]
    with Stream("s", mail=True) as stream:
        stream.process([{"id": 1, "text": b"Subject: prize\n\nWin!"}, late("spam", 1)])
    assert counts() == {"spam": 1}


@pytest.mark.parametrize("batch", [LESSONS[0], b"{}", "{}"])
def test_one_record_is_no_batch(batch):
    with Stream("s") as stream, pytest.raises(InputError, match="put a single one in a list"):
        stream.process(batch)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"autolern": True}, "did you mean autolearn"),
        ({"bootstrap": "kafka:9092"}, "has no setting bootstrap"),
        ({"label_header": "label"}, "has no setting label_header"),
        ({"format": "csv"}, "one of json, text, email"),
        ({"window_days": -1}, "window_days"),
        ({"variant": "gaussian"}, "takes features"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_the_folder_free(settings, words):
    with pytest.raises(SettingsError, match=words):
        Stream("s", **settings)
    Stream("s").close()


def test_it_needs_a_folder():
    with pytest.raises(SettingsError, match="needs the name of a state folder"):
        Stream("")


def test_it_starts_from_a_model_and_keeps_its_settings():
    model = stream_nb.TextClassifier("multinomial", threshold={"spam": 99})
    model.learn_many(["win a prize", "lunch at noon"], ["spam", "ham"])
    model.save("m")
    for settings, verdict in [
        ({"model": Path("m")}, "ham"),
        ({}, "ham"),
        ({"threshold": {"spam": 1}}, "spam"),
    ]:
        with Stream(Path("s"), **settings) as stream:
            assert stream.process([{"text": "prize"}])[0]["label"] == verdict


def test_a_folder_has_one_stream_at_a_time_and_a_closed_stream_does_nothing():
    with Stream("s") as stream:
        with pytest.raises(StateError, match="another Stream"):
            Stream("s")
        stream.process(LESSONS)
    with Stream("s") as successor:
        stream.close()
        with pytest.raises(StateError, match="is closed"):
            stream.process(LESSONS)
        with pytest.raises(StateError, match="is closed"):
            _ = stream.position
        assert told(successor.process([late("ham", "s")])) == ["learned"]
    assert counts() == {"ham": 2}


def test_it_stays_in_its_folder_when_the_program_moves(tmp_path, monkeypatch):
    with Stream("s") as stream:
        monkeypatch.chdir("s")
        stream.process(LESSONS)
    assert counts(tmp_path / "s") == {"spam": 1, "ham": 1}


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_neither_writes_to_the_folder_nor_keeps_it_locked():
    reader, writer = os.pipe()
    with Stream("s") as stream:
        if not (child := os.fork()):
            try:
                os.read(reader, 1)
                stream.process(LESSONS)
            except StateError:
                stream.close()
                os._exit(0)
            finally:
                os._exit(1)
    try:
        Stream("s").close()
    finally:
        os.write(writer, b"!")
        status = os.waitpid(child, 0)[1]
        os.close(reader)
        os.close(writer)
    assert (status, counts()) == (0, {})


def test_threads_take_turns():
    def feed(thread):
        for batch in range(10):
            messages = [{"id": f"{thread} {batch} {i}", "text": f"w{i}"} for i in range(20)]
            records = messages + [late(f"c{thread}", message["id"]) for message in messages]
            results = stream.process(records, position=[thread, batch])
            assert [result["id"] for result in results] == [record["id"] for record in records]

    with Stream("s", snapshot_every=0.01) as stream, ThreadPoolExecutor(4) as pool:
        list(pool.map(feed, range(4)))
        assert stream.position[1] == 9
    assert counts() == {f"c{thread}": 200 for thread in range(4)}


@pytest.mark.parametrize("is_open", [True, False])
def test_the_commands_work_on_its_folder(is_open):
    stream = Stream("s", reporter_field="by")
    stream.process([*LESSONS, {"id": "x", "text": "zebra"}, late("junk", "x", by="eve")], 41)
    if not is_open:
        stream.close()
    assert inspect("s")["class_counts"] == {"spam": 1, "ham": 1, "junk": 1}
    assert json.loads(invoke("show", "x", "--json", "--state", "s").stdout)["reporter"] == "eve"
    invoke("merge", "s", "s", "--model", "twice")
    invoke("retract", "--reporter", "eve", "--yes", "--state", "s")
    invoke("erase", "--id", "s", "--yes", "--state", "s")
    assert counts() == {"ham": 1}
    invoke("swap-model", "twice", "--yes", "--state", "s")
    with stream if is_open else Stream("s") as stream:
        assert stream.position == 41
        stream.process([late("junk", "x")])
    assert counts() == {"spam": 2, "ham": 2, "junk": 3}


def test_run_and_serve_share_a_folder_with_it_and_leave_its_position(tmp_path):
    run = "run", "--input", "-", "--state", "state"
    invoke(*run, input=lines(LESSONS))
    with Stream("state") as stream:
        assert stream.position is None
        stream.process([late("ham", "s"), {"id": "x", "text": "zebra"}], position="here")
    with servers.in_process(tmp_path) as server:
        server.learn(late("junk", "x"), {"id": "y", "text": "okapi"})
    invoke(*run, input=lines([late(None, "h")]))
    with Stream("state") as stream:
        assert stream.position == "here"
        stream.process([late("junk", "y")])
    assert counts("state") == {"ham": 1, "junk": 2}


def test_serve_starts_from_the_folder_of_an_open_stream(tmp_path):
    with Stream("s") as stream:
        stream.process(LESSONS)
        with servers.command(tmp_path / "log", "serve", "--model", "s", "--state", "c") as (
            _,
            http,
        ):
            assert http.post("/predict", json={"text": "a prize"}).json()["label"] == "spam"


def test_run_pick_and_swap_model_read_the_journal_of_an_open_stream():
    Path("new.jsonl").write_bytes(lines([{"text": "a prize"}]))
    Stream("other").close()
    with Stream("s") as stream:
        stream.process(LESSONS)
        invoke("run", "--input", "new.jsonl", "--model", "s", "--state", "copy")
        invoke("swap-model", "s", "--yes", "--state", "other")
        invoke("pick", "new.jsonl", "--model", "s", "--output", "picked.jsonl")
    assert counts("copy") == counts("other") == {"spam": 1, "ham": 1}
    assert json.loads(Path("picked.jsonl").read_text())["predicted"] == "spam"


def test_an_embedding_is_learned_from_late_labels_and_stays_with_the_folder():
    with Stream("s", embedding=MODEL) as stream:
        stream.process({"id": i, "text": text} for i, (text, _) in enumerate(TICKETS))
        stream.process(late(label, i) for i, (_, label) in enumerate(TICKETS))
    with Stream("s") as stream:
        answers = stream.process({"text": text} for text in REWORDED)
    assert [answer["label"] for answer in answers] == [*REWORDED.values()]


def test_a_vector_may_be_a_list_or_any_array():
    messages = with_vectors(30)
    columns = np.asfortranarray([message["vector"] for message in messages])
    digests = set()
    for name, vectors in {"l": columns.tolist(), "f": columns, "c": columns.copy("C")}.items():
        with Stream(name, embedding_field="vector") as stream:
            batch = (m | {"vector": v} for m, v in zip(messages, vectors, strict=True))
            assert told(stream.process(batch)) == ["learned"] * 30
            assert told(stream.process([{"text": "a", "vector": vectors[0][:5]}])) == ["bad_field"]
        digests.add(stream_nb.load(name).digest())
    assert len(digests) == 1


def test_an_output_that_a_crash_left_is_cut_though_a_stream_came_between(tmp_path):
    run = "run", "--input", "in.jsonl", "--output", "out", "--state", "s"
    Path("in.jsonl").write_bytes(lines(wordy(25_000)))
    crash_in_third_batch(*run)
    with Path("out").open("ab") as output:
        output.write(b'{"id": "half a li')
    Stream("s").close()
    invoke(*run)
    answered = [json.loads(line)["id"] for line in Path("out").read_text().splitlines()]
    assert answered == [f"m{i}" for i in range(25_000)]


def test_a_label_that_waits_too_long_is_logged(caplog):
    with Stream("s", window_days=0.1 / 86_400) as stream:
        assert told(stream.process([late("spam", "never")])) == ["waiting"]
        wait_for(lambda: "Records that were not used: 1" in caplog.text)


def test_it_needs_no_standard_streams_with_buffers(monkeypatch):
    """A notebook's have none."""
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    with Stream("s") as stream:
        assert told(stream.process([{}])) == ["no_text"]


def test_importing_the_package_loads_no_more_for_it():
    script = "import sys, stream_nb; print([m for m in sys.modules if m in ('numpy', 'msgspec')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
