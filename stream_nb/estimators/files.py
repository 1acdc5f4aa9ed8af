"""Saving an estimator, and loading one of whichever class a file holds."""

import inspect
from collections.abc import Mapping
from typing import Any

from stream_nb.estimators.base import Estimator
from stream_nb.estimators.classifier import TextClassifier
from stream_nb.estimators.counts import BernoulliNB, ComplementNB, MultinomialNB
from stream_nb.estimators.tabular import AODE, CategoricalNB, GaussianNB, MultivariateGaussian
from stream_nb.models import loading
from stream_nb.replay import read_model
from stream_nb.settings import refuse_unknown
from stream_nb.state import snapshot
from stream_nb.state.packet import Packet, validating

_ON_ROWS: tuple[type[Estimator[Any, Any]], ...] = (
    MultinomialNB,
    BernoulliNB,
    ComplementNB,
    GaussianNB,
    MultivariateGaussian,
    CategoricalNB,
    AODE,
)


def save(model: Estimator[Any, Any], path: snapshot.File) -> None:
    """Write any stream-nb classifier to a file, with a checksum.

    Parameters
    ----------
    model
        The classifier. Its labels must be of type `str`, `int`, `float` or `bool`.
    path
        A path, which is written atomically, or a file object in binary mode. `load` and the
        commands' `--model` read the result.
    """
    snapshot.save(path, model.state())


def load(path: snapshot.File, keywords: Mapping[str, Any] | None = None) -> Estimator[Any, Any]:
    """Read a classifier, as the class that it was saved from.

    Parameters
    ----------
    path
        A model file, a file object in binary mode, or a state folder, which may be in use. A
        folder gives all that its stream has committed, or on Kafka its newest snapshot.
    keywords
        Keywords to use in place of the saved ones. They may change how the model scores, but not
        what it counts.

    Examples
    --------
    >>> import tempfile, stream_nb
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     stream_nb.save(stream_nb.CategoricalNB(alpha=2), f"{folder}/model.snb")
    ...     model = stream_nb.load(f"{folder}/model.snb", {"unsure_below": 0.5})
    >>> model.alpha, model.unsure_below
    (2.0, 0.5)
    """
    return restore(read_model(path), keywords)


def restore(state: Packet, keywords: Mapping[str, Any] | None = None) -> Estimator[Any, Any]:
    """The estimator that a packet holds."""
    kind: type[Estimator[Any, Any]] = TextClassifier
    if loading.takes_rows(state):
        variant = loading.stored_settings(state).variant
        with validating():
            kind = {candidate.variant: candidate for candidate in _ON_ROWS}[variant]
    refuse_unknown(keywords or {}, inspect.signature(kind).parameters, "load")
    return kind.from_state(state, keywords)
