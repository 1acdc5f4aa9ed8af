"""The default model on real corpora: against its peers, and under poor teaching."""

import functools
import random
import string
from statistics import geometric_mean, mean

import numpy as np
import pytest

from benchmarks.accuracy import complaints, figures, metadata, reports, teaching
from benchmarks.corpus import Corpus, read_folder
from stream_nb import TextClassifier, evaluate
from stream_nb.models.counting.tuning import FAMILIAR

SPAM = ["enron1", "enron2", "sms_spam", "spamassassin", "telegram_ru", "youtube_spam", "zh_sms"]
TOPICS = ["20newsgroups", "banking77", "reuters_r8", "thucnews_titles"]


@pytest.fixture(scope="module")
def corpora(data):
    return {one.name: one for name in ("corpora", "harder") for one in read_folder(data / name)}


@pytest.fixture(scope="module")
def results(data, corpora):
    compared = figures.compare(corpora.values(), data / "harder/peers.jsonl", {"spamassassin"})
    return {result.corpus.name: result for result in compared}


@pytest.fixture(scope="module")
def under(corpora):
    """Gives the error % on each corpus of the complaints, when taught in one of the ways."""

    @functools.cache
    def errors(course):
        settings = complaints.COURSES[course]
        return [complaints.error_pct(corpora[name], 3, **settings) for name in complaints.CORPORA]

    return errors


@pytest.mark.parametrize(
    ("names", "metric", "times"),
    [
        (SPAM, "error_pct", 2.0),
        (SPAM, "one_minus_auc_pct", 2.6),
        (SPAM, "log_loss", 2.0),
        (TOPICS, "error_pct", 1.45),
        (TOPICS, "log_loss", 1.4),
    ],
)
def test_times_lower_than_the_best_peer(results, names, metric, times):
    assert figures.mean_times_lower([results[name] for name in names], metric) >= times


@pytest.mark.parametrize("name", SPAM + TOPICS)
def test_no_peer_makes_fewer_errors(results, name):
    assert results[name].times_lower("error_pct") >= 1


@pytest.mark.parametrize("name", reports.CORPORA)
def test_false_and_padded_reports_raise_few_false_alarms_and_can_be_taken_back(corpora, name):
    alarms = reports.false_alarms(corpora[name], "adaptive", seed=0)
    before = alarms.pop(reports.BEFORE)
    assert alarms.pop(reports.TAKEN_BACK) <= before + 0.3
    assert len(alarms) == 3
    assert max(alarms.values()) <= before + 1


def test_thirty_reports_teach_a_mail_filter_another_kind_of_spam(corpora):
    assert reports.campaign_caught(corpora["enron1"], corpora["sms_spam"], "adaptive", 0) >= 80


@pytest.mark.parametrize(
    ("course", "times", "other"),
    [
        ("Complaints", 1.1, "Nothing more"),
        ("Complaints, 2% false", 1, "Complaints, 2% false, `multinomial`"),
        ("`--autolearn` and complaints, 2% false", 1.2, "`--autolearn` and complaints"),
        ("`--autolearn`, and no complaint at all", 1, "Nothing more"),
    ],
)
def test_errors_under_complaints(under, course, times, other):
    assert geometric_mean(under(course)) <= times * geometric_mean(under(other))


def test_autolearn_makes_under_half_the_errors_of_the_peer(data, under):
    recorded = complaints.recorded_peer(data / "harder/peers-complaints.jsonl")
    peer = [complaints.peer_under_complaints(recorded[name]) for name in complaints.CORPORA]
    assert geometric_mean(peer) >= 2.2 * geometric_mean(under("`--autolearn` and complaints"))


@pytest.mark.parametrize("name", SPAM)
def test_autolearn_does_not_run_away_when_nobody_complains(corpora, name):
    frozen = complaints.error_pct(corpora[name], 1, complaints=0)
    assert complaints.error_pct(corpora[name], 1, complaints=0, autolearn=True) <= 1.25 * frozen


def test_autolearn_hardly_slows_a_model_that_starts_badly_wrong(corpora):
    without, with_it = complaints.on_other_ground(corpora["sms_spam"], corpora["youtube_spam"], 3)
    assert with_it <= 1.2 * without


@pytest.mark.parametrize(("tenants", "most"), [(10, 2.5), (100, 4.5)])
def test_tenants_who_disagree_get_their_own_verdicts(corpora, tenants, most):
    runs = [metadata.layered(corpora["reuters_r8"], tenants, seed) for seed in range(3)]
    assert mean(runs) <= most


def test_tenants_who_agree_lose_little(corpora, results):
    runs = [metadata.layered(corpora["enron1"], 100, seed) for seed in range(2)]
    assert mean(runs) <= 1.1 * results["enron1"].ours["error_pct"]


def test_one_tenant_cannot_spoil_the_others_verdicts(corpora):
    before, after, its_own = metadata.spoiled(corpora["enron1"], seed=0).values()
    assert after < before + 0.5
    assert its_own > 95


@pytest.mark.parametrize(
    ("field", "times"), [*zip(metadata.FIELDS, (2 / 3, 1.05, 1.05, 1), strict=True)]
)
def test_a_telling_field_helps_and_a_useless_one_does_no_harm(corpora, results, field, times):
    runs = [
        metadata.with_field(corpora["youtube_spam"], metadata.FIELDS[field], s) for s in range(3)
    ]
    assert mean(runs) <= times * results["youtube_spam"].ours["error_pct"] + 1e-9


@pytest.mark.parametrize("name", SPAM)
def test_poor_teaching_costs_little_more_than_it_costs_multinomial(corpora, name):
    corpus = corpora[name]
    errors = teaching.errors(corpus, seeds=2 if corpus.mean_bytes > 5000 else 5)
    ratios = {course: ours / textbook for course, (ours, textbook) in errors.items()}
    assert ratios.pop(teaching.FLIPPED) <= 1
    assert ratios.pop(teaching.SPARSE) < 1
    assert len(ratios) == 7
    assert max(ratios.values()) <= 1.5, ratios


@pytest.mark.parametrize("name", SPAM)
def test_padding_spam_with_unknown_words_changes_no_verdict(corpora, name):
    corpus = corpora[name]
    pick = random.Random(0)
    model = TextClassifier()
    model.learn_many(corpus.texts, corpus.labels)
    spam = [text for text, label in corpus if label == "spam"][-50:]
    padding = " ".join("".join(pick.choices(string.ascii_lowercase, k=9)) for _ in range(200))
    padded = [f"{text} {padding}" for text in spam]
    assert len(spam) == 50
    assert model.predict_many(padded) == model.predict_many(spam)
    before, after = (model.predict_proba_many(texts).max(axis=1) for texts in (spam, padded))
    is_familiar = np.array([model.familiarity_one(text) >= FAMILIAR for text in padded])
    # A random word may have a known piece. A spam of a few words is lost in them, and is unsure.
    np.testing.assert_allclose(after[is_familiar], before[is_familiar], atol=0.05)
    assert is_familiar.mean() >= 0.75


def test_the_benchmark_scores_as_evaluate_does():
    corpus = Corpus.generate(500)
    summary = evaluate(corpus)
    assert figures.ours(corpus) == pytest.approx({name: summary[name] for name in figures.METRICS})
