"""Ids that are met again: late labels, messages sent again, and labels that were waiting."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from stream_nb.errors import Problem, Reason
from stream_nb.jit.types import Hashes, Indices, Structs
from stream_nb.labels import blocks, bodies, rules
from stream_nb.labels.admission import ClassAdmission
from stream_nb.labels.blocks import DOCUMENT, LABELLED, ON_TRUST, RECIPE_BITS, Draft
from stream_nb.labels.rules import ASSIGNMENT, KEY, MESSAGE, NEVER, RECORD, UNDATED
from stream_nb.labels.store import LabelStore, LateLabel, now_ms
from stream_nb.messages import Records, Rejection, class_key
from stream_nb.models.counting.arrays import AUTOLEARN, PREDICT, STEP
from stream_nb.text import RECIPE, Dated

_MOST_PATIENCE = 365 * 86_400_000


class Arrivals(NamedTuple):
    """The messages and late labels of a batch that need resolving, as columns, in their order."""

    keys: Indices
    id_keys: Indices
    """The keys of their ids alone, without their tenants."""
    texts: Indices
    """Each message's index among the batch's texts. -1 for a late label."""
    afters: Indices
    """How many of the batch's texts have come by the end of each."""
    labels: Sequence[str | None]
    timestamps: Indices
    fingerprints: Hashes
    late_label: Callable[[int], LateLabel]
    """Gives one of them whole, for it to wait or to be rejected."""


class LabelResolver:
    """Works out what arrivals do to the kept messages, and slots the steps in among a batch's own.

    It lays out the arrays that rules.py works on, and reads them afterwards. The first MESSAGEs
    are the kept ones, with the rows of their KEYs, and then comes one for each arrival. The first
    RECORDs are the labels that were waiting, and then come the arrivals.
    """

    def __init__(
        self,
        store: LabelStore,
        arrivals: Arrivals,
        source: Records,
        steps: Structs,
        labels: list[Any],
    ) -> None:
        """`steps` has one for each text of the batch, which `source` brought. `labels` grows."""
        self.steps = steps
        self.rejections: list[Rejection] = []
        self._store = store
        self._arrivals = arrivals
        self._labels = labels
        self._texts = len(steps)
        self._patience = min(store.window, _MOST_PATIENCE)
        has_tenants = arrivals.id_keys is not arrivals.keys
        named = np.concatenate([arrivals.keys, arrivals.id_keys]) if has_tenants else arrivals.keys
        distinct, inverse = np.unique(named, return_inverse=True)
        self._standing = store.standing(distinct)
        rows = self._standing.keys.searchsorted(distinct)[inverse]
        self._kept = store.recall(self._standing)
        self._label_indices = defaultdict[Any, int](count(len(labels)).__next__)
        self._label_indices |= {label: i for i, label in enumerate(labels)}
        self._keys = self._lay_out_keys()
        self._records = self._lay_out_records(source, rows)
        self._messages = self._lay_out_messages()
        labels += [label for label, i in self._label_indices.items() if i >= len(labels)]

    def resolve(self, admission: ClassAdmission) -> None:
        """Apply the rules, and add their steps to `steps`."""
        assignments = np.zeros(len(self._records), ASSIGNMENT)
        arrays = self._records, self._keys, self._messages
        assignments = assignments[: rules.match(*arrays, self._patience, assignments)]
        self._assignments = self._admitted(assignments, admission)

        classes = defaultdict[str, int](count(1).__next__)
        same = np.array([0, *(classes[class_key(label)] for label in self._labels[1:])])
        added = np.zeros(2 * len(self._assignments), STEP)
        afters = np.zeros(len(added), np.int64)
        arrays = self._assignments, self._records, self._messages
        size = rules.relabel(*arrays, same, self._patience, self._texts, added, afters)
        self._slot_in(added[:size], afters[:size])

    def recalled(self) -> list[Any]:
        """The kept messages that steps act on. Steps number them after the batch's own texts."""
        numbers = self._messages["text"][: len(self._keys)]
        rows = np.flatnonzero(numbers >= 0)
        rows = rows[numbers[rows].argsort()]
        contents = picked(self._kept.bodies, rows)
        for i in np.flatnonzero(self._standing.messages["kind"][rows] == DOCUMENT).tolist():
            contents[i] = bodies.document_of(contents[i])
        recipes = self._standing.messages["flags"][rows] & RECIPE_BITS
        for i in np.flatnonzero(recipes != RECIPE).tolist():
            contents[i] = Dated(contents[i], recipes.item(i))
        return contents

    def left_waiting(self) -> Indices:
        """Which of the arrivals are late labels that have not met a message."""
        arrived = self._records[len(self._kept.waiting) :]
        return np.flatnonzero(self._keys["waiting"][arrived["key"]] >= 0)

    def labelled_keys(self) -> Indices:
        """The keys of the messages that have got a label, or have one waiting for them."""
        rows = self._records["message"][self._assignments["record"]]
        return np.concatenate(
            [self._message_keys()[rows], self._arrivals.keys[self.left_waiting()]]
        )

    def first_labels(self, verdicts: Indices) -> tuple[Indices, Indices]:
        """The verdict of each message that has got its first real label, and that label's index.

        `verdicts` are those of the batch's own texts.
        """
        firsts = self._assignments.compress(self._assignments["is_first"] > 0)
        records = self._records.take(firsts["record"])
        every_verdict = np.concatenate([verdicts, self._standing.messages["verdict"]])
        rows = np.where(firsts["answer"] >= 0, firsts["answer"], len(verdicts) + records["message"])
        return every_verdict[rows], records["label"]

    def write(self, drafts: Sequence[Draft]) -> None:
        """Once the steps are taken, store the batch's messages with a note of all that changed."""
        self._keep_recipes(drafts[0].entries)
        was_waiting = len(self._kept.waiting)
        waiting = np.sort(self._keys["waiting"][self._keys["waiting"] >= was_waiting])
        has_waited = self._standing.notes["kind"] == blocks.WAITING
        ended = (has_waited | self._standing.damaged) & (self._keys["waiting"] < 0)
        self._store.write(
            [*drafts, self._notes()],
            self._labels,
            waiting=list(map(self._late_label, waiting.tolist())),
            no_longer_waiting=self._standing.keys[ended].tolist(),
        )

    def _indices_of(self, labels: Sequence[Any]) -> Indices:
        return np.fromiter(map(self._label_indices.__getitem__, labels), np.int64, len(labels))

    def _lay_out_keys(self) -> Structs:
        standing = self._standing
        keys = np.empty(len(standing.keys), KEY)
        keys["waiting"] = -1
        has_message = (standing.messages["kind"] != blocks.ABSENT) | standing.damaged
        keys["message"] = np.where(has_message, np.arange(len(keys)), -1)
        keys["alias"] = standing.aliases
        return keys

    def _lay_out_records(self, source: Records, rows: Indices) -> Structs:
        """`rows` are the KEYs of the arrivals, and then of their ids if those differ."""
        arrivals = self._arrivals
        waiting = self._kept.waiting
        keys = self._standing.keys
        records = np.zeros(len(waiting) + len(arrivals.keys), RECORD)
        records["text"] = records["message"] = -1
        if waiting:
            waited = records[: len(waiting)]
            way = source.partition, source.origin
            waited["key"] = keys.searchsorted([late.key for late in waiting])
            waited["label"] = self._indices_of([late.label for late in waiting])
            waited["timestamp"] = believable(np.array([late.timestamp for late in waiting]))
            waited["elsewhere"] = [(late.partition, late.origin) != way for late in waiting]
        arrived = records[len(waiting) :]
        arrived["key"] = rows[: len(arrived)]
        arrived["id_key"] = rows[len(rows) - len(arrived) :]
        arrived["text"] = arrivals.texts
        arrived["after"] = arrivals.afters
        arrived["label"] = self._indices_of(arrivals.labels)
        arrived["timestamp"] = arrivals.timestamps
        is_message = arrivals.texts >= 0
        arrived["message"][is_message] = len(keys) + np.arange(np.count_nonzero(is_message))
        return records

    def _lay_out_messages(self) -> Structs:
        is_message = self._arrivals.texts >= 0
        texts = self._arrivals.texts[is_message]
        messages = np.zeros(len(self._keys) + len(texts), MESSAGE)

        kept = messages[: len(self._keys)]
        entries = self._standing.messages
        notes = self._standing.notes
        has_note = notes["kind"] == LABELLED
        kept["fingerprint"] = np.where(self._standing.damaged, 0, self._kept.fingerprints)
        kept["text"] = kept["answer"] = kept["step"] = -1
        labelled = np.flatnonzero(np.where(has_note, notes["label_at"], entries["label_at"]))
        kept["label"][labelled] = self._indices_of(picked(self._kept.labels, labelled))
        kept["on_trust"] = np.where(has_note, notes["flags"], entries["flags"]) & ON_TRUST > 0
        kept["weight"] = np.where(has_note, notes["weight"], entries["weight"])

        new = messages[len(self._keys) :]
        new["fingerprint"] = self._arrivals.fingerprints
        new["text"] = new["answer"] = new["step"] = texts
        new["label"] = self.steps["label"][texts]
        new["on_trust"] = self.steps["action"][texts] & AUTOLEARN > 0

        # Any late label was made after its message, so it beats the label that came with that.
        has_real_label = (messages["label"] > 0) & (messages["on_trust"] == 0)
        messages["labelled_at"] = np.where(has_real_label, UNDATED, NEVER)
        noted_at = notes["timestamp"][has_note]
        kept["labelled_at"][has_note] = np.where(noted_at > now_ms(), UNDATED, noted_at)
        return messages

    def _admitted(self, assignments: Structs, admission: ClassAdmission) -> Structs:
        """Reject the late labels whose message is damaged, or that cannot become a class."""
        records = self._records.take(assignments["record"])
        is_damaged = np.zeros(len(self._messages), bool)
        is_damaged[: len(self._keys)] = self._standing.damaged
        is_new = np.array([False, *map(admission.is_new, self._labels[1:])])
        doubtful = is_damaged[records["message"]] | is_new[records["label"]]
        admitted = np.ones(len(assignments), bool)
        for i in np.flatnonzero(doubtful & (records["text"] < 0)).tolist():
            if is_damaged[records["message"][i]]:
                problem = self._store.damage
            elif refusal := admission(self._labels[records["label"][i]]):
                problem = Problem(Reason.CLASS_REFUSED, refusal)
            else:
                continue
            admitted[i] = False
            self.rejections.append(self._late_label(assignments["record"][i]).rejection(problem))
        return assignments.compress(admitted)

    def _slot_in(self, added: Structs, afters: Indices) -> None:
        """Merge the added steps with the batch's own, and renumber whatever names a step."""
        records = self._records.compress(self._records["text"] >= 0)
        is_repeat = records["message"] != len(self._keys) + np.arange(len(records))
        self._repeats = records.compress(is_repeat)
        self.steps["action"][self._repeats["text"]] &= PREDICT
        self.steps["label"][self._repeats["text"]] = 0

        texts = np.arange(self._texts)
        self.text_steps: Indices = (
            texts + np.bincount(afters, minlength=len(texts) + 1).cumsum()[:-1]
        )
        """Where the step of each of the batch's texts has come to be."""
        added_steps = afters + np.arange(len(afters))
        moved = np.concatenate([self.text_steps, added_steps, [-1]])
        added["undoes"] = moved[added["undoes"]]
        self._messages["step"] = moved[self._messages["step"]]
        merged = np.empty(len(self.steps) + len(added), STEP)
        merged.put(self.text_steps, self.steps)
        merged.put(added_steps, added)
        self.steps = merged

    def _message_keys(self) -> Indices:
        arrivals = self._arrivals
        return np.concatenate([self._standing.keys, arrivals.keys[arrivals.texts >= 0]])

    def _late_label(self, record: int) -> LateLabel:
        waiting = self._kept.waiting
        if record < len(waiting):
            return waiting[record]
        return self._arrivals.late_label(int(record) - len(waiting))

    def _keep_recipes(self, entries: Structs) -> None:
        """A kept message that was sent again is still unlearned as it was first read."""
        repeats = self._repeats[self._repeats["message"] < len(self._keys)]
        flags = self._standing.messages["flags"][repeats["message"]]
        entries["flags"][repeats["text"]] = flags & RECIPE_BITS

    def _notes(self) -> Draft:
        """A note for each key whose newest message is not as its own entry says."""
        newest = self._keys["message"]
        rows = np.flatnonzero((newest >= 0) & (self._messages["changed"][newest] > 0))
        messages = self._messages.take(newest[rows])
        has_step = messages["step"] >= 0
        steps = self.steps.take(messages["step"][has_step])
        messages["label"][has_step] = steps["label"]
        messages["weight"][has_step] = steps["weight"]
        draft = Draft.of_notes(LABELLED, self._standing.keys[rows])
        draft.entries["timestamp"] = messages["labelled_at"]
        draft.entries["label_at"] = messages["label"]
        draft.entries["weight"] = messages["weight"]
        draft.entries["flags"] = ON_TRUST * ((messages["on_trust"] > 0) & (messages["label"] > 0))
        return draft


def picked(items: Sequence[Any], indices: Indices) -> list[Any]:
    """The items at some indices, without a call for each."""
    if len(indices) < 2:  # itemgetter then gives no tuple.
        return [items[i] for i in indices]
    return list(itemgetter(*indices.tolist())(items))


def believable(timestamps: Indices) -> Indices:
    """The timestamps, with UNDATED in place of each that is missing or lies in the future."""
    return np.where((timestamps < 0) | (timestamps > now_ms()), UNDATED, timestamps)
