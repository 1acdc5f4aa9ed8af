import doctest
import json
import math
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict

import stream_nb
from stream_nb import TextClassifier
from stream_nb.errors import InputError, SettingsError
from stream_nb.models import loading
from stream_nb.settings import DecisionSettings, ModelSettings, TabularVariant, TextVariant
from stream_nb.state import snapshot
from tests import streams

TEXTS = ["win a prize now", "lunch at noon?", "claim your prize", "see you at lunch", "reset it"]
LABELS = ["spam", "ham", "spam", "ham", "phish"]
every_variant = pytest.mark.parametrize("variant", get_args(TextVariant))


def trained(variant="adaptive", **keywords):
    model = TextClassifier(variant, **keywords)
    model.learn_many(TEXTS, LABELS)
    return model


def loaded_by(statement):
    script = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_imports_are_lazy():
    assert not loaded_by("import stream_nb") & {"numba", "numpy", "river"}
    assert not loaded_by("import stream_nb.estimators.classifier") & {"pandas", "river.naive_bayes"}
    assert "river" not in loaded_by("import stream_nb.models.loading")


def test_every_export_exists():
    assert all(getattr(stream_nb, name) for name in dir(stream_nb))
    assert {"InputError", "Explanation", "Verdict", "__version__"} <= {*dir(stream_nb)}
    assert not hasattr(stream_nb, "Missing")


def test_the_keywords_are_the_settings_with_their_defaults():
    defaults = asdict(ModelSettings()) | asdict(DecisionSettings())
    defaults |= {"feature_fields": defaults.pop("feature_field"), "text_fields": ()}
    defaults.pop("recipe", None)
    defaults.pop("embedding_digest")
    defaults.pop("columns", None)
    expected = {name: None if value in ({}, ()) else value for name, value in defaults.items()}
    assert TextClassifier()._get_params() == expected


@every_variant
def test_unknown_words_get_the_same_answer_twice_and_change_nothing(variant):
    model = trained(variant)
    before = model.digest()
    assert model.predict_proba_one("qq zz") == model.predict_proba_one("qq zz")
    assert model.predict_proba_one("qq zz") == model.predict_proba_one("")
    assert model.digest() == before


@every_variant
def test_a_message_of_two_words_is_learned_and_scored(variant):
    model = TextClassifier(variant)
    model.learn_many(["see you", "claim prize"], ["ham", "spam"])
    assert model.predict_one("claim prize") == "spam"


@every_variant
def test_a_confident_mistake_is_learned(variant):
    model, text = TextClassifier(variant), "see you at lunch with the team today"
    model.learn_many([text, "win a prize now"] * 200, ["ham", "spam"] * 200)
    before = model.predict_proba_one(text)
    assert before["ham"] > 0.999
    model.learn_one(text, "spam")
    assert model.class_counts["spam"] == 201
    assert model.predict_proba_one(text)["spam"] > before["spam"]


def test_only_adaptive_needs_a_weight_to_unlearn():
    model = trained("multinomial")
    model.unlearn_one("reset it", "phish")
    assert model.classes == ["spam", "ham"]
    with pytest.raises(InputError, match="weight"):
        trained().unlearn_one("reset it", "phish")


@every_variant
@pytest.mark.parametrize("text", ["Claim a PRIZE, a prize at lunch, qq", "reset", "", "qq"])
def test_contributions_add_up_to_the_log_odds(variant, text):
    model = trained(variant)
    proba, why = model.predict_proba_one(text), model.explain_one(text)
    assert why.label == model.predict_one(text)
    assert proba[why.runner_up] == pytest.approx(sorted(proba.values())[-2])
    assert why.log_odds == pytest.approx(math.log(proba[why.label] / proba[why.runner_up]))
    assert why.base + sum(why.words.values()) == pytest.approx(why.log_odds)
    assert all(word in text and "qq" not in word for word in why.words)
    short = json.loads(json.dumps(why.as_json(limit=1)))
    assert short["base"] + sum(short["words"].values()) + short["rest"] == pytest.approx(
        why.log_odds
    )


def test_an_explanation_is_of_the_label_that_was_said():
    why = trained("multinomial", threshold={"spam": 1000}).explain_one("prize at prize")
    assert (why.label, why.runner_up) == ("ham", "spam")
    assert why.log_odds < 0
    assert list(why.words) == ["prize", "at"]
    assert TextClassifier().explain_one("prize") == (None, None, 0, 0, {})


def test_batches_may_be_series_arrays_or_generators():
    for wrap in (pd.Series, np.array, iter):
        model = TextClassifier()
        model.learn_many(wrap(TEXTS), wrap(LABELS))
        assert (model.predict_proba_many(wrap(TEXTS)) == trained().predict_proba_many(TEXTS)).all()
        assert {type(label) for label in model.classes} == {str}


def test_loading_may_change_the_scoring_but_not_the_features(tmp_path):
    path = tmp_path / "model.snb"
    trained("multinomial", stop_words={"a", "at"}, threshold={"spam": 9}).save(path)
    model = TextClassifier.load(path, alpha=0.5, threshold={"spam": 2})
    assert (model.alpha, model.threshold, model.stop_words) == (0.5, {"spam": 2}, ("a", "at"))
    for name, value in [("ngrams", 3), ("variant", "gaussian"), ("mail", True), ("alfa", 1)]:
        with pytest.raises(SettingsError, match=name):
            TextClassifier.load(path, **{name: value})


def test_a_workers_snapshot_loads_as_a_text_classifier(tmp_path):
    snapshot.SnapshotStore(tmp_path).add(trained().model.state())
    assert TextClassifier.load(tmp_path).predict_one("a prize") == "spam"


def test_a_model_of_dicts_is_not_taken_for_one_of_text(tmp_path):
    stream_nb.save(stream_nb.MultinomialNB(), tmp_path / "model.snb")
    with pytest.raises(InputError, match="model of rows"):
        TextClassifier.load(tmp_path / "model.snb")


@pytest.mark.parametrize("variant", get_args(TextVariant) + get_args(TabularVariant))
def test_every_variant_is_made_from_settings(variant):
    settings = ModelSettings(variant=variant, prior_alpha=2)
    model = loading.restore(loading.create(settings).state())
    assert (model.settings, model.takes_rows) == (settings, variant in get_args(TabularVariant))


def test_a_setting_that_a_variant_would_ignore_is_refused():
    with pytest.raises(SettingsError, match="gaussian has no setting half_life"):
        loading.create(ModelSettings(variant="gaussian", half_life=100))


def test_only_like_models_merge():
    with pytest.raises(SettingsError, match="variant"):
        trained().merge(trained("bernoulli"))
    with pytest.raises(SettingsError, match="MultinomialNB"):
        trained("multinomial").merge(stream_nb.MultinomialNB())


@pytest.mark.parametrize("name", ["python.md", "models.md"])
def test_the_manuals_examples_run(name, tmp_path, monkeypatch):
    page = Path(__file__).resolve().parents[2] / "docs" / name
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed


CALLS = {
    "predict": lambda model, text, _: model.predict_proba_one(text),
    "learn": lambda model, text, label: model.learn_one(text, label),
    "learn twice over": lambda model, text, label: model.learn_one(text, label, 2),
    "learn a batch": lambda model, text, label: model.learn_many([f"{text} too"], [label]),
    "predict a batch": lambda model, *_: model.predict_proba_many(["prize b"]).tolist(),
    "explain": lambda model, *_: len(model.classes) > 1 and model.explain_one("lunch").log_odds,
    "merge": lambda model, *_: model.merge(model.clone(include_attributes=True)),
    "look at a word": lambda model, _, label: model.p_feature_given_class("a", label),
}


@given(
    streams.variants,
    st.lists(st.tuples(streams.texts, streams.labels, st.sampled_from([*CALLS])), max_size=30),
)
def test_learning_a_text_that_was_just_predicted_is_as_learning_it_afresh(variant, script):
    """Only the very same string is taken for the one before, so one of the models gets copies."""
    same, afresh = (TextClassifier(variant, max_tokens=40, half_life=20) for _ in range(2))
    for text, label, between in script:
        text += " two words"
        for name in ("predict", between, "learn"):
            copy = text.encode().decode()
            assert CALLS[name](same, text, label) == CALLS[name](afresh, copy, label)
    assert same.digest() == afresh.digest()
