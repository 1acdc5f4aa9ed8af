"""Dicts and frames with feature fields and tenants."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stream_nb import InputError, TextClassifier, evaluate
from tests.commands import inspect, invoke

FIELDS = {"feature_fields": ["via", "size", "tags"], "tenant_field": "user"}
RECORDS = [
    {
        "text": f"hello {n % 5}",
        "via": f"host{n % 2}",
        "size": 10 ** (n % 4),
        "tags": ["a", "b"][: n % 3],
    }
    | ({"user": n % 3} if n % 7 else {})
    | {"label": ["ham", "spam"][n % 2]}
    for n in range(60)
]
LABELS = [record["label"] for record in RECORDS]


def trained(xs, **keywords):
    model = TextClassifier(**FIELDS | keywords)
    model.learn_many(xs, LABELS)
    return model


def test_dicts_and_frames_teach_what_the_commands_do(tmp_path):
    (path := tmp_path / "messages.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    flags = [word for name in FIELDS["feature_fields"] for word in ("--feature-field", name)]
    invoke("train", path, "--model", tmp_path / "model", "--tenant-field", "user", *flags)
    frame = pd.DataFrame(RECORDS)
    with_arrays = frame.assign(tags=frame["tags"].map(np.array))
    one_by_one = TextClassifier(**FIELDS)
    for record in RECORDS:
        one_by_one.learn_one(record, record["label"])
    models = [one_by_one, *map(trained, [RECORDS, frame, with_arrays, pl.DataFrame(RECORDS)])]
    assert {model.digest() for model in models} == {inspect(tmp_path / "model")["digest"]}
    loaded = TextClassifier.load(tmp_path / "model")
    assert loaded.predict_proba_one(RECORDS[1]) == one_by_one.predict_proba_one(RECORDS[1])


def test_a_field_is_evidence_and_is_explained_and_unlearned():
    model, message = trained(RECORDS), {"text": "new words", "via": "host1", "user": 1}
    assert model.predict_one(message) == "spam"
    assert model.predict_one(message | {"via": "host0"}) == "ham"
    assert "host1" in next(iter(model.explain_one(message).words))
    model.unlearn_one(message, "ham", model.learn_one(message, "ham"))
    assert model.digest() == trained(RECORDS).digest()


def test_a_forgotten_tenant_is_like_a_new_one():
    model = trained(RECORDS)
    model.learn_many(
        [RECORDS[1] | {"user": user} for user in (1, 2, 3)] * 9, ["ham", "ham", "spam"] * 9
    )

    def proba(user):
        return model.predict_proba_one(RECORDS[1] | {"user": user})

    assert proba(1) != proba("new")
    model.forget_tenant(1)
    assert proba(1) == proba("new")
    assert proba(2)["ham"] > proba("new")["ham"]  # The other tenant keeps its layer.
    with pytest.raises(InputError, match="tenant_field"):
        TextClassifier().forget_tenant("u1")


def test_text_fields_are_saved_and_a_message_without_them_is_refused(tmp_path):
    renamed = [{"body" if name == "text" else name: r[name] for name in r} for r in RECORDS]
    trained(renamed, text_fields=["body"]).save(tmp_path / "model")
    model = TextClassifier.load(tmp_path / "model")
    assert (model.predict_proba_many(renamed) == trained(RECORDS).predict_proba_many(RECORDS)).all()
    assert model.predict_proba_one({"body": np.nan}) == model.predict_proba_one("")
    assert evaluate(zip(renamed, LABELS, strict=True), model=model)["error_pct"] == 0
    with pytest.raises(InputError, match="row 2: the message has no body"):
        model.predict_many([renamed[0], RECORDS[0]])
