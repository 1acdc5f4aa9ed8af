"""The classifiers of a table's rows. Features may come and go, and any value may be missing."""

from collections.abc import Collection, Hashable
from typing import Any, cast

from stream_nb.estimators.base import ByLabel, Estimator, Loss
from stream_nb.models import loading
from stream_nb.models.protocol import Row
from stream_nb.models.tabular.base import TabularModel
from stream_nb.models.tabular.categorical import Categorical
from stream_nb.settings import ModelSettings
from stream_nb.state.packet import Packet


class TabularEstimator(Estimator[Row, TabularModel[Any]]):
    """What the classifiers of numbers and of categories share."""

    def joint_log_likelihood(self, x: Row) -> dict[Any, float]:
        """Return log P(class) + log P(x | class) for the row `x`, by class."""
        with self._lock:
            scores = self.model.joint_log_likelihood(self._label_fields.strip(x))
            return dict(zip(self.classes, scores, strict=True))

    def _make_model(self, settings: ModelSettings, state: Packet | None) -> TabularModel[Any]:
        model = loading.restore(state, settings) if state else loading.create(settings)
        return cast(TabularModel[Any], model)


class NumberEstimator(TabularEstimator):
    """The keywords of the classifiers whose rows hold numbers."""

    def __init__(
        self,
        *,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        classes: Collection[Hashable] | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        super().__init__(
            prior_alpha=prior_alpha,
            priors=priors,
            classes=classes,
            loss=loss,
            threshold=threshold,
            unsure_below=unsure_below,
        )


class GaussianNB(NumberEstimator):
    """Naive Bayes with a normal distribution for each class and feature.

    An input is a dict from names to numbers. A feature that was never learned is no evidence.

    Parameters
    ----------
    prior_alpha, priors, classes, loss, threshold, unsure_below
        As for `TextClassifier`.

    Examples
    --------
    >>> from stream_nb import GaussianNB
    >>> model = GaussianNB()
    >>> model.learn_many([{"x": 1}, {"x": 2}, {"x": 8}, {"x": 9}], ["low", "low", "high", "high"])
    >>> model.predict_one({"x": 6.5})
    'high'
    """

    variant = "gaussian"


class MultivariateGaussian(NumberEstimator):
    """One normal distribution for each class, with a full covariance.

    An input is a dict from names to numbers, with at most 256 names in all. A class needs more
    rows than features before its covariance means much.

    Parameters
    ----------
    prior_alpha, priors, classes, loss, threshold, unsure_below
        As for `TextClassifier`.

    Examples
    --------
    Each feature alone says nothing here, but their correlation does:

    >>> from stream_nb import MultivariateGaussian
    >>> model = MultivariateGaussian()
    >>> for n in range(-3, 4):
    ...     model.learn_one({"x": n, "y": n}, "rising")
    ...     model.learn_one({"x": n, "y": -n}, "falling")
    >>> model.predict_one({"x": 2, "y": -1.5})
    'falling'
    """

    variant = "multivariate-gaussian"


class CategoryEstimator(TabularEstimator):
    """What the classifiers whose rows hold categories share."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        classes: Collection[Hashable] | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        super().__init__(
            alpha=alpha,
            prior_alpha=prior_alpha,
            priors=priors,
            classes=classes,
            loss=loss,
            threshold=threshold,
            unsure_below=unsure_below,
        )

    def p_feature_given_class(self, f: Hashable, v: Hashable, c: Hashable) -> float:
        """Return the smoothed probability that the feature `f` has the value `v` in class `c`."""
        with self._lock:
            return self._of_class(c, cast(Categorical, self.model).likelihoods(f, v))


class CategoricalNB(CategoryEstimator):
    """Naive Bayes over features whose values are categories.

    An input is a dict from names to values such as strings, numbers or tuples. A value that was
    never learned is no evidence.

    Parameters
    ----------
    alpha
        Added to every count. 0 is maximum likelihood.
    prior_alpha, priors, classes, loss, threshold, unsure_below
        As for `TextClassifier`.

    Examples
    --------
    >>> from stream_nb import CategoricalNB
    >>> model = CategoricalNB()
    >>> model.learn_many([{"size": "S"}, {"size": "L"}], ["cat", "horse"])
    >>> model.predict_one({"size": "L", "colour": "grey"})
    'horse'
    """

    variant = "categorical"


class AODE(CategoryEstimator):
    """Averaged one-dependence estimators: each category in turn conditions all the others.

    An input is as for `CategoricalNB`, with at most 256 features. Memory grows with the pairs of
    values that are seen together.

    Parameters
    ----------
    alpha
        Added to every count. 0 is maximum likelihood.
    prior_alpha, priors, classes, loss, threshold, unsure_below
        As for `TextClassifier`.

    Examples
    --------
    It learns XOR, which naive Bayes cannot:

    >>> from stream_nb import AODE
    >>> model = AODE()
    >>> for a, b in [(0, 0), (0, 1), (1, 0), (1, 1)]:
    ...     model.learn_one({"a": a, "b": b}, a != b)
    >>> model.predict_one({"a": 1, "b": 0}), model.predict_one({"a": 1, "b": 1})
    (True, False)
    """

    variant = "aode"
