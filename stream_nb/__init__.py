"""Naive Bayes that learns from a stream, one message at a time.

`TextClassifier` is the model that the commands run, and `evaluate` measures it on your messages.
`Stream` runs it on any queue, with late labels and a state folder.
Names are imported when first used, so that `stream-nb --help` loads neither numba nor river.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_nb.errors import DamagedError, InputError, SettingsError, StateError, StreamNBError
    from stream_nb.estimators.base import Verdict
    from stream_nb.estimators.classifier import TextClassifier
    from stream_nb.estimators.counts import BernoulliNB, ComplementNB, MultinomialNB
    from stream_nb.estimators.files import load, save
    from stream_nb.estimators.tabular import AODE, CategoricalNB, GaussianNB, MultivariateGaussian
    from stream_nb.evaluation import Evaluation, evaluate
    from stream_nb.models.explain import Explanation
    from stream_nb.stream import Stream

    __version__: str

__all__ = [
    "AODE",
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "DamagedError",
    "Evaluation",
    "Explanation",
    "GaussianNB",
    "InputError",
    "MultinomialNB",
    "MultivariateGaussian",
    "SettingsError",
    "StateError",
    "Stream",
    "StreamNBError",
    "TextClassifier",
    "Verdict",
    "__version__",
    "evaluate",
    "load",
    "save",
    "unpickle",
]

_EXPORTS = {
    "errors": ("DamagedError", "InputError", "SettingsError", "StateError", "StreamNBError"),
    "estimators.base": ("Verdict",),
    "estimators.classifier": ("TextClassifier",),
    "estimators.counts": ("BernoulliNB", "ComplementNB", "MultinomialNB"),
    "estimators.files": ("load", "save"),
    "estimators.tabular": ("AODE", "CategoricalNB", "GaussianNB", "MultivariateGaussian"),
    "evaluation": ("Evaluation", "evaluate"),
    "models.explain": ("Explanation",),
    "state.packet": ("Packet",),  # Only for the pickles that name it in a former module.
    "stream": ("Stream",),
}

_FORMER_MODULES = (
    "classifier",
    "container",
    "models.estimators",
    "models.estimators.counts",
    "models.estimators.tables",
)
"""Modules that are gone, but that a release's pickles name. This module stands in for each.

When `state.packet`, `estimators.classifier`, `.counts` or `.tabular` moves, it must be added.
"""
sys.modules.update({f"{__name__}.{name}": sys.modules[__name__] for name in _FORMER_MODULES})


def unpickle(kind: str | type) -> Any:
    """Make the blank estimator that `pickle` then fills. Every pickle of one names this function.

    `kind` is the name of one of this package's estimators, or a subclass of one.
    """
    return object.__new__(__getattr__(kind) if isinstance(kind, str) else kind)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("stream-nb")
    if name in ("errors", "sklearn"):
        return import_module(f"{__name__}.{name}")
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
