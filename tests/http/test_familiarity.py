"""An adaptive model's answers say how familiar each text was, however they are asked for."""

import json

import pytest

from stream_nb import SettingsError, TextClassifier
from stream_nb.models.counting.tuning import FAMILIAR
from stream_nb.sources import generated
from tests.commands import invoke
from tests.http.servers import in_process
from tests.streams import lines

LABELLED = list(generated.messages(300))
KNOWN = LABELLED[0]["text"]
STRANGE = "καλημέρα πότε φεύγει το πλοίο για τη νάξο αύριο το πρωί"
MIXED = " ".join(f"{word} {STRANGE}" for word in KNOWN.split())
QUESTIONS = [{"text": KNOWN}, {"text": MIXED}, {"text": STRANGE}]


def trained(variant):
    model = TextClassifier(variant)
    model.learn_many([one["text"] for one in LABELLED], [one["label"] for one in LABELLED])
    return model


def from_run(variant, folder):
    stream = lines(LABELLED + QUESTIONS)
    output = invoke("run", "--input", "-", "--variant", variant, input=stream).stdout
    return [*map(json.loads, output.splitlines()[len(LABELLED) :])]


def from_predict(variant, folder):
    trained(variant).save(folder / "model.snb")
    texts = [question["text"] for question in QUESTIONS]
    output = invoke("predict", "--model", folder / "model.snb", *texts).stdout
    return [*map(json.loads, output.splitlines())]


def from_http_predict(variant, folder):
    with in_process(folder, variant=variant) as server:
        server.learn(*LABELLED)
        return server.http.post("/predict", json=QUESTIONS).json()


def from_http_learn(variant, folder):
    with in_process(folder, variant=variant) as server:
        server.learn(*LABELLED)
        return server.learn(*QUESTIONS)


WAYS = [from_run, from_predict, from_http_predict, from_http_learn]


@pytest.mark.parametrize("answers_of", WAYS)
def test_an_adaptive_answer_has_the_librarys_familiarity(answers_of, tmp_path):
    model = trained("adaptive")
    expected = [round(model.familiarity_one(question["text"]), 2) for question in QUESTIONS]
    answers = answers_of("adaptive", tmp_path)
    assert [answer["familiarity"] for answer in answers] == expected
    known, mixed, strange = answers
    assert 1 == known["familiarity"] > mixed["familiarity"] > strange["familiarity"] == 0
    assert mixed["familiarity"] < FAMILIAR
    assert not known["unsure"]
    assert strange["unsure"]
    keys = list(known)
    assert keys[keys.index("unsure") + 1] == "familiarity"


@pytest.mark.parametrize("answers_of", WAYS)
@pytest.mark.parametrize("variant", ["multinomial", "bernoulli", "complement"])
def test_a_textbook_answer_has_no_familiarity(variant, answers_of, tmp_path):
    answers = answers_of(variant, tmp_path)
    assert len(answers) == len(QUESTIONS)
    for answer in answers:
        assert "unsure" in answer
        assert "familiarity" not in answer


def test_a_textbook_model_refuses_to_measure_familiarity():
    with pytest.raises(SettingsError, match="only adaptive measures familiarity"):
        trained("multinomial").familiarity_one(KNOWN)
