"""The counting model behind every text variant and the count estimators."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import count, groupby
from typing import Any, NamedTuple, Self

import numpy as np

from stream_nb.errors import InputError, SettingsError
from stream_nb.jit.compiler import unchecked
from stream_nb.jit.types import Floats, Hashes, Indices, Structs
from stream_nb.messages import class_key
from stream_nb.models.classes import ClassRules
from stream_nb.models.counting import cells, loop, stored
from stream_nb.models.counting.arrays import (
    ALL_ONES,
    EXPLAIN,
    GRAIN,
    LEARN,
    PREDICT,
    STEP,
    UNLEARN,
    VARIANTS,
    Halt,
    Job,
)
from stream_nb.models.counting.changes import Change, Tracker
from stream_nb.models.counting.table import Table
from stream_nb.settings import Given, ModelSettings
from stream_nb.state.packet import Packet
from stream_nb.text import Tokens

_NO_ALPHA = 1e-250  # Maximum likelihood is the limit of smoothing, so no score is ever 0 / 0.
_DECAYS_PER_HALF_LIFE = 4
_KEPT_AT_EVICTION = 0.75


class Scores(NamedTuple):
    """The predictions of consecutive steps that saw the same classes, a row for each step."""

    first: int
    classes: tuple[Hashable, ...]
    proba: Floats

    @staticmethod
    def joined(consecutive: "list[Scores]") -> "list[Scores]":
        """The scores of several runs, as one run would have given them."""
        found, first = [], 0
        for classes, alike in groupby(consecutive, lambda scores: scores.classes):
            found.append(Scores(first, classes, np.concatenate([own.proba for own in alike])))
            first += len(found[-1].proba)
        return found


def make_steps(labels: Sequence[Hashable], action: int) -> tuple[Structs, list[Any]]:
    """A step for each message, and the distinct labels. A message labelled None is not learned."""
    places = defaultdict[Hashable, int](count(1).__next__, {None: 0})
    steps = np.zeros(len(labels), STEP)
    steps["message"], steps["undoes"] = np.arange(len(labels)), -1
    steps["label"] = np.fromiter(map(places.__getitem__, labels), np.int32, len(labels))
    steps["action"] = np.where(steps["label"] > 0, action, action & PREDICT)
    return steps, list(places)


class CountingModel:
    """Naive Bayes over hashed tokens. Use it from one thread at a time.

    Hashes are contiguous, writable uint64 arrays without a 0. Where `values` gives their counts,
    it is float64, as long, finite and not negative; `bernoulli` takes distinct hashes and none.
    """

    def __init__(self, settings: ModelSettings) -> None:
        if settings.variant not in VARIANTS:
            raise SettingsError(f"{settings.variant} takes features, not text")
        self.settings = settings
        self.classes: tuple[Hashable, ...] = ()
        self.table = Table(VARIANTS.index(settings.variant))
        self._tracker: Tracker | None = None
        self._columns: dict[Hashable, int] = {}
        self.rules = ClassRules(settings.priors)
        self._period = max(1, (settings.half_life or 2**62) // _DECAYS_PER_HALF_LIFE)
        head = self.table.head
        head["alpha"], head["prior_alpha"] = max(settings.alpha, _NO_ALPHA), settings.prior_alpha
        head["fixed_priors"], head["next_decay"] = bool(settings.priors), self._period
        self._set_classes(())
        # A single message is a batch of one, in arrays that are made once.
        self._step, self._bounds = np.zeros(1, STEP), np.zeros(2, np.int64)
        self._column = np.zeros(1, np.int64)
        job = Job(np.zeros(0, np.uint64), self._bounds, ALL_ONES, self._step, self._column)
        self._run = unchecked(loop.run, self.table.arrays, job, 0, self._scores)

    @property
    def class_counts(self) -> dict[Hashable, int]:
        """Messages learned, by class."""
        return dict(zip(self.classes, self.table.classes["learned"].tolist(), strict=True))

    @property
    def tokens(self) -> int:
        return int(self.table.head["vocabulary"])

    def digest(self) -> str:
        """A hash that is equal for equal counters, whatever order they were learned in."""
        return stored.digest(self.table, self.classes)

    def run(
        self,
        tokens: Tokens,
        steps: Structs,
        labels: Sequence[Hashable],
        values: Floats = ALL_ONES,
        key: Callable[[Hashable], Hashable] = lambda label: label,
    ) -> list[Scores]:
        """Take the steps in order, and set the weight of each that learns.

        Labels with the same `key` are one class.
        """
        found, first = [], 0
        while first < len(steps):
            classes = self.classes
            known = {key(label): column for column, label in enumerate(classes)}
            columns = np.array([known.get(key(label), -1) for label in labels], np.int64)
            job = Job(tokens.hashes, tokens.bounds, values, steps, columns)
            proba, at = np.empty((len(steps) - first, len(classes))), first
            while at < len(steps) and classes is self.classes:
                at, halt = loop.run(self.table.arrays, job, at, proba[at - first :])
                if halt == Halt.NEW_CLASS:  # Its prediction stands; its learning comes next.
                    self._learn_new_class(job, at, labels[steps["label"][at]])
                    at += 1
                else:
                    self._attend(halt, job, at)
            if at < len(steps):  # A view would keep all the unused rows, once for each new class.
                proba = proba[: at - first].copy()
            found.append(Scores(first, classes, proba))
            first = at
        return found

    def run_labels(
        self, tokens: Tokens, labels: Sequence[Hashable], action: int, values: Floats = ALL_ONES
    ) -> Floats:
        """PREDICT, LEARN or both, for each message. Columns follow `classes` after the call."""
        if len(labels) != len(tokens.bounds) - 1:
            raise InputError(f"{len(tokens.bounds) - 1} messages came with {len(labels)} labels")
        steps, distinct = make_steps(labels, action)
        self.rules.admit(distinct[1:] if action & LEARN else [], self._columns)
        found = self.run(tokens, steps, distinct, values)
        proba = np.zeros((len(steps) if action & PREDICT else 0, len(self.classes)))
        for first, classes, part in found if action & PREDICT else ():
            proba[first : first + len(part), : len(classes)] = part
        return proba

    def predict_one(self, hashes: Hashes, values: Floats = ALL_ONES) -> list[float]:
        """The probability of each of `classes`."""
        self._one(hashes, values, PREDICT, -1, 0.0)
        proba: list[float] = self._scores.tolist()[0]
        return proba

    def learn_one(self, hashes: Hashes, label: Hashable, values: Floats = ALL_ONES) -> float:
        """Returns the weight that `unlearn_one` needs."""
        if label not in self._columns:
            self.rules.admit([label], self._columns)
            self._add_class(label)
        self._one(hashes, values, LEARN, self._columns[label], 0.0)
        weight: float = self._step.item(0)[-1]
        return weight

    def unlearn_one(
        self, hashes: Hashes, label: Hashable, weight: float, values: Floats = ALL_ONES
    ) -> None:
        if label not in self._columns:
            raise InputError(f"no message has been learned as {label!r}")
        if not 0 <= weight <= 1 or weight * GRAIN % 1:
            raise InputError(f"learn_one did not return the weight {weight!r}")
        self._one(hashes, values, UNLEARN, self._columns[label], weight)

    def explain(self, hashes: Hashes) -> tuple[Floats, Floats]:
        """Each class's logit without evidence, and what each hash adds: [class], [hash, class]."""
        n = len(hashes)
        alone = Tokens(hashes, np.minimum(np.arange(n + 2), n))  # Each hash, then none.
        steps = np.zeros(n + 1, STEP)
        steps["message"] = np.arange(n + 1)
        steps["action"], steps["weight"] = EXPLAIN, cells.count_known(self.table.arrays, hashes)
        logits = self.run(alone, steps, [None])[0].proba
        return logits[-1], logits[:-1] - logits[-1]

    def track_changes(self) -> None:
        """Keep what is learned from now on, for `take_changes`."""
        self._tracker = Tracker(self.table)

    @property
    def has_cut_changes(self) -> bool:
        """Whether some of the changes to take can no longer be summed with later ones."""
        return bool(self._tracker and self._tracker.changes)

    def take_changes(self) -> list[Change]:
        """What was learned since the last call, cut wherever upkeep fell."""
        self._cut()
        return self._tracker.take() if self._tracker else []

    def apply(self, change: Change) -> None:
        """Learn what another model learned. Own changes must have been taken first."""
        columns = {class_key(label): column for column, label in enumerate(self.classes)}
        for label, learned in zip(change.classes, change.learned, strict=True):
            if learned > 0 and class_key(label) not in columns:
                columns[class_key(label)] = len(self.classes)
                self._add_class(label)
        change.add_to(self.table, [columns.get(class_key(label), -1) for label in change.classes])
        self._upkeep()

    def state(self) -> Packet:
        """A copy of everything that `from_state` needs."""
        return stored.to_packet(self.table, self.classes, self.settings)

    @classmethod
    def from_state(cls, state: Packet, given: Given | None = None) -> Self:
        """Restore a model. `given` may change how it scores, but not what it counts."""
        model = cls(stored.settings_of(state, given or {}))
        model._set_classes(stored.fill(model.table, state))
        head = model.table.head
        head["next_decay"] = (head["clock"] // model._period + 1) * model._period
        model._upkeep()
        return model

    @classmethod
    def begin(cls, seed: Packet | None, given: Given) -> Self:
        """A new stream's model: the seed, or an empty one."""
        return cls.from_state(seed, given) if seed else cls(ModelSettings.pick(given))

    def with_settings(self, given: Given) -> Self:
        """This model, or a copy that scores as `given` says."""
        return (
            self.from_state(self.state(), given)
            if stored.differences(self.settings, given)
            else self
        )

    def merge(self, other: "CountingModel") -> None:
        """Add another model's counters. The blend of the more experienced one is kept."""
        stored.refuse_other_features(self.settings, other.settings.as_given())
        own = {class_key(label): label for label in self.classes}
        self.rules.admit([own.get(class_key(c), c) for c in other.classes], self._columns)
        blend = max(self.table, other.table, key=lambda table: table.arrays.blend["steps"][0])
        self.table.head["next_decay"] += other.table.head["clock"]
        self.apply(Change.whole(other.table, other.classes, with_blend=blend is other.table))

    def _one(self, hashes: Hashes, values: Floats, action: int, column: int, weight: float) -> None:
        self._step[0] = (0, action, 0, -1, weight)
        self._bounds[1], self._column[0] = len(hashes), column
        job = (hashes, self._bounds, values, self._step, self._column)
        at = 0
        while not at:
            at, halt = self._run(self.table.arrays, job, 0, self._scores)  # type: ignore[arg-type]
            if halt:
                self._attend(halt, Job(*job), at)

    def _learn_new_class(self, job: Job, at: int, label: Hashable) -> None:
        step = job.steps[at]
        message = slice(*job.bounds[step["message"] : step["message"] + 2])
        self._add_class(label)
        step["weight"] = self.learn_one(job.hashes[message], label, job.values[message])

    def _attend(self, halt: int, job: Job, at: int) -> None:
        if halt == Halt.ROOM:
            message = job.steps["message"][at]
            length = int(job.bounds[message + 1] - job.bounds[message])
            counted = length if job.steps["action"][at] & (LEARN | UNLEARN) else 0
            if self.table.lacks_rows(counted):
                self._cut()
            self.table.reserve(counted, scratch=length)
        elif halt == Halt.UPKEEP:
            self._cut()
            self._upkeep()

    def _upkeep(self) -> None:
        """Depends on the counters alone, so replaying the changes repeats it at the same points."""
        table, head = self.table, self.table.head
        if not table.classes["learned"].all():
            kept: Indices = np.flatnonzero(table.classes["learned"])
            table.keep_columns(kept)
            table.keep(table.counts.sum(axis=(1, 2)) > 0)
            self._set_classes(tuple(self.classes[column] for column in kept))
        if self.settings.half_life and head["clock"] >= head["next_decay"]:
            periods = (head["clock"] - head["next_decay"]) // self._period + 1
            table.fade(0.5 ** (periods * self._period / self.settings.half_life))
            head["next_decay"] += periods * self._period
        self._hold_cap()

    def _hold_cap(self) -> None:
        if self.tokens > self.table.head["cap"]:
            self.table.evict(math.ceil(self.table.head["cap"] * _KEPT_AT_EVICTION))
        if self._tracker:
            self._tracker.restart()

    def _add_class(self, label: Hashable) -> None:
        self._cut()
        self.table.head["cap"] = self._cap(len(self.classes) + 1)
        self._hold_cap()  # Before the table widens, so that the budget holds throughout.
        self.table.add_column()
        self._set_classes((*self.classes, label))

    def _set_classes(self, classes: tuple[Hashable, ...]) -> None:
        self.classes = classes
        self._columns = {label: column for column, label in enumerate(classes)}
        self._scores = np.zeros((1, len(classes)))
        self.table.head["cap"] = self._cap(len(classes))
        self.table.classes["prior"] = np.maximum(self.rules.priors(classes), _NO_ALPHA)

    def _cap(self, classes: int) -> int:
        return self.settings.max_tokens or self.table.affordable_tokens(classes)

    def _cut(self) -> None:
        if self._tracker:
            self._tracker.cut(self.classes)
