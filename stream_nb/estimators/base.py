"""river's calls, written once for every model."""

import inspect
import threading
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import orjson
from river import base

from stream_nb.errors import InputError, SettingsError
from stream_nb.estimators import inputs
from stream_nb.jit.types import Floats
from stream_nb.models.counting import stored
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.decision import Decider
from stream_nb.settings import DecisionSettings, Given, ModelSettings
from stream_nb.state.packet import Packet, validating

ByLabel = Mapping[Any, float]
Loss = Mapping[Any, ByLabel]


class Verdict(NamedTuple):
    label: Hashable
    unsure: bool


class Estimator(base.Classifier):
    """A subclass names its model, and says how an input becomes that model's keys and values.

    Kernels release the GIL and check no bounds, so every call that reaches one holds the lock.
    """

    variant: str
    _model_type: ClassVar[Any]

    def _configure(self, arguments: Mapping[str, Any]) -> None:
        """Take the `locals()` of `__init__`. river reads them back from attributes."""
        for name, value in arguments.items():
            if name != "self":  # river cannot clone an empty tuple.
                setattr(self, name, None if isinstance(value, tuple) and not value else value)
        self._start(None)

    def _start(self, state: Packet | None) -> None:
        stated = {k: inputs.plain(v) for k, v in self._get_params().items() if v is not None}
        settings = ModelSettings.pick({"variant": self.variant, **stated})
        kind = self._model_type
        self.model = kind.from_state(state, settings.as_given()) if state else kind(settings)
        self._decider = Decider(DecisionSettings.pick(stated))
        self._lock = threading.RLock()

    @abstractmethod
    def _encode(self, x: Any) -> tuple[Any, Any]:
        """Check one input, and return its keys and values."""

    @abstractmethod
    def _run(self, xs: list[Any], labels: list[Hashable], action: int) -> Floats:
        """PREDICT, LEARN or both. One bad input refuses the whole batch."""

    @property
    def settings(self) -> ModelSettings:
        settings: ModelSettings = self.model.settings
        return settings

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order they were first learned."""
        return list(self.model.classes)

    @property
    def class_counts(self) -> dict[Any, int]:
        with self._lock:
            return dict(self.model.class_counts)

    @property
    def tokens(self) -> int:
        """How many tokens, features or values of features are known."""
        return int(self.model.tokens)

    def digest(self) -> str:
        """A hash that is equal for equal counters, whatever order they were learned in."""
        with self._lock:
            return str(self.model.digest())

    def check_one(self, x: Any) -> None:
        """Raise InputError if the input would have a batch refused."""
        with self._lock:
            self._encode(x)

    def learn_one(self, x: Any, y: Any) -> None:
        with self._lock:
            keys, values = self._encode(x)
            self.model.learn_one(keys, y, values)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        with self._lock:
            keys, values = self._encode(x)
            return dict(zip(self.model.classes, self.model.predict_one(keys, values)))  # noqa: B905

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The label of least expected loss. A tie goes to the class learned first."""
        if self._decider.weighs_costs:
            return self.decide_one(x).label
        return super().predict_one(x)

    def decide_one(self, x: Any) -> Verdict:
        """The label, and whether it is less probable than `unsure_below`."""
        with self._lock:
            return self._decide(np.array([self.model.predict_one(*self._encode(x))]))[0]

    def learn_many(self, X: Any, y: Iterable[Any]) -> None:
        labels = inputs.as_list(y)
        if any(label is None for label in labels):
            raise InputError("None is not a label; predict_then_learn takes unlabelled messages")
        self._batch(X, labels, LEARN)

    def predict_then_learn(self, xs: Any, labels: Iterable[Any]) -> Floats:
        """Score each input, then learn it unless its label is None.

        Columns follow `classes` as it stands after the call. A class scores 0 until it is learned.
        """
        return self._batch(xs, inputs.as_list(labels), PREDICT | LEARN)

    def predict_proba_many(self, X: Any) -> Any:
        """An array whose columns follow `classes`; for a data frame, a data frame."""
        with self._lock:
            proba = self._batch(X, None, PREDICT)
            return inputs.frame_like(X, proba, self.classes) if inputs.is_frame(X) else proba

    def predict_many(self, X: Any) -> Any:
        """A list of labels; for a data frame, a series."""
        with self._lock:
            labels = [verdict.label for verdict in self._decide(self._batch(X, None, PREDICT))]
        return inputs.series_like(X, labels) if inputs.is_frame(X) else labels

    def _batch(self, xs: Any, labels: list[Hashable] | None, action: int) -> Floats:
        rows = self._frame_rows(xs) if inputs.is_frame(xs) else inputs.as_list(xs)
        labels = [None] * len(rows) if labels is None else labels
        if len(rows) != len(labels):
            raise InputError(f"{len(rows)} messages came with {len(labels)} labels")
        with self._lock:
            return self._run(rows, labels, action)

    def _frame_rows(self, frame: Any) -> list[Any]:
        return inputs.frame_rows(frame)

    def _encode_all(self, xs: list[Any]) -> list[tuple[Any, Any]]:
        rows: list[tuple[Any, Any]] = []
        try:
            for x in xs:
                rows.append(self._encode(x))
        except InputError as error:
            raise InputError(f"row {len(rows) + 1}: " * (len(xs) > 1) + str(error)) from None
        return rows

    def _decide(self, proba: Floats) -> list[Verdict]:
        classes = self.model.classes
        winners, unsure = self._decider.decide(classes, proba)
        names = [*classes, classes[0] if len(classes) == 1 else None]  # The last is for -1.
        return list(map(Verdict, map(names.__getitem__, winners.tolist()), unsure.tolist()))

    def merge(self, other: Self) -> None:
        """Add what another estimator of this kind has learned."""
        if type(other) is not type(self):
            raise SettingsError(f"{other} cannot be merged into {self}")
        with other._lock:  # One lock at a time, so two opposite merges cannot block each other.
            copy = other._model_type.from_state(other.model.state())
        with self._lock:
            self.model.merge(copy)

    def state(self) -> Packet:
        """What a snapshot holds: the model, and the keywords that are not its settings."""
        with self._lock:
            meta, arrays = self.model.state()
        keywords = {
            name: inputs.plain(value)
            for name, value in self._get_params().items()
            if name not in meta["settings"] and value is not None
        }
        takes_dicts = base.tags.TEXT_INPUT not in self._tags
        classes = list(map(_storable, meta["classes"]))
        own = {"classes": classes, "takes_dicts": takes_dicts, "keywords": keywords}
        return Packet({**meta, **own}, arrays)

    @classmethod
    def from_settings(cls, given: Given) -> Self:
        """Take the keywords from `given`, and refuse a setting that would be ignored."""
        keywords, defaults = inspect.signature(cls).parameters, ModelSettings().as_given()
        settings = ModelSettings.pick(given).as_given()
        for name, value in settings.items():
            if name not in keywords and name != "variant" and value != defaults[name]:
                raise SettingsError(f"{settings['variant']} has no setting {name}: leave it out")
        stated = {**given, **settings, **DecisionSettings.pick(given).as_given()}
        return cls(**{k: v for k, v in stated.items() if k in keywords and v != {}})

    @classmethod
    def from_state(cls, state: Packet, given: Given) -> Self:
        """Restore an estimator. `given` may change how it scores, but not what it counts."""
        given = {name: inputs.plain(value) for name, value in given.items()}
        settings = stored.settings_of(state, given).as_given()
        with validating():
            keywords = dict(state.meta.get("keywords", {}))
        estimator = cls.from_settings({**keywords, **given, **settings})
        estimator._start(state)
        return estimator

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        clone = super().clone(new_params)
        if include_attributes:
            with self._lock:
                clone._start(self.model.state())
        return clone

    def __getstate__(self) -> tuple[dict[str, Any], Packet]:
        public = {k: v for k, v in vars(self).items() if k != "model" and not k.startswith("_")}
        with self._lock:
            return public, self.model.state()

    def __setstate__(self, state: tuple[dict[str, Any], Packet]) -> None:
        vars(self).update(state[0])
        self._start(state[1])

    @property
    def _multiclass(self) -> bool:
        return True


def _storable(label: Any) -> Any:
    value = inputs.plain(label)
    try:
        if type(value) in (str, int, float, bool) and orjson.loads(orjson.dumps(value)) == value:
            return value
    except orjson.JSONEncodeError:
        pass
    raise InputError(f"label {label!r} cannot be saved: use a str, int, float or bool, or pickle")
