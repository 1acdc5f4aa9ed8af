"""The estimators for a table's columns. Features may come and go, and None is a missing value."""

from array import array
from collections.abc import Hashable
from typing import Any

from stream_nb.errors import InputError
from stream_nb.estimators import inputs
from stream_nb.estimators.base import ByLabel, Estimator, Loss
from stream_nb.estimators.inputs import Features
from stream_nb.jit.types import Floats
from stream_nb.models.tabular.base import Names
from stream_nb.models.tabular.categorical import Categorical, OneDependence, Pairs, hash_pair
from stream_nb.models.tabular.gaussian import Correlated, Independent

MAX_PAIRED = 256


class TableEstimator(Estimator):
    def joint_log_likelihood(self, x: Features) -> dict[Any, float]:
        """log P(class) + log P(x | class), for each class."""
        with self._lock:
            scores = self.model.joint_log_likelihood(*self._encode(x))
            return dict(zip(self.classes, scores, strict=True))

    def _run(self, xs: list[Any], labels: list[Hashable], action: int) -> Floats:
        proba: Floats = self.model.run_rows(self._encode_all(xs), labels, action)
        return proba


class NumberEstimator(TableEstimator):
    def __init__(
        self,
        *,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        self._configure(locals())

    def _encode(self, x: Features) -> tuple[Names, "array[float]"]:
        try:
            values = [*x.values()]
        except (AttributeError, TypeError):
            raise inputs.not_features(x) from None
        if not inputs.all_numbers(values):
            x = inputs.present(x)
            inputs.check_numbers(x, -inputs.LARGEST)
            values = [*x.values()]
        return tuple(x), array("d", values)


class GaussianNB(NumberEstimator):
    """Naive Bayes with a normal distribution for each class and feature.

    >>> model = GaussianNB()
    >>> model.learn_many([{"x": 1}, {"x": 2}, {"x": 8}, {"x": 9}], ["low", "low", "high", "high"])
    >>> model.predict_one({"x": 6.5})
    'high'
    """

    variant = "gaussian"
    _model_type = Independent


class MultivariateGaussian(NumberEstimator):
    """One normal distribution for each class, with a full covariance."""

    variant = "multivariate-gaussian"
    _model_type = Correlated


class CategoryEstimator(TableEstimator):
    def __init__(
        self,
        alpha: float = 1.0,
        *,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        self._configure(locals())

    def _encode(self, x: Features) -> tuple[Names, Pairs]:
        try:
            pairs = [hash_pair(name, value) for name, value in x.items() if value is not None]
        except AttributeError:
            raise inputs.not_features(x) from None
        except TypeError as error:
            raise InputError(f"a category must be a string, number or the like: {error}") from None
        return tuple(x), pairs


class CategoricalNB(CategoryEstimator):
    """Naive Bayes over features whose values are categories.

    >>> model = CategoricalNB()
    >>> model.learn_many([{"size": "S"}, {"size": "L"}], ["cat", "horse"])
    >>> model.predict_one({"size": "L", "colour": "grey"})
    'horse'
    """

    variant = "categorical"
    _model_type = Categorical


class AODE(CategoryEstimator):
    """Averaged one-dependence estimators: each category in turn conditions all the others."""

    variant = "aode"
    _model_type = OneDependence

    def _encode(self, x: Features) -> tuple[Names, Pairs]:
        names, pairs = super()._encode(x)
        if len(pairs) > MAX_PAIRED:
            raise InputError(f"aode takes {MAX_PAIRED} features a row; categorical has no limit")
        return names, pairs
