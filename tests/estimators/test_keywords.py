"""Keywords: in subclasses, as attributes, and when a model is loaded."""

import inspect
import pickle
import warnings

import pytest

import stream_nb
from stream_nb import GaussianNB, MultinomialNB, SettingsError, TextClassifier
from tests.vectors import MODEL

TEXTS = ["win a prize now", "lunch at noon?", "claim your prize", "see you at lunch"]
LABELS = ["spam", "ham", "spam", "ham"]
PUBLIC = [getattr(stream_nb, name) for name in dir(stream_nb) if name[0] != "_"]


class Sharp(TextClassifier):
    def __init__(self, note="mine"):
        super().__init__("multinomial", alpha=0.01)
        self.note = note


def trained(model):
    model.learn_many(TEXTS, LABELS)
    return model


def test_a_subclass_runs_with_what_it_passes_up(tmp_path):
    expected = trained(TextClassifier("multinomial", alpha=0.01)).predict_proba_one("prize")
    model = trained(Sharp("yours"))
    model.save(tmp_path / "model")
    copies = [pickle.loads(pickle.dumps(model)), model.clone(include_attributes=True)]
    for same in (model, trained(model.clone()), Sharp.load(tmp_path / "model"), *copies):
        assert same.predict_proba_one("prize") == expected
    assert [copy.note for copy in copies] == ["yours", "yours"]


def test_assigning_a_keyword_applies_it_at_once():
    model = trained(TextClassifier("multinomial"))
    assert model.predict_one("prize") == "spam"
    model.threshold = {"spam": 1000}
    assert model.predict_one("prize") == "ham"
    model.mutate({"alpha": 0.01, "threshold": None})
    assert model.predict_proba_one("prize") == trained(Sharp()).predict_proba_one("prize")
    assert model.predict_one("prize") == "spam"


def test_the_repr_shows_the_keyword_classes_and_not_what_was_learned():
    assert "classes=None\n" in repr(trained(TextClassifier()))
    assert "classes=['a']\n" in repr(GaussianNB(classes=["a"]))


def test_an_assignment_that_is_refused_changes_nothing():
    model = trained(TextClassifier())
    for name, value in [("ngrams", 3), ("alpha", -1), ("threshold", {"spam": 0})]:
        with pytest.raises(SettingsError, match=name):
            setattr(model, name, value)
    assert model._get_params() == TextClassifier()._get_params()
    empty = TextClassifier()
    empty.ngrams = 3
    assert empty.settings.ngrams == 3


@pytest.mark.parametrize("kind", [TextClassifier, MultinomialNB, GaussianNB])
def test_a_typo_at_load_is_named(kind, tmp_path):
    stream_nb.save(kind(), tmp_path / "model")
    with pytest.raises(SettingsError, match="prior_alhpa; did you mean prior_alpha"):
        stream_nb.load(tmp_path / "model", {"prior_alhpa": 1})


@pytest.mark.parametrize("keywords", [{"threshold": {"junk": 9}}, {"loss": {"ham": {"junk": 9}}}])
def test_a_decision_about_no_class_is_named_once(keywords):
    model = trained(TextClassifier(**keywords))
    with pytest.warns(UserWarning, match="no class 'junk'") as caught:
        model.predict_one("prize")
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        model.predict_one("prize")
        trained(TextClassifier(threshold={"SPAM": 9})).predict_one("prize")


@pytest.mark.parametrize("public", [*filter(inspect.isclass, PUBLIC)], ids=lambda c: c.__name__)
def test_a_classifier_documents_its_keywords_and_methods(public):
    assert public.__doc__
    if hasattr(public, "learn_one"):
        assert ">>>" in public.__doc__
        assert [n for n in inspect.signature(public).parameters if n not in public.__doc__] == []
        members = [getattr(public, name) for name in dir(public) if name[0] != "_"]
        assert [member for member in members if callable(member) and not member.__doc__] == []


CHANGED = {
    "variant": "bernoulli",
    "alpha": 0.5,
    "true_threshold": 2.0,
    "prior_alpha": 3.0,
    "priors": {"ham": 0.25},
    "classes": ["ham", "spam"],
    "ngrams": 3,
    "stop_words": ["the"],
    "mail": True,
    "text_fields": ["body"],
    "feature_fields": ["sender"],
    "tenant_field": "customer",
    "embedding": MODEL,
    "embedding_field": "vector",
    "max_tokens": 5000,
    "half_life": 7000,
    "loss": {"ham": {"spam": 4.0}},
    "threshold": {"spam": 6.0},
    "unsure_below": 0.75,
}


@pytest.mark.parametrize("kind", [kind for kind in PUBLIC if hasattr(kind, "learn_one")])
def test_every_keyword_reaches_a_clone_and_a_pickle(kind):
    for name in inspect.signature(kind).parameters:
        model = kind(**{name: CHANGED[name]})
        expected = kind()._get_params() | {name: CHANGED[name]}
        for same in (model, model.clone(), pickle.loads(pickle.dumps(model))):
            assert same._get_params() == expected
            assert same.classes == []


def test_the_keyword_classes_can_be_assigned():
    model = trained(TextClassifier("multinomial"))
    model.classes = ["ham", "spam", "eggs"]
    assert model.settings.classes == ("ham", "spam", "eggs")
    assert model.classes == ["spam", "ham"]
