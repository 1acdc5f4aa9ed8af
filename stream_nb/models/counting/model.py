"""The counting model behind every text variant and the count estimators."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from stream_nb.errors import InputError, SettingsError
from stream_nb.jit.compiler import unchecked
from stream_nb.jit.types import Floats, Indices, Structs
from stream_nb.messages import ClassNames
from stream_nb.models.classes import ClassAdmission, ClassRules, renamed_classes
from stream_nb.models.counting import (
    cells,
    joining,
    lesson,
    loop,
    reading,
    reporters,
    signs,
    stored,
    textbook,
)
from stream_nb.models.counting.arrays import (
    ALL_ONES,
    ANSWER,
    AUTOLEARN,
    EXPLAIN,
    FIELDS,
    FORESEE,
    GRAIN,
    LEARN,
    LOGITS,
    NO_COSTS,
    NO_EVIDENCE,
    PLAIN,
    PREDICT,
    SCORED,
    SIGNS,
    UNLEARN,
    VARIANTS,
    WORDS,
    Evidence,
    Halt,
    Job,
)
from stream_nb.models.counting.changes import Change, Tracker, read_blend, write_blend
from stream_nb.models.counting.steps import Scores, make_steps
from stream_nb.models.counting.table import Subclass, Table
from stream_nb.models.decision import Decider
from stream_nb.settings import ModelSettings
from stream_nb.state.packet import Packet
from stream_nb.text.alphabet import shared_alphabet
from stream_nb.text.embedder import Embedder, load_embedder
from stream_nb.text.signs import vector_length
from stream_nb.text.tokens import Tokens, reporter_hash, tenant_hash

_NO_ALPHA = 1e-250  # Maximum likelihood is the limit of smoothing, so no score is ever 0 / 0.
_DECAYS_PER_HALF_LIFE = 4
_KEPT_AT_EVICTION = 0.75
_FIELDS_SHARE = 16  # Feature fields may take 1 / this of the cap, whatever values they have.
_LEAST_FIELD_CAP = 16
_MOST_COPIES = 1e9
EMBEDDED_AT_ONCE = 256
"""How many steps ahead the model looks for texts to embed together."""
_NO_PLACES = np.zeros(0, np.int64)


class CountingModel:
    """Naive Bayes over hashed features. Use it from one thread at a time.

    The calls that end in `_one` take the `Tokens` of one message. Where `values` gives the hashes'
    counts, it is float64, as long as they are, finite and not negative; `bernoulli` takes distinct
    hashes and no values. Kernels check none of this.
    """

    table: Table
    classes: tuple[Hashable, ...]
    _scores: Floats

    def __init__(self, settings: ModelSettings) -> None:
        if settings.variant not in VARIANTS:
            raise SettingsError(f"{settings.variant} takes features, not text")
        self.settings = settings
        self.rules = ClassRules(settings.priors, settings.classes)
        self._tracker: Tracker | None = None
        self._scored: Tokens | None = None
        """The message whose scores are in the table's scratch. Any other work there clears it."""
        self._period = max(1, (settings.half_life or 2**62) // _DECAYS_PER_HALF_LIFE)
        self._start_empty(clock=0)
        # A single message is a batch of one, in arrays that are made once.
        self._step, _ = make_steps(["any label"], LEARN)
        columns = np.full(2, -1)
        # Python reads and writes one number several times faster through a memoryview.
        self._column = columns.data
        self._action = self._step["action"].data
        self._receipt: Any = self._step["receipt"].data
        self._alphabet = shared_alphabet().rows
        self._rest = (self._step, columns, _NO_PLACES, self._alphabet, NO_COSTS, NO_EVIDENCE)
        job = Job(Tokens.of_one(np.zeros(0, np.uint64)), ALL_ONES, 1.0, *self._rest)
        self._run = unchecked(loop.run, self.table.arrays, job, 0, self._scores)

    @property
    def class_counts(self) -> dict[Hashable, int]:
        """The messages that were learned with a real label, by class."""
        return self._by_class("learned")

    @property
    def autolearned(self) -> dict[Hashable, int]:
        """The verdicts that were learned on trust, and not taken back, by class."""
        return self._by_class("autolearned")

    @property
    def tokens(self) -> int:
        """The size of the vocabulary."""
        return int(self.table.head["vocabulary"])

    @property
    def nbytes(self) -> int:
        """The memory that this model holds, without what all models share."""
        return self.table.nbytes

    def digest(self) -> str:
        """A hash that is equal for equal counters, whatever order they were learned in."""
        return stored.digest(self.table, self.classes)

    def class_priors(self) -> list[float]:
        """The prior of each of `classes`: fixed, or its smoothed share of the messages."""
        counted = self.table.classes
        shares = self.table.pooled(counted["messages"]) + self.settings.prior_alpha
        shares = counted["prior"][: len(self.classes)] if self.settings.priors else shares
        return list((shares / shares.sum()).tolist())

    def likelihoods(self, feature: int) -> list[float]:
        """A textbook variant's smoothed probability of a feature's hash, in each of `classes`.

        For `complement`, it is the probability in all the other classes.
        """
        self._scored = None
        likelihoods = np.zeros(len(self.table.classes))
        textbook.likelihoods(self.table.arrays, int(np.uint64(feature).view(np.int64)), likelihoods)
        if self.table.subclasses:
            sizes = self.table.classes["totals"][:, WORDS, PLAIN] + self.settings.alpha
            likelihoods = self.table.pooled(likelihoods * sizes) / self.table.pooled(sizes)
        return list(likelihoods.tolist())

    def disputes(
        self, reporter_names: Sequence[str], tenant_names: Sequence[str]
    ) -> tuple[list[int], list[int]]:
        """How many labels of each reporter, and of each tenant, have disputed the shared model."""
        of_tenant = reading.MARKER_KEYS[reading.DISSENT_MARKER]
        keys = [reporters.DISPUTE_KEY ^ reporter_hash(name) for name in reporter_names]
        keys += [of_tenant ^ tenant_hash(name) for name in tenant_names]
        sums = np.zeros(len(keys))
        cells.sum_by_key(self.table.arrays, np.array(keys, np.int64), sums)
        counts = list(map(round, sums.tolist()))
        return counts[: len(reporter_names)], counts[len(reporter_names) :]

    def admission(self) -> ClassAdmission:
        """What decides, for the next batch, which labels may become classes."""
        return ClassAdmission(self.rules, self.class_counts, self._widening)

    def run(
        self,
        tokens: Tokens,
        steps: Structs,
        labels: list[Any],
        values: Floats = ALL_ONES,
        decider: Decider | None = None,
        evidence: Evidence = NO_EVIDENCE,
    ) -> list[Scores]:
        """Take the steps in order, and set the receipt of each that learns.

        `labels` starts with None, and may spell a class in several ways. For AUTOLEARN, the
        model's classes are added to it. `decider` gives the verdicts that are learned on trust or
        explained, and EXPLAIN writes to `evidence`.
        """
        self._scored = None
        scored = []
        first = foreseen = 0
        autolearns = bool((steps["action"] & AUTOLEARN).any())
        while first < len(steps):
            classes = self.classes
            places = self._place_classes(labels) if autolearns else _NO_PLACES
            columns = np.array([-1, *map(self._column_of, labels[1:])], np.int64)
            costs = decider.costs(classes) if decider else NO_COSTS
            job = Job(tokens, values, 1.0, steps, columns, places, self._alphabet, costs, evidence)
            proba = np.empty((len(steps) - first, len(classes)))
            at = first
            while at < len(steps) and classes is self.classes:
                at, halt = loop.run(self.table.arrays, job, at, proba[at - first :])
                if halt == Halt.NEW_CLASS:  # Its prediction stands; its learning comes next.
                    self._learn_new_class(job, steps[at : at + 1], labels[steps["label"][at]])
                    at += 1
                elif halt == Halt.EMBED:
                    if at >= foreseen:
                        foreseen = at + EMBEDDED_AT_ONCE
                        self.embed(tokens, self.foresee(tokens, steps[at:], labels))
                    self.embed(tokens, [steps["message"][at]])
                else:
                    self._attend(halt)
            if at < len(steps):  # A view would keep all the unused rows, once for each new class.
                proba = proba[: at - first].copy()
            scored.append(Scores(first, classes, proba))
            first = at
        return scored

    def foresee(self, tokens: Tokens, steps: Structs, labels: list[Any]) -> list[int]:
        """Guess which messages the first of some steps will need embedded, so as to batch that.

        It changes nothing. A wrong guess only costs time, since `run` embeds what it still lacks.
        """
        trial = steps[:EMBEDDED_AT_ONCE].copy()
        trial["action"] |= FORESEE
        trial["undoes"] = -1
        self.run(tokens, trial, labels.copy())
        return sorted({*trial["message"][trial["receipt"] > 0].tolist()})

    def embed(self, tokens: Tokens, messages: list[int]) -> None:
        """Give some messages their signs, if they lack them. Any thread may, with no lock."""
        if missing := [message for message in messages if tokens.lacks_signs(message)]:
            texts = list(map(tokens.text_to_embed, missing))
            for message, found in zip(missing, self.embedder().signs_of_all(texts), strict=True):
                tokens.set_signs(message, found)

    def embedder(self) -> Embedder:
        """The model that `settings.embedding` names. The first call loads it, or raises."""
        return load_embedder(str(self.settings.embedding), self.settings.embedding_digest)

    def misfits(self, tokens: Tokens, are_learned: Iterable[object]) -> dict[int, str]:
        """Say why some of a batch's vectors are refused: the first one learned fixes the length."""
        lengths = [vector_length(tokens.signs_of(i)) for i in range(tokens.messages)]
        known = {length for length in set(lengths) if signs.knows_length(self.table.arrays, length)}
        is_fixed = self.table.head["group_vocabulary"][SIGNS] > 0
        refusals = {}
        for i, (length, is_learned) in enumerate(zip(lengths, are_learned, strict=False)):
            if length and is_learned and not is_fixed:
                known.add(length)
                is_fixed = True
            if length and is_fixed and length not in known:
                words = f"has {length} numbers, but the model has learned vectors of another length"
                refusals[i] = f"{self.settings.embedding_field} {words}"
        return refusals

    def run_labels(
        self, tokens: Tokens, labels: Sequence[Hashable], action: int, values: Floats = ALL_ONES
    ) -> Floats:
        """PREDICT, LEARN or both, for each message. Columns follow `classes` after the call.

        If any label cannot be learned, none is.
        """
        if len(labels) != tokens.messages:
            raise InputError(f"{tokens.messages} messages came with {len(labels)} labels")
        steps, distinct = make_steps(labels, action)
        if self.settings.embedding_field:
            for i, refusal in self.misfits(tokens, steps["action"] & LEARN).items():
                raise InputError(f"row {i + 1}: {refusal}")
        if action & LEARN:
            counts = np.bincount(steps["label"], minlength=1)[1:].tolist()
            self._admit(dict(zip(distinct[1:], counts, strict=True)))
        scored = self.run(tokens, steps, distinct, values)
        proba = np.zeros((len(steps) if action & PREDICT else 0, len(self.classes)))
        for first, classes, part in scored if action & PREDICT else ():
            proba[first : first + len(part), : len(classes)] = part
        return proba

    def predict_one(self, message: Tokens, values: Floats = ALL_ONES) -> list[float]:
        """The probability of each of `classes`."""
        self._one(message, values, PREDICT, -1, 0.0, 1.0)
        proba: list[float] = self._scores.tolist()[0]
        return proba

    def logits(self, message: Tokens) -> list[float]:
        """The log probability of each of two or more `classes`, but for a constant.

        They stay finite where a probability is too small for a float.
        """
        self._one(message, ALL_ONES, PREDICT, -1, 0.0, 1.0)
        return list(self.table.arrays.work[LOGITS + ANSWER, : len(self.classes)].tolist())

    def familiarity(self, message: Tokens) -> float:
        """From 0 to 1, how much of a text is known, against what is usual. Only for `adaptive`."""
        self._one(message, ALL_ONES, PREDICT, -1, 0.0, 1.0)
        return float(self._step["familiarity"][0])

    def learn_one(
        self, message: Tokens, label: Hashable, values: Floats = ALL_ONES, w: float = 1.0
    ) -> float:
        """Learn a message as if it came `w` times. Returns the receipt that `unlearn_one` needs."""
        if not (copies := 1.0 if w == 1 else _copies(w)):
            return 0.0
        if label not in self._columns or self.settings.classes:
            label = self._names.find(label)
            self._admit({label: 1})
        if label not in self._columns:
            self.embed(message, [0])  # If that fails, no empty class is left behind.
            self._add_class(label)
        self._one(message, values, LEARN, self._columns[label], 0.0, copies)
        receipt: float = self._receipt[0]
        return receipt

    def unlearn_one(
        self,
        message: Tokens,
        label: Hashable,
        receipt: float,
        values: Floats = ALL_ONES,
        w: float = 1.0,
    ) -> None:
        """Take back the `learn_one` that had this `w`, and returned `receipt`."""
        if not (copies := _copies(w)):
            return
        label = self._names.find(label)
        if not self.class_counts.get(label):
            raise InputError(f"no message has been learned as {label!r}")
        if not lesson.is_receipt(receipt):
            raise InputError(f"learn_one did not return the weight {receipt!r}")
        column = joining.column_that_learned(self.table, self._columns[label], message, receipt)
        self._one(message, values, UNLEARN, column, receipt, copies)

    def forget_tenant(self, name: str) -> int:
        """Remove a tenant's own layer, as a change like any other. Returns its number of tokens.

        What the tenant taught the shared model stays.
        """
        self._cut()
        before = self.tokens
        change = Change.removing(self.table, self.classes, tenant_hash(name))
        if len(change.keys):
            self.apply(change)
            if self._tracker:
                self._tracker.changes.append(change)
        return before - self.tokens

    def swap_for(self, other: "CountingModel") -> None:
        """Take another model's counters and blend in place of these, as a change like any other."""
        change = Change.whole(other.table, other.classes, with_blend=True)
        change.by_class.replaces = True
        self.apply(change)
        if self._tracker:
            self._tracker.changes = [change]

    def rename(self, new_names: Mapping[Hashable, Hashable]) -> None:
        """Give some classes other labels, all at once. Those that end with one label are joined."""
        labels = renamed_classes(self.classes, new_names)
        self.rules.admit(labels, ())
        joined = joining.plan(self.table, self.classes, labels)
        renamed = CountingModel(self.settings)
        renamed.table.head["next_decay"] = self.table.head["next_decay"]
        for label in dict.fromkeys(labels):
            renamed._add_class(label)
        for subclass in joined.subclasses:
            renamed._add_column(subclass)
        Change.whole(self.table, labels, with_blend=False).add_to(renamed.table, joined.columns)
        write_blend(renamed.table, read_blend(self.table), np.array(joined.blend_columns, np.int64))
        self.table = renamed.table
        self._set_classes(renamed.classes)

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
        """Learn what another model learned. This model's changes must have been taken first."""
        self._scored = None
        sums = change.by_class
        if sums.replaces:
            self._start_empty(sums.clock)
        labels = self._names.match(sums.classes)
        gains = list(map(max, sums.learned, sums.autolearned))
        for label, gain in zip(labels, gains, strict=False):
            if gain > 0 and label not in self._columns:
                self._add_class(label)
        columns = [self._columns.get(label, -1) for label in labels]
        for (parent, name), gain in zip(sums.subclasses, gains[len(labels) :], strict=True):
            columns.append(self._place_subclass(Subclass(columns[parent], name), may_add=gain > 0))
        change.add_to(self.table, columns)
        self._upkeep()

    def state(self) -> Packet:
        """A copy of everything that `from_state` needs."""
        return stored.to_packet(self.table, self.classes, self.settings)

    @classmethod
    def from_state(cls, state: Packet, settings: ModelSettings | None = None) -> Self:
        """Restore a model. `settings` may change how it scores, but not how it hashes a text."""
        model = cls(stored.settings_of(state, settings))
        model._set_classes(stored.fill(model.table, state))
        head = model.table.head
        head["next_decay"] = (head["clock"] // model._period + 1) * model._period
        model._upkeep()
        return model

    def with_settings(self, settings: ModelSettings) -> Self:
        """This model, or a copy that has other settings."""
        is_changed = stored.differences(self.settings, settings)
        return self.from_state(self.state(), settings) if is_changed else self

    def merge(self, other: "CountingModel") -> None:
        """Add another model's counters. The blend of the more experienced one is kept."""
        stored.refuse_other_features(self.settings, other.settings)
        self.rules.admit(self._names.match(other.classes), self._columns)
        recipe = min(self.settings.recipe, other.settings.recipe)
        self.settings = msgspec.structs.replace(self.settings, recipe=recipe)
        blend = max(self.table, other.table, key=lambda table: table.arrays.blend["steps"][0])
        self.table.head["next_decay"] += other.table.head["clock"]
        self.apply(Change.whole(other.table, other.classes, with_blend=blend is other.table))

    def _start_empty(self, clock: int) -> None:
        """Begin on an empty table, which is about to get the counters of so many messages."""
        settings = self.settings
        self.table = Table(VARIANTS.index(settings.variant))
        head = self.table.head
        head["alpha"] = max(settings.alpha, _NO_ALPHA)
        head["prior_alpha"] = settings.prior_alpha
        head["fixed_priors"] = bool(settings.priors)
        head["next_decay"] = (clock // self._period + 1) * self._period
        self._set_classes(())
        if self._tracker:
            self.track_changes()

    def _learn_new_class(self, job: Job, step: Structs, label: Hashable) -> None:
        """Add a class, and take the one step of a job that learns its first message."""
        self._add_class(label)
        alone = step.copy()
        alone["action"] &= ~(PREDICT | EXPLAIN)
        alone["label"] = 1
        self.run(job.tokens, alone, [None, label], job.values)
        step["receipt"] = alone["receipt"]

    def _one(
        self,
        message: Tokens,
        values: Floats,
        action: int,
        column: int,
        receipt: float,
        copies: float,
    ) -> None:
        """Take one step. Learning the message that was just predicted does not score it again."""
        is_scored = message is self._scored and action == LEARN and values is ALL_ONES
        self._scored = None
        self._action[0] = action | SCORED if is_scored else action
        self._receipt[0] = receipt
        self._column[1] = column
        job = (message, values, copies, *self._rest)
        at = 0
        while not at:
            at, halt = self._run(self.table.arrays, job, 0, self._scores)  # type: ignore[arg-type]
            if halt == Halt.EMBED:
                self.embed(message, [0])
            if halt:
                self._action[0] = action
                self._attend(halt)
        if action == PREDICT and values is ALL_ONES:
            self._scored = message

    def _admit(self, counts: Mapping[Hashable, int]) -> None:
        """Raise unless so many messages of each label can all be learned."""
        if self.settings.classes or not counts.keys() <= self._columns.keys():
            admission = self.admission()
            for label, count in Counter(counts).most_common():
                if refusal := admission(label, count):
                    raise InputError(refusal)

    def _widening(self, classes: int) -> tuple[int, bool]:
        """The bytes that the counters would take with so many classes, and if tokens must go."""
        columns = classes + len(self.table.subclasses)
        return 8 * self.table.planes * columns * self.tokens, self.tokens > self._cap(columns)

    def _by_class(self, field: str) -> dict[Hashable, int]:
        counts = self.table.pooled(self.table.classes[field])
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def _column_of(self, label: Hashable) -> int:
        """The column of the class that a label names, or -1."""
        return self._columns.get(self._names.find(label), -1)

    def _place_subclass(self, subclass: Subclass, may_add: bool) -> int:
        """Return a subclass's column, or -1 if it has none and gets none."""
        if subclass not in self.table.subclasses:
            if subclass.parent < 0 or not may_add or self.settings.variant != "adaptive":
                return -1
            self._add_column(subclass)
            self._set_classes(self.classes)
        return len(self.classes) + self.table.subclasses.index(subclass)

    def _place_classes(self, labels: list[Any]) -> Indices:
        """Add to a batch's labels the classes that it lacks, and return each class's place."""
        places = {self._names.find(label): place for place, label in enumerate(labels) if place}
        for label in self.classes:
            if places.setdefault(label, len(labels)) == len(labels):
                labels.append(label)
        return np.array([places[label] for label in self.classes], np.int64)

    def _attend(self, halt: int) -> None:
        """Do what the loop halted for."""
        if halt == Halt.ROOM:
            head = self.table.head
            if self.table.lacks_rows(head["features_to_count"]):
                self._cut()
            self.table.reserve(head["features_to_count"], scratch=head["features_to_read"])
        elif halt == Halt.UPKEEP:
            self._cut()
            self._upkeep()

    def _upkeep(self) -> None:
        """Drop emptied classes, forget, and hold the caps.

        It depends on the counters alone, so replaying the changes repeats it at the same points.
        """
        table = self.table
        head = table.head
        emptied = np.flatnonzero(table.classes["learned"] + table.classes["autolearned"] == 0)
        for column in emptied[::-1].tolist():
            self._set_classes(tuple(map(self.classes.__getitem__, table.drop_column(column))))
        if self.settings.half_life and head["clock"] >= head["next_decay"]:
            periods = (head["clock"] - head["next_decay"]) // self._period + 1
            table.fade(0.5 ** (periods * self._period / self.settings.half_life))
            head["next_decay"] += periods * self._period
        self._hold_caps()

    def _hold_caps(self) -> None:
        head = self.table.head
        if head["group_vocabulary"][FIELDS] > head["field_cap"]:
            self.table.evict(math.ceil(head["field_cap"] * _KEPT_AT_EVICTION), FIELDS)
        if self.tokens > head["cap"]:
            self.table.evict(math.ceil(head["cap"] * _KEPT_AT_EVICTION))
        if self._tracker:
            self._tracker.restart()

    def _add_class(self, label: Hashable) -> None:
        self._add_column()
        self._set_classes((*self.classes, label))

    def _add_column(self, subclass: Subclass | None = None) -> None:
        self._cut()
        self._set_caps(len(self.table.classes) + 1)
        self._hold_caps()  # Before the table widens, so that the budget holds throughout.
        self.table.add_column(subclass)
        if self._tracker:
            self._tracker.restart()

    def _set_classes(self, classes: tuple[Hashable, ...]) -> None:
        self._scored = None
        self.classes = classes
        self._names = ClassNames(classes)
        self._columns = {label: column for column, label in enumerate(classes)}
        self.table.head["spam_column"] = self._column_of("spam")
        self._scores = np.zeros((1, len(classes)))
        self._set_caps(len(self.table.classes))
        priors = self.rules.priors(classes) + [0.0] * len(self.table.subclasses)
        self.table.classes["prior"] = np.maximum(priors, _NO_ALPHA)

    def _set_caps(self, classes: int) -> None:
        cap = self.table.head["cap"] = self._cap(classes)
        self.table.head["field_cap"] = max(cap // _FIELDS_SHARE, _LEAST_FIELD_CAP)

    def _cap(self, classes: int) -> int:
        return self.settings.max_tokens or self.table.affordable_tokens(classes)

    def _cut(self) -> None:
        if self._tracker:
            self._tracker.cut(self.classes)


def _copies(w: float) -> float:
    """Check a message's `w`, and round it to 64ths. Only 0 becomes 0."""
    if not 0 <= w <= _MOST_COPIES:
        raise InputError(f"w must be a number from 0 to {_MOST_COPIES:,.0f}, not {w!r}")
    return max(round(w * GRAIN), 1) / GRAIN if w else 0.0
