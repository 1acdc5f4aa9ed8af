"""At each stated limit a message is taken; past it, it is refused at a bounded cost."""

import gzip
import re
import sys
import tracemalloc
from functools import partial

import orjson
import pytest

from stream_nb import TextClassifier
from stream_nb.kafka.sending import as_records
from stream_nb.messages import MAX_RECORD_BYTES, Records
from stream_nb.settings import InputSettings
from stream_nb.sources import open_source
from stream_nb.state import snapshot
from stream_nb.text.mail import read_mail
from tests.commands import invoke
from tests.http.servers import LESSONS, in_process
from tests.streams import lines

DEPTHS = [*range(sys.getrecursionlimit() - 100, sys.getrecursionlimit() + 30), 10**5]


def nested(field, depth):
    return b'{"text": "a", "%b": %b}' % (field.encode(), b"[" * depth + b"]" * depth)


def run(path, *options):
    """The line of each answer, and the error of each other line."""
    result = invoke("run", "--input", path, "--quiet", "--window-days", 0, *options)
    answered = [*map(int, re.findall(r'"offset":(\d+)', result.stdout))]
    errors = map(orjson.loads, result.stderr.splitlines())
    return answered, {error["offset"]: error["error"] for error in errors}


@pytest.mark.parametrize("field", ["skipped", "copied", "text", "label", "id"])
def test_a_record_of_any_depth_is_answered_or_is_an_error(field, tmp_path):
    records = [b'{"text": "a"}', *(nested(field, depth) for depth in DEPTHS), b'{"text": "a"}']
    (path := tmp_path / "in.jsonl").write_bytes(b"\n".join(records))
    answered, errors = run(path, "--copy-field", "copied")
    assert sorted([*answered, *errors]) == [*range(1, len(records) + 1)]
    assert answered[-1] == len(records)
    assert len(records) - 1 in errors


@pytest.mark.parametrize("field", ["skipped", "id"])
@pytest.mark.parametrize("stated", [InputSettings(), InputSettings(text_field=("text",))])
def test_a_record_of_any_depth_is_sent_or_is_an_error(field, stated):
    records = Records([nested(field, depth) for depth in DEPTHS], DEPTHS)
    outgoing = as_records(records, InputSettings(format="json"), stated, 1 << 20)
    assert len(outgoing.values) + len(outgoing.rejections) == len(DEPTHS)


def test_a_document_nested_too_deep_stops_the_command(tmp_path):
    (path := tmp_path / "in.json").write_bytes(b"[\n%b\n]" % nested("skipped", 10**5))
    assert "too deep" in invoke("run", "--input", path, status=1).stderr


def test_the_longest_id_label_and_record_are_taken_and_no_longer_ones(tmp_path):
    room = MAX_RECORD_BYTES - len('{"text":""}')
    limits = [("id", "é" * 1024), ("label", "é" * 100), ("text", "a" * room)]
    records = [{"text": "a", name: value + more} for name, value in limits for more in ("", "a")]
    (path := tmp_path / "in.jsonl.gz").write_bytes(gzip.compress(lines(records), 1))
    answered, errors = run(path)
    assert answered == [1, 3, 5]
    assert errors == {
        2: "the id is over the limit of 1024 characters",
        4: "the label is over the limit of 200 bytes",
        6: "longer than the limit of 32 MiB",
    }


@pytest.mark.parametrize(
    "shape", [b"Subject: %b\n\nprize", b'Content-Type: text/html\n\n<p style="%b">prize']
)
def test_a_mail_of_many_short_words_takes_memory_in_proportion(shape):
    mail = shape % (b"ab " * 3_000_000)
    tracemalloc.start()
    try:
        assert read_mail(mail)[""] == "prize"
        assert tracemalloc.get_traced_memory()[1] < 15 * len(mail)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("path", ["/predict", "/learn", "/explain"])
def test_a_field_of_any_depth_is_copied_over_http_or_is_an_error(path, tmp_path):
    with in_process(tmp_path, copy_field=["copied"]) as server:
        server.http.post("/learn", json=LESSONS)
        post = partial(server.http.post, path)
        statuses = [post(content=nested("copied", depth)).status_code for depth in [300, *DEPTHS]]
    assert statuses == sorted(statuses)
    assert {*statuses} == {200, 400}


def test_a_config_nested_too_deep_is_refused(tmp_path):
    (path := tmp_path / "deep.toml").write_text("alpha = " + "[" * 10**4)
    assert "not valid TOML" in invoke("compile", "--config", path, status=1).stderr


def test_an_array_of_large_messages_is_not_held_whole(tmp_path):
    (path := tmp_path / "in.json").write_bytes(orjson.dumps([{"text": "x" * 2**20}] * 40))
    tracemalloc.start()
    with open_source(str(path), InputSettings()):
        _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 << 20


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("keywords", ["predict", "a", "--model"]),
        ("settings", ["predict", "a", "--model"]),
        ("bookmarks", ["inspect"]),
    ],
)
def test_a_header_of_the_wrong_shape_is_damage(name, command, tmp_path):
    state = TextClassifier().state()
    state.meta[name] = 5
    snapshot.save(tmp_path / "m", state)
    assert "make no sense" in invoke(*command, tmp_path / "m", status=1).stderr
