"""The textbook models, on dicts of counts."""

from collections.abc import Collection, Hashable
from typing import Any, cast

from river.base import tags

from stream_nb.estimators import inputs
from stream_nb.estimators.base import ByLabel, Estimator, Loss
from stream_nb.estimators.inputs import Batch
from stream_nb.estimators.label_fields import LabelFields
from stream_nb.models import loading
from stream_nb.models.adapters import CountsModel
from stream_nb.models.protocol import Row
from stream_nb.settings import ModelSettings
from stream_nb.state.packet import Packet


class CountEstimator(Estimator[Row, CountsModel]):
    """What the classifiers of counts share. A missing count is 0."""

    true_threshold = 0.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        classes: Collection[Hashable] | None = None,
        max_tokens: int | None = None,
        half_life: int | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        super().__init__(
            alpha=alpha,
            prior_alpha=prior_alpha,
            priors=priors,
            classes=classes,
            max_tokens=max_tokens,
            half_life=half_life,
            loss=loss,
            threshold=threshold,
            unsure_below=unsure_below,
        )

    def unlearn_one(self, x: Row, y: Hashable, w: float = 1.0) -> None:
        """Take back the `learn_one` that was given the counts `x`, the label `y` and `w`."""
        with self._lock:
            self.model.unlearn_one(
                self._label_fields.strip(x), inputs.label(y), inputs.sample_weight(w)
            )

    def p_feature_given_class(self, f: Hashable, c: Hashable) -> float:
        """Return the smoothed probability of the feature `f` in the class `c`.

        `ComplementNB` scores by the probability in all the other classes, and gives that.
        """
        with self._lock:
            return self._of_class(c, self.model.likelihoods(f))

    def _make_model(self, settings: ModelSettings, state: Packet | None) -> CountsModel:
        if state:
            restored = cast(CountsModel, loading.restore(state, settings))
            return CountsModel(restored.counters, self.true_threshold)
        return loading.create_for_counts(settings, self.true_threshold)

    def _make_label_fields(self, settings: ModelSettings) -> LabelFields:
        return LabelFields(usual_name=None)  # In a bag of words, "label" is a word like any other.

    def _as_list(self, xs: Batch[Row]) -> list[Any]:
        is_sparse = inputs.is_frame(xs) and hasattr(xs, "sparse") and len(xs.columns)
        return inputs.sparse_rows(xs) if is_sparse else inputs.as_list(xs)

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}


class MultinomialNB(CountEstimator):
    """Naive Bayes over counts, such as river's `BagOfWords` and `TFIDF` make.

    An input is a dict from names to counts, which may be fractional but not negative.

    Parameters
    ----------
    alpha
        Added to every count. 0 is maximum likelihood.
    prior_alpha, priors, classes, max_tokens, half_life, loss, threshold, unsure_below
        As for `TextClassifier`.

    Examples
    --------
    >>> from stream_nb import MultinomialNB
    >>> model = MultinomialNB()
    >>> model.learn_one({"win": 2, "prize": 1}, "spam")
    >>> model.learn_one({"lunch": 1}, "ham")
    >>> model.predict_one({"prize": 1})
    'spam'
    """

    variant = "multinomial"


class ComplementNB(CountEstimator):
    """Naive Bayes that scores a class by how badly all the others fit.

    It suits classes of unequal size, and applies no class prior unless `priors` or `prior_alpha`
    is given. An input is a dict from names to counts.

    Parameters
    ----------
    alpha
        Added to every count. 0 is maximum likelihood.
    prior_alpha, priors, classes, max_tokens, half_life, loss, threshold, unsure_below
        As for `TextClassifier`.

    Examples
    --------
    >>> from stream_nb import ComplementNB
    >>> model = ComplementNB()
    >>> model.learn_many([{"lunch": 1}] * 9 + [{"prize": 1}], ["ham"] * 9 + ["spam"])
    >>> model.predict_one({"prize": 1})
    'spam'
    """

    variant = "complement"


class BernoulliNB(CountEstimator):
    """Naive Bayes over which features are present. A known feature's absence is evidence too.

    Parameters
    ----------
    alpha
        Added to every count. 0 is maximum likelihood.
    true_threshold
        A feature is present if its value is above this.
    prior_alpha, priors, classes, max_tokens, half_life, loss, threshold, unsure_below
        As for `TextClassifier`.

    Examples
    --------
    >>> from stream_nb import BernoulliNB
    >>> model = BernoulliNB()
    >>> model.learn_many([{"link": 1, "signed": 0}, {"link": 1, "signed": 1}], ["spam", "ham"])
    >>> model.predict_one({"link": 1})
    'spam'
    """

    variant = "bernoulli"

    def __init__(
        self,
        alpha: float = 1.0,
        true_threshold: float = 0.0,
        *,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        classes: Collection[Hashable] | None = None,
        max_tokens: int | None = None,
        half_life: int | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        Estimator.__init__(
            self,
            alpha=alpha,
            true_threshold=true_threshold,
            prior_alpha=prior_alpha,
            priors=priors,
            classes=classes,
            max_tokens=max_tokens,
            half_life=half_life,
            loss=loss,
            threshold=threshold,
            unsure_below=unsure_below,
        )
