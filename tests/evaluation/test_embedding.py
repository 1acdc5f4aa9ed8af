"""Experiments with an embedding, and beside models that have none."""

import json

import pytest

from stream_nb import TextClassifier, evaluate
from stream_nb.errors import SettingsError
from tests.commands import invoke
from tests.vectors import MODEL, REWORDED, TICKETS, with_vectors

RECORDS = with_vectors(200)
PAIRS = [({"text": r["text"], "vector": r["vector"]}, r["label"]) for r in RECORDS]
WORDS = [(r["text"], r["label"]) for r in RECORDS]


def by_model(result, key):
    return {model["model"]: model[key] for model in result["models"]}


@pytest.mark.parametrize("data", [RECORDS, PAIRS], ids=["table", "pairs"])
@pytest.mark.parametrize("teaching", [{}, {"label_delay": 3}, {"complaints": 1}], ids=str)
def test_only_the_model_that_names_the_vectors_gets_them(data, teaching):
    settings = {"baseline": True, **teaching}
    compare = ["embedding_field=", "multinomial"]
    result = evaluate(data, embedding_field="vector", compare=compare, **settings)
    losses = by_model(result, "log_loss")
    assert losses.pop("adaptive, embedding_field=vector") < 0.5 * losses["adaptive"]
    assert losses == by_model(evaluate(WORDS, compare=["multinomial"], **settings), "log_loss")


def test_a_report_quotes_no_vector_and_one_of_another_length_is_refused(tmp_path):
    wrong = next(r for r in RECORDS if r["label"] == "billing") | {"id": "wrong", "label": "refund"}
    records = [*RECORDS, wrong, RECORDS[1] | {"id": "short", "vector": [1, 2]}]
    path, report = tmp_path / "in.jsonl", tmp_path / "report.html"
    path.write_text("\n".join(map(json.dumps, records)))
    done = invoke("evaluate", path, "--embedding-field", "vector", "--report", report)
    assert "refused: 1; the first because vector has 2 numbers" in done.stderr
    mistakes = report.read_text("utf-8").partition('id="mistakes"')[2]
    assert f">{wrong['text']}</blockquote>" in mistakes
    assert "(embedding)" in mistakes


def test_compare_names_no_vectors_that_were_not_read():
    with pytest.raises(SettingsError, match="name it with --embedding-field"):
        evaluate(RECORDS, compare=["embedding_field=vector"])
    with pytest.raises(SettingsError, match="takes the field 'other'"):
        evaluate(RECORDS, embedding_field="vector", compare=["embedding_field=other"])


@pytest.mark.parametrize(
    "named", [{"embedding_field": "x"}, {"feature_fields": ["x"]}, {"tenant_field": "x"}], ids=str
)
def test_a_classifier_is_not_compared_without_the_fields_that_it_takes(named):
    with pytest.raises(SettingsError, match="takes the field 'x'"):
        evaluate(RECORDS, compare=[TextClassifier(**named)])


@pytest.mark.parametrize(
    "settings",
    [
        lambda: {"compare": [f"embedding={MODEL}"]},
        lambda: {"embedding": MODEL, "compare": ["embedding="]},
        lambda: {"compare": [TextClassifier(embedding=MODEL)]},
    ],
    ids=["added", "left out", "from Python"],
)
def test_an_embedding_is_compared_with_words_alone(settings):
    result = evaluate([*TICKETS, *REWORDED.items()], archive=len(TICKETS), **settings())
    errors = by_model(result, "error_pct")
    assert errors[f"adaptive, embedding={MODEL}"] == 0 < errors["adaptive"]


def test_a_saved_model_is_scored_with_its_embedding(tmp_path):
    model = TextClassifier(embedding=MODEL)
    model.learn_many(*zip(*TICKETS, strict=True))
    model.save(tmp_path / "m.snb")
    result = evaluate(REWORDED.items(), model=tmp_path / "m.snb", report=tmp_path / "report.html")
    assert result["error_pct"] == 0
    assert f"--embedding {MODEL}" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(SettingsError, match="embedding"):
        evaluate(REWORDED.items(), model=tmp_path / "m.snb", compare=["embedding="])
