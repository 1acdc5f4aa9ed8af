"""Each release's pickles open whole, and today's depend on no private name."""

import copy
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import stream_nb

HERE = Path(__file__).parent
PICKLES = sorted(HERE.glob("version-*/*.pickle"))


class Tuned(stream_nb.MultinomialNB):
    def __init__(self):
        super().__init__(alpha=0.25)
        self.notes = ["mine", self]


def names_in(data):
    """The functions and classes that a pickle asks for."""
    names = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Noting(io.BytesIO(data)).load()
    return names


def check(model, facts):
    answering = getattr(model, "model_", model)
    estimator = answering[-1] if hasattr(answering, "steps") else answering
    assert type(estimator) is getattr(stream_nb, facts["kind"])
    assert repr(estimator.class_counts) == facts["class_counts"]
    assert (estimator.tokens, estimator.digest()) == (facts["tokens"], facts["digest"])
    assert [repr(answering.predict_one(x)) for x in facts["inputs"]] == facts["verdicts"]
    if facts["variant"] != "adaptive":  # Its counters are a stored format, but its scoring is not.
        for x, proba in zip(facts["inputs"], facts["proba"], strict=True):
            assert list(answering.predict_proba_one(x).values()) == pytest.approx(proba, rel=1e-9)
    before = estimator.class_counts.get("spam", 0)
    answering.learn_one(facts["inputs"][0], "spam")
    assert estimator.class_counts["spam"] == before + 1
    assert estimator.clone().classes == []


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_releases_pickle_opens_whole_and_is_pickled_again_by_public_names(path):
    facts = json.loads(path.with_name("facts.json").read_bytes())[path.name.partition(".")[0]]
    model = pickle.loads(path.read_bytes())
    again = pickle.dumps(model)
    for each in (copy.deepcopy(model), pickle.loads(again), model):
        check(each, facts)
    ours = {name for name in names_in(again) if name.startswith("stream_nb")}
    assert ours - {"stream_nb.sklearn.TextClassifier"} == {"stream_nb.unpickle"}


@pytest.mark.parametrize("name", ["version-1/gaussian", "version-1/adaptive"])
def test_a_former_module_is_found_before_the_package_is_imported(name):
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).classes)"
    data = (HERE / f"{name}.learned.pickle").read_bytes()
    printed = subprocess.check_output([sys.executable, "-c", program], input=data)
    assert printed.strip() == b"['spam', 'ham', 'phish']"


def test_a_pickle_holds_the_model_files_bytes(tmp_path):
    model = pickle.loads((HERE / "version-2/tenants.learned.pickle").read_bytes())
    model.save(tmp_path / "model.snb")
    assert (tmp_path / "model.snb").read_bytes() in pickle.dumps(model)


def test_a_subclass_keeps_its_class_and_its_attributes():
    model = Tuned()
    model.learn_one({"prize": 1}, "spam")
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert (type(twin), twin.alpha, twin.class_counts) == (Tuned, 0.25, {"spam": 1})
        assert twin.notes == ["mine", twin]
    copy.copy(model).learn_one({"noon": 1}, "ham")
    assert model.classes == ["spam"]
