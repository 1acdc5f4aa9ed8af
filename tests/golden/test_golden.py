"""What each release stored still opens, and work goes on from it. make.py made the files."""

import json
import shutil
from pathlib import Path

import pytest

import stream_nb
from stream_nb.state import snapshot
from tests.commands import invoke
from tests.streams import lines

GOLDEN = Path(__file__).with_name("version-1")
FACTS = json.loads((GOLDEN / "facts.json").read_bytes())
FOR_EVER = "--window-days", 1e6  # The kept messages are as old as the release.
RUN = "run", "--input", "in.jsonl", "--output", "out.jsonl", "--state", "state", *FOR_EVER


def summary(model):
    counts = [[label, count] for label, count in model.class_counts.items()]
    return {"class_counts": counts, "tokens": model.tokens, "digest": model.digest()}


def is_adaptive(model):
    return model.settings.variant == "adaptive"


@pytest.fixture(params=FACTS["models"])
def saved(request):
    return stream_nb.load(GOLDEN / f"models/{request.param}.snb"), FACTS["models"][request.param]


def test_a_model_file_has_its_counts_and_gives_its_answers(saved):
    model, facts = saved
    assert type(model).__name__ == facts["kind"]
    assert summary(model) == facts["saved"]
    for (x, _), proba, verdict in zip(
        facts["more"], facts["proba"], facts["verdicts"], strict=True
    ):
        if is_adaptive(model):  # Its counters are a stored format, but its scoring is not.
            assert model.predict_one(x) == verdict[0]
        else:
            assert list(model.predict_proba_one(x).values()) == pytest.approx(proba, rel=1e-9)
            assert list(model.decide_one(x)) == verdict


def test_a_model_file_goes_on_learning_and_is_saved_again(saved, tmp_path):
    model, facts = saved
    for x, label in facts["more"]:
        model.learn_one(x, label)
    stream_nb.save(model, tmp_path / "again.snb")
    again = summary(stream_nb.load(tmp_path / "again.snb"))
    assert again == summary(model)
    assert again["class_counts"] == facts["with_more"]["class_counts"]
    assert is_adaptive(model) or again == facts["with_more"]


@pytest.mark.parametrize("name", [name for name, m in FACTS["models"].items() if "first" in m])
def test_a_message_that_the_release_learned_is_unlearned_exactly(name):
    model, facts = stream_nb.load(GOLDEN / f"models/{name}.snb"), FACTS["models"][name]
    model.unlearn_one(*facts["first"])
    assert summary(model) == facts["without_first"]


def test_saved_decisions_are_restored():
    model = stream_nb.load(GOLDEN / "models/decisions.snb")
    assert (model.threshold, model.unsure_below) == ({"spam": 99}, 0.6)
    assert model.loss == {"ham": {"phish": 5}}


@pytest.fixture
def stream(tmp_path, monkeypatch):
    """A copy of the state folder and its files, and a function that runs it on more records."""

    def run(*records):
        with Path("in.jsonl").open("ab") as file:
            file.write(lines(records))
        assert not invoke(*RUN, "--quiet").stderr
        return stream_nb.load("state")

    monkeypatch.chdir(shutil.copytree(GOLDEN / "stream", tmp_path / "stream"))
    return run


def test_a_state_folder_replays_its_journal_and_answers_nothing_twice(stream):
    answers = Path("out.jsonl").read_bytes()
    assert summary(stream()) == FACTS["stream"]["saved"]
    assert Path("out.jsonl").read_bytes() == answers


def test_its_kept_messages_are_relabelled_and_unlearned_exactly(stream):
    counts = dict(FACTS["stream"]["saved"]["class_counts"])
    model = stream({"id": "m2", "label": "ham"}, {"id": "m4", "label": "ham"})
    del counts["other"]
    assert model.class_counts == counts | {"ham": counts["ham"] + 2}
    model = stream(*({"id": f"m{i}", "label": None} for i in range(40)))
    assert (model.class_counts, model.tokens) == ({}, 0)


def test_a_kept_message_that_is_sent_again_is_still_one_message(stream):
    messages = [json.loads(line) for line in Path("in.jsonl").read_bytes().splitlines()]
    stream(*(message for message in messages if "text" in message))
    model = stream(*({"id": f"m{i}", "label": None} for i in range(40)))
    assert (model.class_counts, model.tokens) == ({}, 0)


def test_its_waiting_labels_meet_their_messages(stream):
    counts = dict(FACTS["stream"]["saved"]["class_counts"])
    model = stream({"id": "early1", "text": "free cash"}, {"id": "early2", "text": "lunch"})
    assert model.class_counts == counts | {"spam": counts["spam"] + 1, "ham": counts["ham"] + 1}
    answers = Path("out.jsonl").read_bytes().splitlines()
    ids = [*(f"m{i}" for i in range(40)), "early1", "early2"]
    assert [json.loads(answer)["id"] for answer in answers] == ids


def test_the_folder_of_serve_still_knows_its_model_and_its_messages(tmp_path):
    folder = shutil.copytree(GOLDEN / "served", tmp_path / "served")
    state = folder / "model.snb.state"
    assert (state / "origin").read_text() == snapshot.checksum(folder / "model.snb")
    assert summary(stream_nb.load(state)) == FACTS["served"]["saved"]
    unlearning = lines([{"id": "s1", "label": None}])
    invoke("run", "--input", "-", "--state", state, *FOR_EVER, input=unlearning)
    assert summary(stream_nb.load(state)) == FACTS["models"]["adaptive"]["saved"]
