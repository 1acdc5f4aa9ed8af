"""What each release stored still opens, and work goes on from it. make.py made the files."""

import json
import shutil
from pathlib import Path

import pytest

import stream_nb
from stream_nb.state import snapshot
from tests.commands import invoke
from tests.golden.make import STREAMS, summary
from tests.streams import lines

RELEASES = {
    path.parent: json.loads(path.read_bytes())
    for path in sorted(Path(__file__).parent.glob("version-*/facts.json"))
}
FOR_EVER = "--window-days", 1e6  # The kept messages are as old as the release.
RUN = "run", "--input", "in.jsonl", "--output", "out.jsonl", "--state", "state", *FOR_EVER


def models(having="saved"):
    """Run a test on each release's model files, or on those whose facts have a certain key."""
    cases = [
        pytest.param(release / f"models/{name}.snb", facts, id=f"{release.name}-{name}")
        for release, all_facts in RELEASES.items()
        for name, facts in all_facts["models"].items()
        if facts.get(having)
    ]
    return pytest.mark.parametrize(("path", "facts"), cases)


def folders(*names):
    """Run a test in a copy of each release's folders of these names."""
    cases = [
        pytest.param((release / name, all_facts[name]), id=f"{release.name}-{name}")
        for release, all_facts in RELEASES.items()
        for name in names
        if name in all_facts
    ]
    return pytest.mark.parametrize("folder_facts", cases, indirect=True)


@pytest.fixture
def folder_facts(request, tmp_path, monkeypatch):
    """What the release said of a folder. A copy of that folder is now the current one."""
    folder, facts = request.param
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / folder.name))
    return facts


def is_adaptive(model):
    """Its counters are a stored format. Its scoring, and the weight of a new lesson, are not."""
    return model.settings.variant == "adaptive"


@models()
def test_a_model_file_has_its_counts_and_gives_its_answers(path, facts):
    model = stream_nb.load(path)
    assert type(model).__name__ == facts["kind"]
    assert summary(model) == facts["saved"]
    for (x, _), proba, (label, unsure) in zip(
        facts["more"], facts["proba"], facts["verdicts"], strict=True
    ):
        if is_adaptive(model):
            assert unsure or model.predict_one(x) == label
        else:
            assert list(model.predict_proba_one(x).values()) == pytest.approx(proba, rel=1e-9)
            assert model.decide_one(x) == (label, unsure)


@models()
def test_a_model_file_goes_on_learning_and_is_saved_again(path, facts, tmp_path):
    model = stream_nb.load(path)
    for x, label in facts["more"]:
        model.learn_one(x, label)
    stream_nb.save(model, tmp_path / "again.snb")
    again = summary(stream_nb.load(tmp_path / "again.snb"))
    assert again == summary(model)
    assert again["class_counts"] == facts["with_more"]["class_counts"]
    assert is_adaptive(model) or again == facts["with_more"]


@models(having="first")
def test_a_message_that_the_release_learned_is_unlearned_exactly(path, facts):
    model = stream_nb.load(path)
    model.unlearn_one(*facts["first"])
    assert summary(model) == facts["without_first"]


@models(having="without_u0")
def test_a_tenant_is_forgotten_exactly(path, facts):
    model = stream_nb.load(path)
    model.forget_tenant("u0")
    assert summary(model) == facts["without_u0"] != facts["saved"]


@models(having="keywords")
def test_saved_keywords_are_restored(path, facts):
    model = stream_nb.load(path)
    restored = {name: getattr(model, name) for name in facts["keywords"]}
    assert json.loads(json.dumps(restored)) == facts["keywords"]  # JSON has no tuples.


@pytest.fixture
def stream(folder_facts):
    """A function that runs the folder's stream on more records, and returns its model."""

    def run(*records):
        with Path("in.jsonl").open("ab") as file:
            file.write(lines(records))
        assert not invoke(*RUN, *folder_facts.get("options", ()), "--quiet").stderr
        return stream_nb.load("state")

    return run


def read_lines(name):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def messages():
    return [record for record in read_lines("in.jsonl") if "text" in record]


def unlearning(records):
    """Late labels that take back each of these records, for its own tenant if it has one."""
    for record in records:
        yield {key: record[key] for key in ("id", "user") if key in record} | {"label": None}


@folders(*STREAMS)
def test_a_state_folder_replays_its_journal_and_answers_nothing_twice(stream, folder_facts):
    answers = Path("out.jsonl").read_bytes()
    assert summary(stream()) == folder_facts["saved"]
    assert Path("out.jsonl").read_bytes() == answers


@folders(*STREAMS)
def test_its_kept_messages_are_relabelled_and_unlearned_exactly(stream, folder_facts):
    counts = dict(folder_facts["saved"]["class_counts"])
    model = stream({"id": "m2", "label": "ham"}, {"id": "m4", "label": "ham"})
    del counts["other"]
    assert model.class_counts == counts | {"ham": counts["ham"] + 2}
    model = stream(*unlearning(messages()))
    assert (model.class_counts, model.tokens) == ({}, 0)


@folders(*STREAMS)
def test_a_kept_message_that_is_sent_again_is_still_one_message(stream):
    stream(*messages())
    model = stream(*unlearning(messages()))
    assert (model.class_counts, model.tokens) == ({}, 0)


@folders(*STREAMS)
def test_its_waiting_labels_meet_their_messages(stream, folder_facts):
    counts = dict(folder_facts["saved"]["class_counts"])
    model = stream(
        {"id": "early1", "text": "free cash", "user": "u0"},
        {"id": "early2", "text": "lunch", "user": "u1"},
    )
    assert model.class_counts == counts | {"spam": counts["spam"] + 1, "ham": counts["ham"] + 1}
    answered = [answer["id"] for answer in read_lines("out.jsonl")]
    assert answered == [message["id"] for message in messages()]


@folders("mbox")
def test_mails_that_were_kept_as_bytes_are_unlearned_exactly(folder_facts):
    assert summary(stream_nb.load("state")) == folder_facts["saved"]
    labels = lines(unlearning(read_lines("labels.jsonl")))
    invoke("run", "--input", "-", "--state", "state", "--id-field", "id", *FOR_EVER, input=labels)
    model = stream_nb.load("state")
    assert (model.class_counts, model.tokens) == ({}, 0)


@folders("served")
def test_the_folder_of_serve_still_knows_its_model_and_its_messages(folder_facts):
    state = Path("model.snb.state")
    assert (state / "origin").read_text() == snapshot.checksum(Path("model.snb"))
    assert summary(stream_nb.load(state)) == folder_facts["saved"]
    label = lines([{"id": "s1", "label": None}])
    invoke("run", "--input", "-", "--state", state, *FOR_EVER, input=label)
    assert summary(stream_nb.load(state)) == summary(stream_nb.load("model.snb"))
