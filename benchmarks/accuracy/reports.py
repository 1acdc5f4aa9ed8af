"""What true reports of spam do to a trained filter. False ones are among the scenarios."""

import random
from collections.abc import Sequence
from itertools import product
from statistics import mean

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from stream_nb import TextClassifier
from stream_nb.settings import TextVariant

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


def false_alarms(corpus: Corpus, variant: TextVariant, seed: int) -> tuple[float, float]:
    """The percentage of unseen ham that is called spam, before and after 25 padded reports.

    Each report is of a spam that begins with 1,000 characters of ham.
    """
    taught, ham, spam = split(corpus, seed)
    model = TextClassifier(variant)
    model.learn_many(taught.texts, taught.labels)
    before = called_spam(model, ham)
    chance = random.Random(seed)
    taught_ham = [text for text, label in taught if label != "spam"]
    for text in spam[:25]:
        model.learn_one(f"{' '.join(chance.sample(taught_ham, 60))[:1000]} {text}", "spam")
    return before, called_spam(model, ham)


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
    rows: list[Row] = []
    for (name, corpus), variant in product(named.items(), VARIANTS):
        before, after = zip(
            *(false_alarms(corpus, variant, seed) for seed in range(seeds)), strict=True
        )
        rows.append([name, variant, mean(before), mean(after)])
    if rows:
        header = ["Corpus", "Model", "Before", "After 25 padded reports"]
        table("Unseen ham called spam, %", header, rows)
    if {"enron1", "sms_spam"} <= named.keys():
        pair = named["enron1"], named["sms_spam"]
        caught = (
            [variant, mean(campaign_caught(*pair, variant, seed) for seed in range(seeds))]
            for variant in VARIANTS
        )
        table("Missed SMS spam that a mail filter catches after reports", ["Model", "%"], caught)
