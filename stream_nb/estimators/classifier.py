"""The classifier of raw text."""

import inspect
import warnings
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import groupby, islice
from typing import Any, Self, cast

from river.base import tags

from stream_nb.errors import InputError
from stream_nb.estimators import inputs
from stream_nb.estimators.base import ByLabel, Estimator, Loss
from stream_nb.estimators.documents import Message, MessageReader
from stream_nb.estimators.label_fields import LabelFields
from stream_nb.messages import Content
from stream_nb.models import loading
from stream_nb.models.adapters import TextModel
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.explain import Explanation
from stream_nb.replay import read_model
from stream_nb.serde.values import clean_tenant
from stream_nb.settings import ModelSettings, TextVariant, refuse_unknown
from stream_nb.state import snapshot
from stream_nb.state.packet import Packet

_FEWEST_SORTED = 10
"""The smallest batch that is warned of for being sorted. A smaller one may be so by chance."""


class TextClassifier(Estimator[Message, TextModel]):
    """Naive Bayes on raw text: the model that the `stream-nb` commands run.

    It needs no feature extractor and no list of classes, and each message that it learns counts
    for the very next prediction. A message is a string or a dict of fields.

    Parameters
    ----------
    variant
        The model. "adaptive" weighs each message by how much it had to teach, and calibrates its
        probabilities. "multinomial", "bernoulli" and "complement" are the textbook models.
    alpha
        Smooths the likelihoods. 0 is maximum likelihood, which "adaptive" refuses.
    prior_alpha
        Smooths the class prior.
    priors
        `{label: probability}`, in place of a class's share of the messages. Classes that are not
        named split what is left.
    classes
        The only labels that may be learned. By default, any new label becomes a class.
    ngrams
        The longest run of words that is a feature, from 1 to 4: by default 2 for "adaptive", and
        1 for the others.
    stop_words
        The words to pass over, as a list or a set.
    mail
        Whether each text is a raw e-mail, as `bytes` or `str`.
    text_fields
        The fields of a dict that hold its text: by default "text" if any other field is named, and
        else all of them.
    feature_fields
        Fields that are evidence of their own, such as a sender. Each holds a string, a number, a
        boolean or a list of them.
    tenant_field
        The field that says whose message it is. Each tenant gets a layer of its own on top of the
        shared model.
    embedding
        A sentence-embedding model in ONNX, by its name on the Hugging Face Hub or as a folder. The
        meaning of a text is then evidence beside its words. It needs the extra `embedding`.
    embedding_field
        The field of a dict that already holds its text's vector, in place of `embedding`.
    max_tokens
        The cap on the vocabulary, past which the rarest tokens are dropped: by default, what fits
        in 1 GB.
    half_life
        Makes the model forget: the counts halve every so many labels.
    loss
        `loss[true][said]` is the cost of that answer, in place of 1 for a mistake. The label of
        least expected loss is said.
    threshold
        `{label: ratio}`: say the label when it is that many times likelier than all the others
        together. Labels with thresholds do not hold each other back in favour of one without.
    unsure_below
        A verdict that is less probable than this is unsure.

    Attributes
    ----------
    classes : list
        The labels that have been learned, in the order in which they first came.
    class_counts : dict
        How many messages have been learned, by label.
    tokens : int
        The size of the vocabulary.

    Examples
    --------
    >>> from stream_nb import TextClassifier
    >>> model = TextClassifier()
    >>> model.learn_many(["win a prize", "lunch at noon?"], ["spam", "ham"])
    >>> model.predict_one("a prize!")
    'spam'

    A message can be taken back, with the weight that it was given:

    >>> weight = model.learn_one("lunch?", "spam")
    >>> model.unlearn_one("lunch?", "spam", weight)
    >>> model.class_counts
    {'spam': 1, 'ham': 1}

    A keyword can be changed at any time, unless it would change the features:

    >>> model.threshold = {"spam": 1e9}
    >>> model.decide_one("a prize!")
    Verdict(label='ham', unsure=True)
    """

    def __init__(
        self,
        variant: TextVariant = "adaptive",
        *,
        alpha: float = 1.0,
        prior_alpha: float = 0.0,
        priors: ByLabel | None = None,
        classes: Collection[Hashable] | None = None,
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
        unsure_below: float = 0.9,
    ) -> None:
        super().__init__(
            variant=variant,
            alpha=alpha,
            prior_alpha=prior_alpha,
            priors=priors,
            classes=classes,
            ngrams=ngrams,
            stop_words=stop_words,
            mail=mail,
            text_fields=text_fields,
            feature_fields=feature_fields,
            tenant_field=tenant_field,
            embedding=embedding,
            embedding_field=embedding_field,
            max_tokens=max_tokens,
            half_life=half_life,
            loss=loss,
            threshold=threshold,
            unsure_below=unsure_below,
        )

    def learn_one(self, x: Message, y: Hashable, w: float = 1.0) -> float:  # type: ignore[override]
        """Learn one message.

        Parameters
        ----------
        x
            The message.
        y
            Its label. A label that is new becomes a class.
        w
            How many times it counts, rounded to 64ths. It may be 0.

        Returns
        -------
        The weight that the model gave the message. Keep it if you may want to `unlearn_one`.
        """
        label = inputs.label(y)
        with self._lock:
            if type(x) is str:
                return self._model().learn_one(x, label, inputs.sample_weight(w))
            self._label_fields.watch(x, label)
            return self._model().learn_one(self._read(x), label, inputs.sample_weight(w))

    def unlearn_one(
        self, x: Message, y: Hashable, weight: float | None = None, w: float = 1.0
    ) -> None:
        """Take back a `learn_one`, so that the counters are as if it had never been.

        Parameters
        ----------
        x, y
            The message and the label that were learned.
        weight
            What `learn_one` returned. Only "adaptive" needs it.
        w
            What `learn_one` was given.
        """
        if weight is None and self.variant == "adaptive":
            raise InputError("adaptive needs the weight that learn_one returned for this message")
        with self._lock:
            weight = 1.0 if weight is None else weight
            self.model.unlearn_one(self._read(x), inputs.label(y), weight, inputs.sample_weight(w))

    def explain_one(self, x: Message) -> Explanation:
        """Say why the message `x` gets its label.

        Returns
        -------
        An `Explanation`: the label, the runner-up, the log odds between them, and what each word
        added to those.

        Examples
        --------
        >>> model = TextClassifier("multinomial")
        >>> model.learn_many(["win a prize", "lunch at noon?"], ["spam", "ham"])
        >>> why = model.explain_one("your PRIZE")
        >>> why.label, list(why.words), round(why.log_odds, 2)
        ('spam', ['PRIZE'], 0.69)
        """
        with self._lock:
            return self.model.explain(self._read(x), self._decider)

    def familiarity_one(self, x: Message) -> float:
        """Say how much of the message `x` the model knows, from 0 to 1 for a usual one.

        A low figure marks a new language or subject, rather than a close call between two classes.
        Only "adaptive" measures it.
        """
        with self._lock:
            return self.model.familiarity(self._read(x))

    def learn_many(self, X: inputs.Batch[Message], y: Iterable[Any]) -> None:
        """Learn a batch, exactly as `learn_one` would in a loop. One bad input refuses it whole.

        "adaptive" learns from its mistakes, so it warns of a first batch that is sorted by class.

        Parameters
        ----------
        X
            The messages: a list, an array, a series, or a data frame with a row for each.
        y
            A label for each. None may be missing.
        """
        is_first_batch = not self.classes
        labels = list(y) if isinstance(y, Iterator) else y
        super().learn_many(X, labels)
        if is_first_batch and self.model.settings.variant == "adaptive":
            _warn_if_sorted(inputs.labels(labels), len(self.classes))

    def p_feature_given_class(self, f: str, c: Hashable) -> float:
        """Return the smoothed probability of the word `f` in the class `c`.

        "adaptive" does not score by this figure alone: `explain_one` shows what a word weighs.
        """
        with self._lock:
            return self._of_class(c, self.model.likelihoods(f))

    def forget_tenant(self, tenant: str | int) -> None:
        """Start the layer of one `tenant` afresh. What it taught the shared model stays."""
        name = clean_tenant(inputs.plain(tenant))
        if name is None or self.settings.tenant_field is None:
            raise InputError("forgetting takes a tenant's name, and a model with a tenant_field")
        with self._lock:
            self.model.counters.forget_tenant(name)

    def save(self, path: snapshot.File) -> None:
        """Write the model to the file `path`, which `load` and the commands' `--model` read."""
        snapshot.save(path, self.state())

    @classmethod
    def load(cls, path: snapshot.File, **keywords: Any) -> Self:
        """Read a model of text.

        Parameters
        ----------
        path
            A model file, a file object in binary mode, or a state folder, which may be in use.
        **keywords
            Used in place of the saved ones. They may change how the model scores, but not what it
            counts. A saved `embedding` is downloaded only if it is named here.
        """
        refuse_unknown(keywords, inspect.signature(TextClassifier).parameters, "load")
        state = read_model(path)
        if loading.takes_rows(state):
            variant = loading.stored_settings(state).variant
            raise InputError(f"{path} holds a {variant} model of rows: read it with stream_nb.load")
        return cls.from_state(state, keywords)

    def _state_with_any_labels(self) -> Packet:
        state = super()._state_with_any_labels()
        if text_fields := self._stated().get("text_field"):
            state.meta["keywords"]["text_field"] = text_fields
        return state

    def _make_model(self, settings: ModelSettings, state: Packet | None) -> TextModel:
        if state:
            model = cast(TextModel, loading.restore(state, settings))
        else:
            model = TextModel(CountingModel(settings))
        self._reader = MessageReader(settings, self._stated().get("text_field", ()))
        return model

    def _predict(self, x: Message) -> list[float]:
        return self._model().predict_one(x if type(x) is str else self._read(x))

    def _read(self, x: Message) -> Content:
        return self._reader.read(self._label_fields.strip(x))

    def _read_all(self, xs: list[Any]) -> list[Any]:
        return self._reader.read_all(xs)

    def _make_label_fields(self, settings: ModelSettings) -> LabelFields:
        if not (texts := self._reader.text_fields):
            return LabelFields(are_text=True)
        return LabelFields(only={*settings.feature_field, *(texts if len(texts) > 1 else ())})

    def _more_tags(self) -> set[str]:
        return {tags.TEXT_INPUT}


def _warn_if_sorted(labels: list[Any], classes: int) -> None:
    runs = sum(1 for _ in islice(groupby(labels), classes + 1))
    if 1 < runs <= classes and len(labels) >= max(_FEWEST_SORTED, 2 * classes):
        warnings.warn(
            "the batch is sorted by class, which makes the adaptive model err more: shuffle it",
            stacklevel=3,
        )
