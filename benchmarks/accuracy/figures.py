"""Predict every message, then learn it, from an empty model: error, 1 - AUC and log loss."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import orjson

from benchmarks import peers
from benchmarks.corpus import Corpus
from stream_nb import TextClassifier
from stream_nb.evaluation.metrics import LEAST_PROBABILITY, Roc
from stream_nb.jit.types import Floats, Indices

METRICS = {"error_pct": "Error %", "one_minus_auc_pct": "1 - AUC %", "log_loss": "Log loss"}
Figures = dict[str, float]


@dataclass(frozen=True)
class Result:
    """Our figures on one corpus, and each peer's."""

    corpus: Corpus
    ours: Figures
    peers: dict[str, Figures]

    def best_peer(self, metric: str) -> tuple[float, str]:
        return min((its[metric], name) for name, its in self.peers.items() if metric in its)

    def times_lower(self, metric: str) -> float:
        return self.best_peer(metric)[0] / max(self.ours[metric], LEAST_PROBABILITY)


def mean_times_lower(results: Iterable[Result], metric: str) -> float:
    return geometric_mean(result.times_lower(metric) for result in results)


def ours(corpus: Corpus, **keywords: Any) -> Figures:
    proba = TextClassifier(**keywords).predict_then_learn(corpus.texts, corpus.labels)
    return of_scores(corpus, proba)


def of_scores(corpus: Corpus, proba: Floats) -> Figures:
    """The figures of any classifier's probabilities, in the order of `corpus.classes`."""
    return _figures(proba, _truth(corpus))


def run_peers(corpus: Corpus) -> dict[str, Figures]:
    """Each peer's figures: for each measure, those of its best run."""
    by_peer = {}
    for name, peer in peers.peers_for(corpus).items():
        runs = [_peer_figures(corpus, run, only_ranks=peer.only_ranks) for run in peer.runs]
        by_peer[name] = {metric: min(run[metric] for run in runs) for metric in runs[0]}
    return by_peer


def recorded_peers(path: Path) -> dict[str, dict[str, Figures]]:
    """By corpus, from lines such as {"corpus": "sms", "peers": {"vw_words": {"error_pct": 2}}}."""
    rows = map(orjson.loads, path.read_bytes().splitlines())
    return {row["corpus"]: row["peers"] for row in rows}


def compare(corpora: Iterable[Corpus], recorded: Path | None, mail: Container[str]) -> list[Result]:
    """The peers are run on the corpora that have no recorded figures. `mail` names raw mail."""
    known = recorded_peers(recorded) if recorded else {}
    return [
        Result(one, ours(one, mail=one.name in mail), known.get(one.name) or run_peers(one))
        for one in corpora
    ]


def _peer_figures(corpus: Corpus, run: peers.Run, *, only_ranks: bool) -> Figures:
    proba = np.array(list(run(corpus)))
    truth = _truth(corpus)
    figures = _figures(proba, truth)
    if only_ranks:
        figures["error_pct"] = _error_in_hindsight(proba, truth)
        del figures["log_loss"]
    return figures


def _truth(corpus: Corpus) -> Indices:
    numbers = {label: number for number, label in enumerate(corpus.classes)}
    return np.array([numbers[label] for label in corpus.labels])


def _figures(proba: Floats, truth: Indices) -> Figures:
    """The metrics of some scores, as `stream-nb evaluate` defines them."""
    chances = proba[np.arange(len(truth)), truth]
    firsts = np.unique(truth, return_index=True)[1]
    figures = {
        "error_pct": 100 * np.mean((proba.argmax(axis=1) != truth) | (chances == 0)),
        "log_loss": -np.log(np.delete(chances, firsts).clip(LEAST_PROBABILITY)).mean(),
    }
    if len(firsts) == 2:
        figures["one_minus_auc_pct"] = 100 * (1 - _roc(proba, truth).area())
    return {metric: float(value) for metric, value in figures.items()}


def _roc(proba: Floats, truth: Indices) -> Roc:
    odds = np.diff(np.log(proba.clip(1e-300))).ravel()
    odds[: truth.argmax() + 1] = 0  # Even, until both classes are known.
    return Roc.of(odds, truth == 1)


def _error_in_hindsight(proba: Floats, truth: Indices) -> float:
    """At the best fixed threshold."""
    roc = _roc(proba, truth)
    share = truth.mean()
    return float(100 * (roc.false * (1 - share) + (1 - roc.true) * share).min())
