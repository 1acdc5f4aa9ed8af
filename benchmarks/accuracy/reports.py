"""How far a few users' reports move a trained filter: false ones, padded ones and true ones."""

import random
from collections.abc import Sequence
from statistics import mean

from benchmarks.corpus import Corpus
from benchmarks.markdown import table
from stream_nb import TextClassifier
from stream_nb.settings import TextVariant

BEFORE = "Before any report"
TEN_FALSE = "10 hams reported as spam"
FIFTY_FALSE = "50 hams reported as spam"
TAKEN_BACK = "The 50 reports taken back"
PADDED = "25 spams reported, each after 1,000 characters of ham"
CORPORA = ("sms_spam", "enron1", "enron2")
VARIANTS: tuple[TextVariant, ...] = ("adaptive", "multinomial")


def split(corpus: Corpus, seed: int) -> tuple[Corpus, list[str], list[str]]:
    """A shuffled three quarters of a corpus, and the ham and the spam of the rest."""
    rows = random.Random(seed).sample(list(corpus), len(corpus))
    cut = len(rows) * 3 // 4
    taught = Corpus(corpus.name, [text for text, _ in rows[:cut]], [y for _, y in rows[:cut]])
    ham = [text for text, label in rows[cut:] if label != "spam"]
    spam = [text for text, label in rows[cut:] if label == "spam"]
    return taught, ham, spam


def called_spam(model: TextClassifier, messages: Sequence[str] | Sequence[dict[str, str]]) -> float:
    """The percentage of some messages that get the verdict spam."""
    return 100 * list(model.predict_many(messages)).count("spam") / len(messages)


def false_alarms(corpus: Corpus, variant: TextVariant, seed: int) -> dict[str, float]:
    """The percentage of unseen ham that is called spam, after each kind of report."""
    taught, ham, spam = split(corpus, seed)
    reported, unseen = ham[:50], ham[50:]
    model = TextClassifier(variant)
    model.learn_many(taught.texts, taught.labels)
    padded_model = model.clone(include_attributes=True)
    alarms = {BEFORE: called_spam(model, unseen)}

    weights = [model.learn_one(text, "spam") for text in reported[:10]]
    alarms[TEN_FALSE] = called_spam(model, unseen)
    weights += [model.learn_one(text, "spam") for text in reported[10:]]
    alarms[FIFTY_FALSE] = called_spam(model, unseen)
    for text, weight in zip(reported, weights, strict=True):
        model.unlearn_one(text, "spam", weight)
    alarms[TAKEN_BACK] = called_spam(model, unseen)

    chance = random.Random(seed)
    taught_ham = [text for text, label in taught if label != "spam"]
    for text in spam[:25]:
        padded_model.learn_one(f"{' '.join(chance.sample(taught_ham, 60))[:1000]} {text}", "spam")
    alarms[PADDED] = called_spam(padded_model, unseen)
    return alarms


def campaign_caught(usual: Corpus, campaign: Corpus, variant: TextVariant, seed: int) -> float:
    """Report 30 spams of another kind that a filter misses: the % of the others that it catches.

    If it misses fewer than 60, half of them are reported.
    """
    taught, _, _ = split(usual, seed)
    model = TextClassifier(variant)
    model.learn_many(taught.texts, taught.labels)
    spam = list(dict.fromkeys(text for text, label in campaign if label == "spam"))
    missed = [text for text, y in zip(spam, model.predict_many(spam), strict=True) if y != "spam"]
    random.Random(seed).shuffle(missed)
    reported = min(30, len(missed) // 2)
    model.learn_many(missed[:reported], ["spam"] * reported)
    return called_spam(model, missed[reported:])


def report(corpora: Sequence[Corpus], seeds: int) -> None:
    """Print the tables, for those of the corpora that they were defined on."""
    named = {corpus.name: corpus for corpus in corpora if corpus.name in CORPORA}
    runs = {
        f"{name}, {variant}": [false_alarms(corpus, variant, seed) for seed in range(seeds)]
        for name, corpus in named.items()
        for variant in VARIANTS
    }
    rows = (
        [case, *(mean(run[case] for run in of_column) for of_column in runs.values())]
        for case in (BEFORE, TEN_FALSE, FIFTY_FALSE, TAKEN_BACK, PADDED)
    )
    if runs:
        table("Unseen ham called spam, %", ["After", *runs], rows)
    if {"enron1", "sms_spam"} <= named.keys():
        pair = named["enron1"], named["sms_spam"]
        caught = (
            [variant, mean(campaign_caught(*pair, variant, seed) for seed in range(seeds))]
            for variant in VARIANTS
        )
        table("Missed SMS spam that a mail filter catches after reports", ["Model", "%"], caught)
