"""At each stated limit a record is taken; past it, it is refused at a bounded cost."""

import gzip
import re

import orjson
import pytest

from stream_nb.messages import MAX_RECORD_BYTES
from tests.commands import invoke
from tests.fuzzing import depths_around_the_limit, nested
from tests.streams import lines


def run(path, *options):
    """The line of each answer, and the error of each other line."""
    result = invoke("run", "--input", path, "--quiet", "--window-days", 0, *options)
    answered = [*map(int, re.findall(r'"offset":(\d+)', result.stdout))]
    errors = map(orjson.loads, result.stderr.splitlines())
    return answered, {error["offset"]: error["error"] for error in errors}


@pytest.mark.parametrize("field", ["skipped", "copied", "text", "label", "id"])
def test_a_record_of_any_depth_is_answered_or_is_an_error(field, tmp_path):
    records = [
        b'{"text": "a"}',
        *(nested(field, depth) for depth in depths_around_the_limit()),
        b'{"text": "a"}',
    ]
    (path := tmp_path / "in.jsonl").write_bytes(b"\n".join(records))
    answered, errors = run(path, "--copy-field", "copied")
    assert sorted([*answered, *errors]) == [*range(1, len(records) + 1)]
    assert answered[-1] == len(records)
    assert len(records) - 1 in errors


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


def test_a_config_nested_too_deep_is_refused(tmp_path):
    (path := tmp_path / "deep.toml").write_text("alpha = " + "[" * 10**4)
    assert "not valid TOML" in invoke("compile", "--config", path, status=1).stderr
