"""Naive Bayes that learns from a stream, one message at a time.

Names are imported when first used, so that `stream-nb --help` loads neither numba nor river.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_nb.estimators.classifier import TextClassifier, load, save
    from stream_nb.estimators.counts import BernoulliNB, ComplementNB, MultinomialNB
    from stream_nb.estimators.tabular import AODE, CategoricalNB, GaussianNB, MultivariateGaussian
    from stream_nb.evaluation import evaluate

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
    "AODE": "estimators.tabular",
    "BernoulliNB": "estimators.counts",
    "CategoricalNB": "estimators.tabular",
    "ComplementNB": "estimators.counts",
    "GaussianNB": "estimators.tabular",
    "MultinomialNB": "estimators.counts",
    "MultivariateGaussian": "estimators.tabular",
    "TextClassifier": "estimators.classifier",
    "evaluate": "evaluation",
    "load": "estimators.classifier",
    "save": "estimators.classifier",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
