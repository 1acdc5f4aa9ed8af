import bz2
import gzip
import io
import json
import lzma
import os
import sys
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from stream_nb.errors import InputError
from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.settings import InputSettings, resolve
from stream_nb.sources import open_source
from tests.fuzzing import nested

MESSAGES = [{"text": "café [1]", "label": "ham"}, {"text": "win", "label": "spam"}]
LINES = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in MESSAGES).encode()


def zipped(*contents):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for n, content in enumerate(contents):
            archive.writestr(f"part{n}.jsonl", content)
    return out.getvalue()


def test_lines_pass_unparsed_with_their_numbers(read):
    found = read(b'\xef\xbb\xbf{"text": "a"}\r\n\r\n  \n{"text": \n{"text": "b"}', "a.jsonl")
    assert found.values == [b'{"text": "a"}', b'{"text": ', b'{"text": "b"}']
    assert found.offsets == [1, 4, 5]


def test_lines_across_blocks_and_batches(read):
    lines = [b'{"text": "%d"}' % n for n in range(150_000)]
    found = read(b"\r\n".join(lines), "a")
    assert (found.values, found.offsets[-1]) == (lines, len(lines))


@pytest.mark.parametrize("first", [b'{"text": "\xe9\xff"}', b"\x00\x01 rubbish", b"[1]", b"{"])
def test_one_bad_line_changes_no_other(read, first):
    assert read(first + b"\n" + LINES, "a").values == [first, *LINES.splitlines()]


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress, zipped]
)
def test_compression_is_known_by_content(read, pack):
    assert read(pack(LINES), "a").messages == MESSAGES
    with pytest.raises(InputError, match="cannot read"):
        read(pack(LINES)[:-12], "a")


def test_what_cannot_be_read_says_why(read, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "missing.csv")
    with pytest.raises(InputError, match="holds 2 files"):
        read(zipped(LINES, LINES), "a.zip")
    with pytest.raises(InputError, match="is not text"):
        read(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "a.png")


def test_an_empty_file_has_no_records(read):
    assert read(b"").values == []


def test_a_huge_line_is_a_problem_and_never_held_whole(read):
    huge = gzip.compress(b"x" * MAX_RECORD_BYTES, 1) * 8
    tracemalloc.start()
    found = read(gzip.compress(LINES) + huge + gzip.compress(b"\n" + LINES), "a.jsonl.gz")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.messages == MESSAGES * 2
    assert found.problems[3] == ("longer than the limit of 32 MiB", b"x" * 1024)
    assert peak < 4 * MAX_RECORD_BYTES


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(MESSAGES),
        json.dumps(MESSAGES, indent=2),
        json.dumps({"version": 1, "data": MESSAGES}),
        json.dumps({"data": MESSAGES}, indent=1),
        "\n".join(json.dumps(message, indent=2) for message in MESSAGES),
        "[\n" + ",\n".join(map(json.dumps, MESSAGES)) + ",\n]",
        LINES.decode(),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_in_any_layout(read, text, encoding):
    assert read(text.encode(encoding), "a.json").messages == MESSAGES


def test_an_array_longer_than_a_block_under_any_name(read):
    assert read(json.dumps(MESSAGES * 30_000), "a.jsonl").messages == MESSAGES * 30_000


@pytest.mark.parametrize(
    "text", ['[{"text": "a"},\n{"text": }]', '[{"text": "a"},\n', '[{"a":\n' + "[" * 100_000]
)
def test_a_broken_array_is_refused(read, text):
    with pytest.raises(InputError, match=r"line \d: not valid JSON"):
        read(text, "a.json")


def test_usual_field_names_are_resolved(read):
    settings = read('{"Body": "hi", "category": "a"}\n', "a.jsonl").settings
    assert (settings.text_field, settings.label_field) == (("Body",), "category")
    assert read(LINES, "a.jsonl", format="email").settings == InputSettings(format="json")
    with pytest.raises(InputError, match=r"'body', 'message'.*--text-field"):
        read('{"body": "hi", "message": "ho"}\n', "a.jsonl")


def test_a_label_field_beats_a_usual_name_that_comes_first(read):
    content = b'{"text": "hi", "topic": "a"}\n' * 200 + LINES
    assert read(content, "a.jsonl").settings.label_field is None


@pytest.mark.parametrize(
    ("format_", "writes", "values"),
    [
        (None, [b'{"text":"a"}\n{"te', b'xt":"b"}\n'], [b'{"text":"a"}', b'{"text":"b"}']),
        ("text", [b"{,\n", b"text,label\n"], [b"{,", b"text,label"]),
        (None, [b"hi, you\n", b"so\n"], [b"hi, you", b"so"]),
        (None, [b"id,text\n1,a\n", b"2,b\n"], [b'{"id":"1","text":"a"}', b'{"id":"2","text":"b"}']),
    ],
)
def test_a_live_pipe_yields_each_line_at_once(monkeypatch, format_, writes, values):
    def lines():
        with open_source("-", resolve({"format": format_})) as source:
            assert source.progress() is None
            yield from (list(batch.values) for batch in source.batches)

    out, into = os.pipe()
    with os.fdopen(out) as stdin, ThreadPoolExecutor(1) as pool, os.fdopen(into, "wb", 0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = lines()
        for written, value in zip(writes, values, strict=True):
            pipe.write(written)
            assert pool.submit(next, batches).result(timeout=30) == [value]


def test_an_array_gets_the_standard_names(read):
    found = read('[{"ID": 1, "Message": "hi", "category": "a"}]', "a.json")
    assert found.messages == [{"id": 1, "text": "hi", "label": "a"}]
    assert found.settings == InputSettings(format="json")


def test_a_renamed_field_can_be_copied_by_its_own_name(read):
    found = read('[{"Message": "hi"}]', "a.json", copy_field="Message")
    assert found.messages == [{"text": "hi", "Message": "hi"}]


def test_an_array_of_large_messages_is_not_held_whole(tmp_path):
    (path := tmp_path / "in.json").write_text(json.dumps([{"text": "x" * 2**20}] * 40))
    tracemalloc.start()
    with open_source(str(path), resolve()):
        _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 << 20


def test_a_document_nested_too_deep_stops_the_command(read):
    with pytest.raises(InputError, match="too deep"):
        read(b"[\n%b\n]" % nested("skipped", 10**6), "in.json")
