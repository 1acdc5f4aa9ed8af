"""Any names and numbers come out as valid JSON, and any record is answered or rejected."""

import numpy as np
import orjson

from stream_nb.runtime import answers
from tests.fuzzing import accepted_share, any_text, mutated_bytes, mutated_json, with_effort
from tests.streams import Stream


def answer_lines(pick, folder):
    def name():
        return any_text(pick)[-pick.randrange(80) :].encode(errors="replace").decode()

    classes, rows = [*{name(): 0 for _ in range(pick.randrange(5))}], pick.randint(1, 5)
    proba = np.array([[pick.random() ** 300 for _ in classes] for _ in range(rows)])
    ids = [pick.choice([name(), 2**64 - 1, -1]) for _ in range(rows)]
    labels, copies = [pick.choice([*classes, None]) for _ in ids], [{name(): [0]} for _ in ids]
    columns = {"id": ids, "offset": range(rows)}
    columns["input"] = [orjson.Fragment(orjson.dumps(own)) for own in copies]
    encoded = answers.encode(
        answers.Verdicts(classes, proba, labels, np.ones(rows, bool)), 0, columns
    )
    lines = [orjson.loads(line) for line in encoded]
    assert [(a["id"], a["label"], a["proba"], a["input"]) for a in lines] == [
        (ids[i], labels[i], dict(zip(classes, proba[i], strict=True)), copies[i])
        for i in range(rows)
    ]


@with_effort
def test_answers_are_json_whatever_is_in_them(effort, tmp_path):
    assert accepted_share(answer_lines, 100 * effort, tmp_path) == 1


@with_effort
def test_a_mutated_record_is_answered_or_is_one_error(effort, tmp_path):
    stream = Stream(
        text_field=["title", "parts.*.text"],
        feature_field=["tags", "size"],
        tenant_field="user.id",
        copy_field="parts.0",
    )

    def feed(pick, folder):
        record = {"id": 1, "title": "a", "parts": [{"text": "b"}], "label": "ham"}
        record |= {"tags": ["x", True], "size": 5, "user": {"id": "u"}}
        value = orjson.dumps(mutated_json(pick, record))
        stream.feed(mutated_bytes(pick, value) if pick.random() < 0.2 else value)

    runs = 600 * effort
    assert accepted_share(feed, runs, tmp_path) == 1
    assert len(stream.answers) + len(stream.errors) == runs
    assert runs / 5 < len(stream.answers) < runs * 4 / 5
