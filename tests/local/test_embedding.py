"""Both kinds of embedding in a state folder: through `run`, `Stream`, `serve` and the commands."""

import json
import shutil

import pytest

import stream_nb
from stream_nb import SettingsError, Stream, TextClassifier
from stream_nb.settings import flag
from tests.commands import inspect, invoke
from tests.http import servers
from tests.streams import late, lines
from tests.vectors import MODEL, unlabelled, with_vectors

RECORDS = with_vectors(60)
LABELLED = RECORDS[:30]
UNLABELLED = list(map(unlabelled, RECORDS[30:]))


@pytest.fixture(params=[("embedding", MODEL), ("embedding_field", "vector")], ids=lambda p: p[0])
def stated(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return dict([request.param])


def flags(stated):
    return [word for name, value in stated.items() for word in (flag(name), value)]


def digest(path="s"):
    return inspect(path)["digest"]


def probabilities(answers):
    return [answer["proba"] for answer in answers if "proba" in answer]


def test_run_stream_and_serve_make_one_model(stated, tmp_path):
    records = [*LABELLED, *UNLABELLED, *(late("refund", f"m{i}") for i in range(20, 40))]
    run = invoke("run", "--input", "-", "--state", "run", *flags(stated), input=lines(records))
    with Stream("s", **stated) as stream:
        results = stream.process(records)
    assert probabilities(results) == probabilities(map(json.loads, run.stdout.splitlines()))
    assert digest() == digest("run")

    with servers.in_process(tmp_path, **stated) as server:
        server.learn(*LABELLED)
        served = server.http.post("/predict", json=UNLABELLED).json()
        why = server.http.post("/explain", json=UNLABELLED[0]).json()
    assert probabilities(served) == probabilities(results[30:])
    assert "(embedding)" in json.dumps(why)


def test_train_predict_and_merge_keep_the_embedding(stated, tmp_path):
    (tmp_path / "in.jsonl").write_bytes(lines(LABELLED))
    (tmp_path / "new.jsonl").write_bytes(lines(UNLABELLED))
    invoke("train", "in.jsonl", "--model", "m", *flags(stated))
    invoke("merge", "m", "m", "--model", "twice")
    for model in ("m", "twice"):
        printed = invoke("predict", "--model", model, "--input", "new.jsonl", "--explain").stdout
        answers = list(map(json.loads, printed.splitlines()))
        in_python = TextClassifier.load(model).predict_many(UNLABELLED)
        assert [answer["label"] for answer in answers] == in_python
        assert any("(embedding)" in answer["explanation"]["words"] for answer in answers)


def test_after_a_crash_the_journal_and_the_window_take_every_sign_back(stated):
    with Stream("live", **stated, autolearn=True) as stream:
        stream.process(LABELLED[:20])
        before = stream_nb.load("live").digest()
        stream.process([*LABELLED[20:], *UNLABELLED])
        shutil.copytree("live", "s")
    with Stream("s") as stream:
        assert digest() == digest("live") != before
        stream.process([late(None, record["id"]) for record in RECORDS[20:]])
    assert digest() == before


def test_retract_and_erase_take_every_sign_back(stated):
    with Stream("s", **stated, reporter_field="by") as stream:
        stream.process(LABELLED[:-2])
        without_the_last = digest()
        stream.process(LABELLED[-2:])
        before = digest()
        stream.process([*UNLABELLED, *(late("junk", record["id"], by="eve") for record in RECORDS)])
    invoke("retract", "--reporter", "eve", "--yes", "--state", "s")
    assert digest() == before
    invoke("erase", "--id", "m28", "--id", "m29", "--yes", "--state", "s")
    assert digest() == without_the_last


def test_only_a_model_with_the_same_embedding_is_swapped_in(stated):
    for name, keywords in (("same", stated), ("plain", {})):
        model = TextClassifier(text_fields=["text"], **keywords)
        model.learn_many(UNLABELLED, [record["label"] for record in RECORDS[30:]])
        model.save(name)
    with Stream("s", **stated) as stream:
        stream.process(LABELLED)
    assert "embedding" in invoke("swap-model", "plain", "-y", "--state", "s", status=1).stderr
    invoke("swap-model", "same", "-y", "--state", "s")
    with Stream("s") as stream:
        stream.process([late("junk", "m1"), late(None, "m1"), late(None, "m2")])
    assert digest() == digest("same")


def test_a_folder_that_began_without_an_embedding_refuses_one(stated):
    with Stream("s") as stream:
        stream.process(LABELLED)
    with pytest.raises(SettingsError, match="embedding"):
        Stream("s", **stated)
