"""Error rates when the only labels after an archive are complaints, some of them false."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import orjson

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.peers import vw
from stream_nb import TextClassifier, evaluate

CORPORA = ("enron1", "enron2", "sms_spam", "youtube_spam", "zh_sms")
COMPLAINTS, FEW_FALSE, MANY_FALSE = 0.3, 0.005, 0.02
"""The chance that a wrong verdict draws a complaint, and two chances that a right one does."""

FROZEN: dict[str, Any] = {"complaints": 0}
HEARD: dict[str, Any] = {"complaints": COMPLAINTS, "false_complaints": FEW_FALSE}
MISLED: dict[str, Any] = {"complaints": COMPLAINTS, "false_complaints": MANY_FALSE}
COURSES = {
    "Nothing more": FROZEN,
    "Complaints": HEARD,
    "Complaints, `multinomial`": HEARD | {"variant": "multinomial"},
    "Complaints, 2% false": MISLED,
    "Complaints, 2% false, `multinomial`": MISLED | {"variant": "multinomial"},
    "`--autolearn` and complaints": HEARD | {"autolearn": True},
    "`--autolearn` and complaints, 2% false": MISLED | {"autolearn": True},
    "`--autolearn`, and no complaint at all": FROZEN | {"autolearn": True},
}
PEER_COURSES = ("nothing", "complaints", "silence too")


def error_pct(corpus: Corpus, seeds: int, **settings: Any) -> float:
    """The mean over some seeds of what `stream-nb evaluate` gives with these settings."""
    with warnings.catch_warnings(action="ignore"):  # Some corpora repeat messages.
        runs = range(seeds if settings["complaints"] else 1)
        return mean(evaluate(corpus, seed=seed, **settings)["error_pct"] for seed in runs)


def on_other_ground(trained_on: Corpus, run_on: Corpus, seeds: int) -> tuple[float, float]:
    """A model that starts badly wrong: its errors under complaints, without and with autolearn."""
    model = TextClassifier()
    model.learn_many(trained_on.texts, trained_on.labels)
    without = error_pct(run_on, seeds, model=model, **HEARD)
    return without, error_pct(run_on, seeds, model=model, autolearn=True, **HEARD)


def recorded_peer(path: Path) -> dict[str, dict[str, float]]:
    """By corpus, from lines such as {"corpus": "sms", "vw_tuned": {"nothing": 2.4, …}}."""
    return {
        row["corpus"]: row["vw_tuned"] for row in map(orjson.loads, path.read_bytes().splitlines())
    }


def run_peer(corpus: Corpus, seeds: int) -> dict[str, float]:
    """The tuned Vowpal Wabbit's error % under each of its courses, at its best rate."""
    return {
        course: min(
            mean(_peer_error_pct(corpus, course, rate, seed) for seed in range(seeds))
            for rate in vw.RATES
        )
        for course in PEER_COURSES
    }


def peer_under_complaints(errors: Mapping[str, float]) -> float:
    """The peer's error %, taught either nothing or the complaints, whichever is better."""
    return min(errors["nothing"], errors["complaints"])


def report(corpora: Sequence[Corpus], recorded: Path | None, seeds: int) -> None:
    """Print the tables for corpora of two classes. The peer is run where none is recorded."""
    known = recorded_peer(recorded) if recorded else {}
    chosen = [corpus for corpus in corpora if corpus.name in CORPORA] or corpora
    header = ["Taught", *(corpus.name for corpus in chosen), "Geometric mean"]
    table("Error % under complaints", header, _rows(chosen, known, seeds))

    others = [corpus for corpus in corpora if corpus not in chosen]
    rows: list[Row] = [
        [one.name, error_pct(one, 1, **FROZEN), error_pct(one, 1, autolearn=True, **FROZEN)]
        for one in others
    ]
    if rows:
        table("Error % with no complaint", ["Corpus", "Frozen", "`--autolearn`"], rows)
    named = {corpus.name: corpus for corpus in corpora}
    if {"sms_spam", "youtube_spam"} <= named.keys():
        errors = on_other_ground(named["sms_spam"], named["youtube_spam"], seeds)
        header = ["Trained on", "Run on", "Complaints", "With `--autolearn`"]
        table("Error % on other ground", header, [["sms_spam", "youtube_spam", *errors]])


def _rows(corpora: Sequence[Corpus], known: Mapping[str, Any], seeds: int) -> Iterator[Row]:
    def row(name: str, errors: list[float]) -> Row:
        return [name, *errors, geometric_mean(max(error, 1e-3) for error in errors)]

    peer = [known.get(corpus.name) or run_peer(corpus, seeds) for corpus in corpora]
    yield row("`vw_tuned`: nothing more or complaints", list(map(peer_under_complaints, peer)))
    yield row("`vw_tuned`: complaints and silence", [errors["silence too"] for errors in peer])
    for name, settings in COURSES.items():
        yield row(name, [error_pct(corpus, seeds, **settings) for corpus in corpora])


def _peer_error_pct(corpus: Corpus, course: str, rate: float, seed: int) -> float:
    peer = _Peer(corpus.classes, rate)
    settings = FROZEN if course == "nothing" else HEARD | {"autolearn": course == "silence too"}
    with warnings.catch_warnings(action="ignore"):
        result = evaluate(corpus, variant="multinomial", compare=[peer], seed=seed, **settings)
    error: float = result["models"][-1]["error_pct"]
    return error


class _Peer(vw.VowpalWabbit):
    """The tuned Vowpal Wabbit, as `evaluate` takes another classifier."""

    def __init__(self, classes: Sequence[str], rate: float) -> None:
        super().__init__(classes, vw.distinct_words_and_pairs, f"--learning_rate={rate}")
        self._arguments = classes, rate

    def clone(self) -> "_Peer":
        return _Peer(*self._arguments)

    def __del__(self) -> None:
        self.close()
