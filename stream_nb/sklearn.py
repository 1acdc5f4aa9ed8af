"""`TextClassifier` with scikit-learn's calls. It needs the extra `stream-nb[sklearn]`."""

from collections.abc import Collection, Iterable
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from stream_nb.errors import InputError
from stream_nb.estimators import classifier, inputs
from stream_nb.estimators.base import ByLabel, Loss, as_settings
from stream_nb.estimators.documents import Message
from stream_nb.estimators.inputs import Batch
from stream_nb.jit.types import Floats
from stream_nb.messages import ClassNames
from stream_nb.settings import TextVariant
from stream_nb.sources.shuffling import LabelOrder


class TextClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of raw text, which needs no vectorizer before it.

    `X` is a list, an array or a series of strings, or a data frame or a list of dicts of fields.

    Parameters
    ----------
    variant, alpha, prior_alpha, priors, ngrams, stop_words, mail, max_tokens, half_life
        The model, as for `stream_nb.TextClassifier`.
    text_fields, feature_fields, tenant_field
        What the columns of a data frame mean, as for `stream_nb.TextClassifier`.
    embedding, embedding_field
        A sentence-embedding model, or the column that already holds each text's vector, as for
        `stream_nb.TextClassifier`.
    loss, threshold
        How `predict` chooses a label, as for `stream_nb.TextClassifier`. Where every label misses
        its threshold, it gives the likeliest.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. The columns of `predict_proba` follow them.
    model_ : stream_nb.TextClassifier
        The fitted model, which can explain a verdict, and be saved for the commands.

    Examples
    --------
    >>> from stream_nb.sklearn import TextClassifier
    >>> model = TextClassifier().fit(["win a prize", "lunch at noon?"], ["spam", "ham"])
    >>> model.classes_.tolist(), model.predict(["a prize!"]).tolist()
    (['ham', 'spam'], ['spam'])
    """

    classes_: NDArray[Any]
    model_: classifier.TextClassifier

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
        text_fields: Collection[str] | None = None,
        feature_fields: Collection[str] | None = None,
        tenant_field: str | None = None,
        embedding: str | None = None,
        embedding_field: str | None = None,
        max_tokens: int | None = None,
        half_life: int | None = None,
        loss: Loss | None = None,
        threshold: ByLabel | None = None,
    ) -> None:
        self.variant = variant
        self.alpha = alpha
        self.prior_alpha = prior_alpha
        self.priors = priors
        self.ngrams = ngrams
        self.stop_words = stop_words
        self.mail = mail
        self.text_fields = text_fields
        self.feature_fields = feature_fields
        self.tenant_field = tenant_field
        self.embedding = embedding
        self.embedding_field = embedding_field
        self.max_tokens = max_tokens
        self.half_life = half_life
        self.loss = loss
        self.threshold = threshold

    def fit(self, X: Batch[Message], y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the messages `X` and their labels `y` with a new model.

        They are learned in their order, unless they are sorted by class: "adaptive" learns badly
        from that, so they are then shuffled, always in the same way.
        """
        messages, labels, weights = _checked(X, y, sample_weight)
        order = np.arange(len(messages))
        label_order = LabelOrder()
        label_order.add(map(str, labels))
        if label_order.is_sorted():
            order = np.random.default_rng(0).permutation(order)
        if hasattr(self, "model_"):
            del self.model_
        return self._learn([messages[i] for i in order], labels[order], weights[order], y)

    def partial_fit(
        self,
        X: Batch[Message],
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn more messages, in their order.

        `classes` is optional, and adds to `classes_`, so that columns stay where they are when
        another label comes. A class has probability 0 until it is learned.

        What `set_params` has changed is first applied to all that was learned. A change of what
        the model counts, such as `ngrams`, is refused: that takes `fit`.
        """
        if hasattr(self, "model_"):
            for name, value in self.get_params().items():
                if as_settings({name: value}) != as_settings({name: getattr(self.model_, name)}):
                    setattr(self.model_, name, value)
        return self._learn(*_checked(X, y, sample_weight), y, classes)

    def _learn(
        self,
        messages: list[Any],
        labels: NDArray[Any],
        weights: Floats,
        y: ArrayLike,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Learn checked messages. `y` has the labels as given, perhaps with their column's name."""
        is_fitted = hasattr(self, "model_")
        names = ClassNames(self.classes_.tolist() if is_fitted else ())
        announced = None if classes is None else _one_spelling(names, column_or_1d(classes))
        labels = _one_spelling(names, labels)
        known = [self.classes_ if is_fitted else labels, labels if announced is None else announced]
        all_classes = unique_labels(labels, *known)
        model = self.model_ if is_fitted else classifier.TextClassifier(**self.get_params())
        model._label_fields.note_name_of(y)
        if (weights == 1).all():
            model.learn_many(messages, labels)
        else:
            for message, label, w in zip(messages, labels.tolist(), weights.tolist(), strict=True):
                model.learn_one(message, label, w)
        self.model_ = model
        self.classes_ = all_classes
        return self

    def predict_proba(self, X: Batch[Message]) -> Floats:
        """Return the probabilities for the messages `X`, with a column for each of `classes_`."""
        check_is_fitted(self)
        learned = self.model_.predict_proba_many(_messages(X))
        proba = np.zeros((len(learned), len(self.classes_)))
        proba[:, self._columns(self.model_.classes)] = learned
        return proba

    def predict_log_proba(self, X: Batch[Message]) -> Floats:
        """Return the logarithms of `predict_proba`, even of probabilities that round to 0.

        Only a class that has not been learned gets minus infinity.
        """
        messages = _messages(X)
        with np.errstate(divide="ignore"):
            logs = np.log(self.predict_proba(messages))
        model = self.model_
        with model._lock:
            learned = self._columns(model.classes)
            for i in np.flatnonzero(np.isinf(logs[:, learned]).any(axis=1)):
                logs[i, learned] = log_softmax(model.model.logits(model._read(messages[i])))
        return logs

    def predict(self, X: Batch[Message]) -> Any:
        """Return a label for each of the messages `X`, in an array.

        A series or a data frame of pandas gets a series with its index. Probabilities always come
        in an array, since scikit-learn's own scorers index them as one.
        """
        check_is_fitted(self)
        messages = _messages(X)
        columns = self._columns(self.model_.predict_many(messages))
        if len(withheld := np.flatnonzero(columns < 0)):
            columns[withheld] = self.predict_proba([messages[i] for i in withheld]).argmax(axis=1)
        if is_pandas_series(X) or is_pandas_dataframe(X):
            import pandas as pd

            return pd.Series(self.classes_[columns], X.index)
        return self.classes_[columns]

    def _columns(self, labels: Iterable[Any]) -> NDArray[np.int64]:
        """Each label's place in `classes_`, or -1 for None."""
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        return np.array([places.get(label, -1) for label in labels], np.int64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.dict = True
        tags.input_tags.two_d_array = False
        return tags


def _messages(X: Batch[Message]) -> list[Any]:
    """A `ColumnTransformer` hands a column of texts on as an array of one column."""
    if issparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"):
        raise InputError("X is a matrix of numbers: give raw text, with no vectorizer before it")
    return inputs.as_list(X.ravel() if isinstance(X, np.ndarray) and X.shape[1:] == (1,) else X)


def _one_spelling(names: ClassNames, labels: NDArray[Any]) -> NDArray[Any]:
    """Return each label as its class is spelled."""
    classes = names.resolve(labels.tolist())
    return np.array(classes, None if labels.dtype.kind == "U" else labels.dtype)


def _checked(
    X: Batch[Message], y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[list[Any], NDArray[Any], Floats]:
    messages = _messages(X)
    labels = column_or_1d(y, warn=True)
    if not messages or None in inputs.labels(labels):
        raise InputError("fitting takes at least one message, and a label for each")
    check_classification_targets(labels)
    weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, float)
    check_consistent_length(messages, labels, weights)
    return messages, labels, weights
