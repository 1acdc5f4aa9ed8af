"""The default model on real corpora: against its peers, and under poor teaching."""

import random
import string

import numpy as np
import pytest

from benchmarks.accuracy import figures, teaching
from benchmarks.corpus import Corpus, read_folder
from stream_nb import TextClassifier, evaluate

SPAM = ["enron1", "enron2", "sms_spam", "spamassassin", "telegram_ru", "youtube_spam", "zh_sms"]
TOPICS = ["20newsgroups", "reuters_r8", "thucnews_titles"]


@pytest.fixture(scope="module")
def results(data):
    found = figures.compare(read_folder(data / "corpora"), data / "corpora" / "peers.jsonl", ())
    return {result.corpus.name: result for result in found}


@pytest.mark.parametrize(
    ("names", "metric", "times"),
    [
        (SPAM, "error_pct", 2.0),
        (SPAM, "one_minus_auc_pct", 4.0),
        (SPAM, "log_loss", 3.0),
        (TOPICS, "error_pct", 1.4),
        (TOPICS, "log_loss", 2.0),
    ],
)
def test_times_lower_than_the_best_peer(results, names, metric, times):
    assert figures.mean_times_lower([results[name] for name in names], metric) >= times


@pytest.mark.parametrize("name", SPAM + TOPICS)
def test_no_peer_makes_fewer_errors(results, name):
    assert results[name].times_lower("error_pct") >= 1


@pytest.mark.parametrize("name", SPAM)
def test_poor_teaching_costs_little_more_than_it_costs_multinomial(results, name):
    corpus = results[name].corpus
    errors = teaching.errors(corpus, seeds=2 if corpus.mean_bytes > 1000 else 5)
    ratios = {lesson: ours / textbook for lesson, (ours, textbook) in errors.items()}
    assert ratios.pop(teaching.FLIPPED) <= 1
    assert ratios.pop(teaching.SPARSE) < 1
    assert len(ratios) == 7
    assert max(ratios.values()) <= 1.5, ratios


@pytest.mark.parametrize("name", SPAM)
def test_padding_spam_with_unknown_words_changes_nothing(results, name):
    corpus, pick = results[name].corpus, random.Random(0)
    model = TextClassifier()
    model.learn_many(corpus.texts, corpus.labels)
    spam = [text for text, label in corpus if label == "spam"][-50:]
    padding = " ".join("".join(pick.choices(string.ascii_lowercase, k=9)) for _ in range(200))
    padded = [f"{text} {padding}" for text in spam]
    assert len(spam) == 50
    assert model.predict_many(padded) == model.predict_many(spam)
    np.testing.assert_allclose(
        model.predict_proba_many(padded), model.predict_proba_many(spam), atol=0.01
    )


def test_the_benchmark_scores_as_evaluate_does():
    corpus = Corpus.generate(500)
    summary = evaluate(corpus)
    assert figures.ours(corpus) == pytest.approx({name: summary[name] for name in figures.METRICS})
