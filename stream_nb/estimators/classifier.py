"""The text classifier, and making, saving and loading an estimator of any variant."""

import inspect
from collections.abc import Collection, Hashable, Mapping
from os import PathLike
from typing import Any, Self

from river.base import tags

from stream_nb.errors import InputError
from stream_nb.estimators import counts, tabular
from stream_nb.estimators.base import ByLabel, Estimator, Loss
from stream_nb.jit.types import Floats, Hashes
from stream_nb.models.counting import stored
from stream_nb.models.counting.arrays import ALL_ONES
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.explain import Explanation, explain
from stream_nb.settings import Given, ModelSettings, TextVariant, refuse_unknown
from stream_nb.state import snapshot
from stream_nb.state.packet import Packet
from stream_nb.text import Tokenizer

Text = str | bytes | Mapping[Any, Any]
"""A string, a dict of fields that make up the text, or with `mail` a raw e-mail's bytes."""


class TextClassifier(Estimator):
    """Naive Bayes on raw text: the model that the commands run.

    >>> model = TextClassifier()
    >>> model.learn_many(["win a prize", "lunch at noon?"], ["spam", "ham"])
    >>> model.predict_one("a prize!")
    'spam'
    """

    _model_type = CountingModel

    def __init__(
        self,
        variant: TextVariant = "adaptive",
        *,
        alpha: float = 1.0,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        ngrams: int | None = None,
        stop_words: Collection[str] | None = None,
        mail: bool = False,
        max_tokens: int | None = None,
        half_life: int | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
        unsure_below: float = 0.9,
    ) -> None:
        self._configure(locals())

    def learn_one(self, x: Text, y: Hashable) -> float:  # type: ignore[override]
        """Returns the weight that `unlearn_one` needs."""
        with self._lock:
            weight: float = self.model.learn_one(self._encode(x)[0], y)
            return weight

    def unlearn_one(self, x: Text, y: Hashable, weight: float | None = None) -> None:
        """Take back a `learn_one`. Only `adaptive` needs the weight that it returned."""
        if weight is None and self.variant == "adaptive":
            raise InputError("adaptive needs the weight that learn_one returned for this message")
        with self._lock:
            self.model.unlearn_one(self._encode(x)[0], y, 1.0 if weight is None else weight)

    def explain_one(self, x: Text) -> Explanation:
        """The label, the runner-up, their log odds, and what each word added to them."""
        with self._lock:
            return explain(self.model, self._tokenizer, _as_text(x), self._decider)

    def save(self, path: str | PathLike[str]) -> None:
        save(self, path)

    @classmethod
    def load(cls, path: str | PathLike[str], **keywords: Any) -> Self:
        """Keywords may change how the model scores, but not what it counts."""
        refuse_unknown(keywords, inspect.signature(cls).parameters, "load")
        state = snapshot.load(path)
        if (kind := _kind_of(state)) is not TextClassifier:
            raise InputError(f"{path} holds a {kind.__name__}: read it with stream_nb.load")
        return cls.from_state(state, keywords)

    def _start(self, state: Packet | None) -> None:
        super()._start(state)
        self._tokenizer = Tokenizer(self.settings)

    def _encode(self, x: Text) -> tuple[Hashes, Floats]:
        return self._tokenizer.scan_one(x if type(x) is str else _as_text(x)), ALL_ONES

    def _run(self, xs: list[Any], labels: list[Hashable], action: int) -> Floats:
        texts = xs if set(map(type, xs)) <= {str, bytes} else list(map(_as_text, xs))
        proba: Floats = self.model.run_labels(self._tokenizer.scan(texts), labels, action)
        return proba

    def _more_tags(self) -> set[str]:
        return {tags.TEXT_INPUT}


def _as_text(x: Text) -> str | bytes:
    if not isinstance(x, Mapping):
        return x
    fields = [x[name] for name in sorted(x, key=str) if x[name] is not None]
    return fields[0] if list(map(type, fields)) == [bytes] else "\n".join(map(str, fields))


_ON_TABLES = (tabular.GaussianNB, tabular.MultivariateGaussian, tabular.CategoricalNB, tabular.AODE)
_ON_COUNTS = (counts.MultinomialNB, counts.BernoulliNB, counts.ComplementNB)


def create(given: Given) -> Estimator:
    """A new estimator of the variant that the settings name."""
    variant = ModelSettings.pick(given).variant
    kinds: dict[str, type[Estimator]] = {kind.variant: kind for kind in _ON_TABLES}
    return kinds.get(variant, TextClassifier).from_settings(given)


def save(model: Estimator, path: str | PathLike[str]) -> None:
    """Write any estimator to a checksummed file, atomically."""
    snapshot.save(path, model.state())


def load(path: str | PathLike[str], given: Given | None = None) -> Estimator:
    """Read a model file, or a state folder's newest snapshot.

    `given` settings may change how the model scores, but not what it counts.
    """
    return restore(snapshot.load(path), given)


def restore(state: Packet, given: Given | None = None) -> Estimator:
    return _kind_of(state).from_state(state, given or {})


def _kind_of(state: Packet) -> type[Estimator]:
    variant = stored.settings_of(state, {}).variant
    candidates = (*_ON_TABLES, *_ON_COUNTS) if state.meta.get("takes_dicts") else ()
    kinds: dict[str, type[Estimator]] = {kind.variant: kind for kind in candidates}
    return kinds.get(variant, TextClassifier)
