"""river's calls, written once for every model."""

import inspect
import re
import warnings
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from os import PathLike, fspath
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np
from river import base

from stream_nb.errors import InputError, SettingsError
from stream_nb.estimators import inputs, locks, pickles
from stream_nb.estimators.inputs import Batch
from stream_nb.estimators.label_fields import LabelFields
from stream_nb.jit.types import Floats
from stream_nb.messages import ClassNames, class_key
from stream_nb.models import loading
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.decision import Decider
from stream_nb.models.protocol import Model
from stream_nb.settings import DecisionSettings, ModelSettings
from stream_nb.settings.embedding import identified
from stream_nb.state.packet import Packet, validating

ByLabel = Mapping[Any, float]
Loss = Mapping[Any, ByLabel]

Input = TypeVar("Input")
ModelType = TypeVar("ModelType", bound=Model[Any])

_SETTING_OF = {"feature_fields": "feature_field", "text_fields": "text_field"}
"""The keywords whose settings have another name: a flag is repeated, so its name is singular."""
_ATTRIBUTE_OF = {"classes": "_allowed_classes"}
"""The keyword whose attribute has another name: the property `classes` is what was learned."""
_NOT_PICKLED = frozenset(
    {"_model", "_lock", "_decider", "_reader", "_unmatched", "_keyword_names", "_label_fields"}
    | {*_ATTRIBUTE_OF.values()}
)
"""The attributes that an estimator makes anew when it is unpickled."""


class Verdict(NamedTuple):
    """What a classifier says of one input.

    Attributes
    ----------
    label
        The label of least expected loss, or None if no label may be said.
    unsure
        Whether that label is less probable than `unsure_below`.
    """

    label: Hashable
    unsure: bool


class Estimator(base.Classifier, Generic[Input, ModelType]):
    """The base of every stream-nb classifier. A subclass passes its keywords up, and makes a model.

    A *keyword* is a parameter of a classifier's constructor. Each is an attribute too, and
    assigning to one applies it to what has been learned.
    Kernels release the GIL and check no bounds, so every call that reaches one holds the lock.
    """

    variant: str
    _model: Callable[[], ModelType]
    _keyword_names: tuple[str, ...] = ()

    def __init__(self, **keywords: Any) -> None:
        self._lock = locks.new_lock()
        self._keyword_names = tuple(keywords)
        self._store_keywords(keywords)
        self._build(None)

    @abstractmethod
    def _make_model(self, settings: ModelSettings, state: Packet | None) -> ModelType:
        """The model that `state` holds, or an empty one."""

    def _as_list(self, xs: Batch[Input]) -> list[Any]:
        """A batch as a list of inputs."""
        return inputs.as_list(xs)

    def _read_all(self, xs: list[Any]) -> list[Any]:
        """Inputs as what the model takes."""
        return xs

    def _make_label_fields(self, settings: ModelSettings) -> LabelFields:
        """What finds the label among the fields of this kind of input."""
        return LabelFields()

    @property
    def model(self) -> ModelType:
        """The model that holds the counters. Its calls take no lock."""
        return self._model()

    @property
    def settings(self) -> ModelSettings:
        """The validated settings of the model."""
        return self.model.settings

    @property
    def classes(self) -> list[Any]:
        """The labels that have been learned, in the order in which they first came."""
        return list(self.model.classes)

    @property
    def class_counts(self) -> dict[Any, int]:
        """How many inputs have been learned, by label."""
        with self._lock:
            return self.model.class_counts

    @property
    def tokens(self) -> int:
        """How many tokens, features or values of features are known."""
        return self.model.tokens

    def digest(self) -> str:
        """Return a hash that is equal for equal counters, whatever order they were learned in."""
        with self._lock:
            return self.model.digest()

    def learn_one(self, x: Input, y: Hashable, w: float = 1.0) -> None:  # type: ignore[override]
        """Learn one input.

        Parameters
        ----------
        x
            The input.
        y
            Its label. A label that is new becomes a class.
        w
            How many times it counts. It may be a fraction, or 0.
        """
        label = inputs.label(y)
        with self._lock:
            self._label_fields.watch(x, label)
            self._model().learn_one(self._label_fields.strip(x), label, inputs.sample_weight(w))

    def predict_proba_one(self, x: Input, **kwargs: Any) -> dict[Any, float]:  # type: ignore[override]
        """Return the probability of each class for the input `x`: an empty dict before any."""
        with self._lock:
            return dict(zip(self._model().classes, self._predict(x)))  # noqa: B905

    def predict_one(self, x: Input, **kwargs: Any) -> Any:  # type: ignore[override]
        """Return the label of least expected loss for the input `x`.

        A tie goes to the class that was learned first. The label is None if nothing has been
        learned, or if every label misses its `threshold`.
        """
        if self._decider.weighs_costs:
            return self.decide_one(x).label
        proba = self.predict_proba_one(x)
        return max(proba, key=proba.__getitem__, default=None)

    def decide_one(self, x: Input) -> Verdict:
        """Return the label for the input `x`, and whether it is unsure, as a `Verdict`."""
        with self._lock:
            return self._decide(np.array([self._predict(x)]))[0]

    def learn_many(self, X: Batch[Input], y: Iterable[Any]) -> None:
        """Learn a batch, exactly as `learn_one` would in a loop. One bad input refuses it whole.

        Parameters
        ----------
        X
            The inputs: a list, an array, a series, or a data frame with a row for each.
        y
            A label for each. None may be missing.
        """
        labels = inputs.labels(y)
        if None in labels:
            where = f"row {labels.index(None) + 1}"
            raise InputError(f"{where}: the label is missing; predict_then_learn allows that")
        self._label_fields.note_name_of(y)
        self._run(X, labels, LEARN)

    def predict_then_learn(self, xs: Batch[Input], labels: Iterable[Any]) -> Floats:
        """Score each input and then learn it, so that each is scored by what came before it.

        Parameters
        ----------
        xs
            The inputs, as for `learn_many`.
        labels
            A label for each. An input whose label is missing is only scored.

        Returns
        -------
        The probabilities, with a row for each input. The columns follow `classes` as it stands
        after the call, and a class scores 0 until it is learned.
        """
        self._label_fields.note_name_of(labels)
        return self._run(xs, inputs.labels(labels), PREDICT | LEARN)

    def predict_proba_many(self, X: Batch[Input]) -> Any:
        """Return the probabilities for the batch `X`, with a column for each of `classes`.

        A data frame gets a data frame with its index, and any other batch a NumPy array.
        """
        with self._lock:
            proba = self._run(X, None, PREDICT)
            return inputs.frame_like(X, proba, self.classes) if inputs.is_frame(X) else proba

    def predict_many(self, X: Batch[Input]) -> Any:
        """Return a label for each input of the batch `X`: a list, or for a data frame a series."""
        with self._lock:
            labels = [verdict.label for verdict in self._decide(self._run(X, None, PREDICT))]
        return inputs.series_like(X, labels) if inputs.is_frame(X) else labels

    def p_class(self, c: Hashable) -> float:
        """Return the prior probability of the class `c`, or 0 if it has not been learned."""
        with self._lock:
            return self._of_class(c, self.model.class_priors())

    def merge(self, other: Self) -> None:
        """Add what `other` has learned. It must be of this kind, and count the same features."""
        if type(other.model) is not type(self.model):
            raise SettingsError(f"{other} cannot be merged into {self}")
        with other._lock:  # One lock at a time, so two opposite merges cannot block each other.
            copy = cast(ModelType, loading.restore(other.model.state()))
            label_fields = list(other._label_fields.found)
        with self._lock:
            self.model.merge(copy)
            self._label_fields.resume(label_fields)

    def state(self) -> Packet:
        """Return what `stream_nb.save` writes: the model and its decisions."""
        meta, arrays = self._state_with_any_labels()
        meta["classes"] = list(map(_storable, meta["classes"]))
        return Packet(meta, arrays)

    @classmethod
    def from_state(cls, state: Packet, keywords: Mapping[str, Any] | None = None) -> Self:
        """Restore an estimator from its `state`, with `keywords` in place of the saved ones."""
        settings = loading.stored_settings(state).as_dict()
        with validating():
            values = {**state.meta.get("keywords", {}), **settings}
        values |= {keyword: values.get(name) for keyword, name in _SETTING_OF.items()}
        values = {name: _unless_empty(value) for name, value in values.items()}
        # A subclass may take fewer keywords than it has, so they are set again afterwards.
        taken = inspect.signature(cls).parameters
        known = (taken.keys() & values.keys()) - {"embedding"}  # Naming that would download it.
        estimator = cls(**{name: values[name] for name in known})
        values |= keywords or {}
        estimator._store_keywords(values)
        estimator._build(state, names_embedding="embedding" in (keywords or ()))
        return estimator

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return an estimator with the same keywords.

        Parameters
        ----------
        new_params
            Keywords to change.
        include_attributes
            Whether to copy what has been learned too.
        """
        inherits = self._get_params().get("embedding") and "embedding" not in (new_params or ())
        if inherits:  # To name it again would download it.
            clone = super().clone({**(new_params or {}), "embedding": None})
            clone._store_keywords({"embedding": self.settings.embedding})
            clone._build(None, like=self.settings)
        else:
            clone = super().clone(new_params)
        if include_attributes:
            clone._build(self._state_with_any_labels())
        return clone

    def _state_with_any_labels(self) -> Packet:
        """Return the model and its decisions, with labels that a file may be unable to hold."""
        with self._lock:
            state = loading.with_decisions(self.model.state(), self._decider.settings)
            if found := [*filter(inputs.is_storable, self._label_fields.found)]:
                state.meta["keywords"]["label_fields"] = sorted(map(inputs.plain, found), key=str)
        return state

    def _keywords(self) -> dict[str, Any]:
        """The value of each keyword."""
        return {name: getattr(self, _ATTRIBUTE_OF.get(name, name)) for name in self._keyword_names}

    def _store_keywords(self, values: Mapping[str, Any]) -> None:
        """Set the keywords that `values` has. They take effect with the next `_build`."""
        for name in self._keyword_names:
            if name in values:
                super().__setattr__(_ATTRIBUTE_OF.get(name, name), _unless_empty(values[name]))

    def _stated(self) -> dict[str, Any]:
        """The keywords that have a value, under their settings' names."""
        return as_settings(self._keywords())

    def _build(
        self,
        state: Packet | None,
        *,
        like: ModelSettings | None = None,
        names_embedding: bool = False,
    ) -> None:
        """Make the model and the decider that the keywords describe, with what `state` holds.

        The embedding of a `state`, or of the model that this one is `like`, is not downloaded,
        unless the caller itself `names_embedding`.
        """
        stated = self._stated()
        stored = loading.stored_settings(state).as_dict() if state else {}
        if like and like.embedding:
            stored |= {"embedding": like.embedding, "embedding_digest": like.embedding_digest}
        if names_embedding or stated.get("embedding") != stored.get("embedding"):
            stored.pop("embedding_digest", None)
            stated = identified(stated)
        for keyword in self._keyword_names:
            stored.pop(_SETTING_OF.get(keyword, keyword), None)
        decider = Decider(DecisionSettings.pick(stated))
        settings = ModelSettings.pick({**stored, "variant": self.variant, **stated})
        # Loading kernels takes a lock of numba's, which a fork must not find held.
        with self._lock:
            model = self._make_model(settings, state)
        label_fields = self._make_label_fields(settings)
        if state:
            with validating():
                label_fields.resume(state.meta.get("keywords", {}).get("label_fields", ()))
        # river measures memory by following references, which from a model lead to all compiled
        # code. It stops at a function, and `__sizeof__` then gives it the model's true size.
        self._model = lambda: model
        self._label_fields = label_fields
        self._decider = decider
        self._unmatched = set(named_classes(decider.settings))

    def __setattr__(self, name: str, value: Any) -> None:
        """Apply a keyword's new value to the model. If it is refused, the old value stays."""
        if name not in self._keyword_names:
            super().__setattr__(name, value)
            return
        with self._lock:
            before = self._keywords()
            self._store_keywords({name: value})
            try:
                state = self._state_with_any_labels() if self.model.classes else None
                self._build(state, like=self.settings, names_embedding=name == "embedding")
            except Exception:
                self._store_keywords(before)
                raise

    def _of_class(self, label: Hashable, by_class: list[float]) -> float:
        """The figure of a label's class, among one for each class. It is 0 for an unknown label."""
        classes = self.model.classes
        return dict(zip(classes, by_class, strict=True)).get(ClassNames(classes).find(label), 0.0)

    def _predict(self, x: Input) -> list[float]:
        return self._model().predict_one(self._label_fields.strip(x))

    def _run(self, xs: Batch[Input], labels: list[Hashable] | None, action: int) -> Floats:
        with self._lock:
            batch = self._as_list(xs)
            if labels is None:
                labels = [None] * len(batch)
            if len(batch) != len(labels):
                raise InputError(f"{len(batch)} messages came with {len(labels)} labels")
            if action & LEARN:
                self._label_fields.watch_all(batch, labels)
            batch = self._read_all(self._label_fields.strip_all(batch))
            return self.model.run_batch(batch, labels, action)

    def _decide(self, proba: Floats) -> list[Verdict]:
        classes = self.model.classes
        if self._unmatched and len(classes) > 1:
            self._warn_of_unmatched()
        winners, unsure = self._decider.decide(classes, proba)
        labels = [*classes, classes[0] if len(classes) == 1 else None]  # The last is for -1.
        return list(map(Verdict, map(labels.__getitem__, winners.tolist()), unsure.tolist()))

    def _warn_of_unmatched(self) -> None:
        """Say, once, which classes the decisions name that the model does not have."""
        known = {*map(class_key, [*self.model.classes, *self.settings.classes])}
        names = sorted(name for name in self._unmatched if class_key(name) not in known)
        self._unmatched = set()
        for name in names:
            message = f"the model has no class {name!r}, so its threshold or loss does nothing yet"
            warnings.warn(message, stacklevel=inputs.callers_level())

    def __reduce__(self) -> tuple[Any, ...]:
        return *pickles.maker_of(type(self)), self.__getstate__()

    def __getstate__(self) -> pickles.Pickled:
        """The keywords, any attributes that a subclass or a caller has added, and the model."""
        with self._lock:
            attributes = {name: v for name, v in self.__dict__.items() if name not in _NOT_PICKLED}
            attributes |= self._keywords()
            return pickles.to_pickled(attributes, self._state_with_any_labels())

    def __setstate__(self, pickled: pickles.Pickled) -> None:
        """Fill a blank estimator. A keyword that is newer than the pickle gets its default."""
        attributes, state = pickles.from_pickled(pickled)
        defaults = _default_keywords(type(self))
        super().__setstate__(
            {name: attributes[name] for name in attributes if name not in defaults}
        )
        self._lock = locks.new_lock()
        self._keyword_names = tuple(defaults)
        self._store_keywords(defaults | attributes)
        self._build(state)

    # What river's tools ask of an estimator.

    def __repr__(self) -> str:
        """Show the keywords. river's own form would show the learned classes as `classes`."""
        keyword = self._keywords()["classes"]
        return re.sub(r"(?m)^  classes=.*$", lambda _: f"  classes={keyword!r}", super().__repr__())

    def __sizeof__(self) -> int:
        with self._lock:
            return super().__sizeof__() + self.model.nbytes

    def _get_params(self) -> dict[str, Any]:
        """The constructor's arguments. river's own would give the learned classes as `classes`."""
        params = super()._get_params()
        return params | {name: value for name, value in self._keywords().items() if name in params}

    @property
    def _mutable_attributes(self) -> set[str]:
        scoring = {"alpha", "prior_alpha", "priors", *DecisionSettings.__struct_fields__}
        return scoring.intersection(self._keyword_names)

    @property
    def _multiclass(self) -> bool:
        return True


def as_settings(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Python keywords as settings are stated: by their names, with labels as strings, no None."""
    if isinstance(words := keywords.get("stop_words"), str):
        raise SettingsError(
            f"stop_words takes the words themselves, such as ['the', 'a'], and not {words!r}: "
            "no language's list is built in, but scikit-learn's ENGLISH_STOP_WORDS will do"
        )
    stated = {
        _SETTING_OF.get(name, name): inputs.plain(value)
        for name, value in keywords.items()
        if value is not None
    }
    if isinstance(stated.get("classes"), list | tuple | range):
        stated["classes"] = list(map(str, stated["classes"]))
    if isinstance(stated.get("embedding"), PathLike):
        stated["embedding"] = fspath(stated["embedding"])
    return stated


def named_classes(decisions: DecisionSettings) -> list[str]:
    """The classes that a threshold or a loss is about."""
    said = [name for losses in decisions.loss.values() for name in losses]
    return [*decisions.threshold, *decisions.loss, *said]


def _default_keywords(kind: type) -> dict[str, Any]:
    """The keywords of the stream-nb classifier that a class is or extends, with their defaults."""
    ours = next(parent for parent in kind.__mro__ if parent.__module__.startswith("stream_nb."))
    return {name: keyword.default for name, keyword in inspect.signature(ours).parameters.items()}


def _unless_empty(value: Any) -> Any:
    """None in place of an empty tuple or dict: it is their default, and river cannot clone `()`."""
    return None if isinstance(value, tuple | dict) and not value else value


def _storable(label: Any) -> Any:
    """A label as a file holds it, provided that it would come back equal."""
    if inputs.is_storable(label):
        return inputs.plain(label)
    raise InputError(f"label {label!r} cannot be saved: use a str, int, float or bool, or pickle")
