"""Naive Bayes that learns from a stream, one message at a time.

Names are imported when first used, so that `stream-nb --help` loads neither numba nor river.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_nb.classifier import TextClassifier, load, save
    from stream_nb.evaluation import evaluate
    from stream_nb.models.estimators.counts import BernoulliNB, ComplementNB, MultinomialNB
    from stream_nb.models.estimators.tables import (
        AODE,
        CategoricalNB,
        GaussianNB,
        MultivariateGaussian,
    )

__all__ = [
    "AODE",
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "MultinomialNB",
    "MultivariateGaussian",
    "TextClassifier",
    "evaluate",
    "load",
    "save",
]

_HOMES = {
    "AODE": "models.estimators.tables",
    "BernoulliNB": "models.estimators.counts",
    "CategoricalNB": "models.estimators.tables",
    "ComplementNB": "models.estimators.counts",
    "GaussianNB": "models.estimators.tables",
    "MultinomialNB": "models.estimators.counts",
    "MultivariateGaussian": "models.estimators.tables",
    "TextClassifier": "classifier",
    "evaluate": "evaluation",
    "load": "classifier",
    "save": "classifier",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
