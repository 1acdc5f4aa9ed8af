"""The textbook models, on dicts of counts."""

from collections.abc import Hashable
from itertools import accumulate
from typing import Any

import numpy as np
from river.base import tags

from stream_nb.errors import SettingsError
from stream_nb.estimators import inputs
from stream_nb.estimators.base import ByLabel, Estimator, Loss
from stream_nb.estimators.inputs import Features
from stream_nb.jit.types import Floats, Hashes
from stream_nb.models.counting.arrays import ALL_ONES
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.tabular.keys import hash_key
from stream_nb.state.packet import Packet
from stream_nb.text import Tokens


class _Counts(CountingModel):
    def state(self) -> Packet:
        """Marked, since a dict's counts may be fractions, or larger than a text's."""
        meta, arrays = super().state()
        return Packet({**meta, "takes_dicts": True}, arrays)


class CountEstimator(Estimator):
    _model_type = _Counts

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        max_tokens: int | None = None,
        half_life: int | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        self._configure(locals())

    def unlearn_one(self, x: Features, y: Hashable) -> None:
        """Take back a `learn_one`."""
        with self._lock:
            hashes, values = self._encode(x)
            self.model.unlearn_one(hashes, y, 1.0, values)

    def _encode(self, x: Features) -> tuple[Hashes, Floats]:
        counts = _counts(x)
        hashes = np.fromiter(map(hash_key, x), np.uint64, len(counts))
        return hashes, np.array(counts, np.float64)

    def _run(self, xs: list[Any], labels: list[Hashable], action: int) -> Floats:
        hashes, values = zip(self._encode({}), *self._encode_all(xs), strict=True)
        tokens = Tokens(np.concatenate(hashes), np.array([*accumulate(map(len, hashes))], np.int64))
        proba: Floats = self.model.run_labels(tokens, labels, action, np.concatenate(values))
        return proba

    def _frame_rows(self, frame: Any) -> list[Any]:
        sparse = hasattr(frame, "sparse") and len(frame.columns)
        return inputs.sparse_rows(frame) if sparse else inputs.frame_rows(frame)

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}


class MultinomialNB(CountEstimator):
    """Naive Bayes over counts, which may be fractional.

    >>> model = MultinomialNB()
    >>> model.learn_one({"win": 2, "prize": 1}, "spam")
    >>> model.learn_one({"lunch": 1}, "ham")
    >>> model.predict_one({"prize": 1})
    'spam'
    """

    variant = "multinomial"


class ComplementNB(CountEstimator):
    """Scores a class by how badly all the others fit, which suits classes of unequal size.

    It applies no class prior, unless `priors` or `prior_alpha` is given.
    """

    variant = "complement"


class BernoulliNB(CountEstimator):
    """Naive Bayes over which features are present: those above `true_threshold`."""

    variant = "bernoulli"
    true_threshold: float

    def __init__(
        self,
        alpha: float = 1.0,
        true_threshold: float = 0.0,
        *,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        max_tokens: int | None = None,
        half_life: int | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        if not inputs.all_numbers([true_threshold]) or true_threshold < 0:
            raise SettingsError("setting true_threshold: expected a number, 0 or above")
        self._configure(locals())

    def _encode(self, x: Features) -> tuple[Hashes, Floats]:
        _counts(x)
        least = self.true_threshold
        return np.array([hash_key(k) for k, v in x.items() if v > least], np.uint64), ALL_ONES


def _counts(x: Features) -> list[Any]:
    try:
        counts = [*x.values()]
    except (AttributeError, TypeError):
        raise inputs.not_features(x) from None
    if counts and not (inputs.all_numbers(counts) and min(counts) >= 0):
        inputs.check_numbers(x, 0)
    return counts
