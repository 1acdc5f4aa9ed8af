"""Ids that are met again: late labels, messages sent again, and labels that were waiting."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import Problem, Reason
from stream_nb.jit.types import Hashes, Indices, Structs
from stream_nb.labels import blocks, bodies, rules
from stream_nb.labels.blocks import (
    AUTOLEARNED,
    LABELLED,
    PASSED,
    RECIPE_BITS,
    REPEATED,
    TRUSTED,
    Draft,
)
from stream_nb.labels.late_label import LateLabel
from stream_nb.labels.layout import Arrivals, Layout
from stream_nb.labels.rules import ASSIGNMENT
from stream_nb.labels.store import LabelStore
from stream_nb.messages import NOBODY, Author, Records, Rejection, text_of
from stream_nb.models.classes import ClassAdmission
from stream_nb.models.counting.arrays import PREDICT, STEP
from stream_nb.text.recipes import PLAIN_RECIPE, UnparsableMail, with_text


class LabelResolver:
    """Works out what arrivals do to kept messages, and slots those steps in among a batch's own."""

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
        self._patience = store.patience
        layout = Layout(store, arrivals, source, steps, labels)
        self._standing = layout.standing
        self._kept = layout.kept
        self._keys = layout.keys
        self._records = layout.records
        self._messages = layout.messages

    def resolve(self, admission: ClassAdmission) -> None:
        """Apply the rules, and add their steps to `steps`."""
        assignments = np.zeros(len(self._records), ASSIGNMENT)
        arrays = self._records, self._keys, self._messages
        assignments = assignments[: rules.match(*arrays, self._patience, assignments)]
        self._assignments = self._admitted(assignments, admission)

        same = rules.classes_of(self._labels)
        added = np.zeros(2 * len(self._assignments), STEP)
        afters = np.zeros(len(added), np.int64)
        arrays = self._assignments, self._records, self._messages
        size = rules.relabel(*arrays, same, self._patience, self._texts, added, afters)
        self._slot_in(added[:size], afters[:size])

    def recall(self, texts: list[Any]) -> list[Any]:
        """The kept messages that steps act on. Steps number them after the batch's own `texts`.

        One that has been sent again is taken from those. One that its input has lost is None.
        """
        rows = self._recalled_rows()
        sent_again = self._messages["answer"][rows]
        contents = self._kept.contents(rows[sent_again < 0], self._store.input_log)
        if len(contents) < len(rows):
            kept = iter(contents)
            contents = [next(kept) if text < 0 else texts[text] for text in sent_again.tolist()]
        for i in np.flatnonzero(self._were_read_plainly(rows)).tolist():
            if contents[i] is not None:
                contents[i] = with_text(contents[i], UnparsableMail(text_of(contents[i])))
        return contents

    def recalled_identities(self) -> tuple[Indices, Hashes]:
        """The key and the fingerprint of each message that `recall` gives."""
        rows = self._recalled_rows()
        return self._standing.keys[rows], self._messages["fingerprint"][rows]

    def gone(self, recalled: list[Any]) -> list[int]:
        """The keys of the messages that `recall` could not get."""
        rows = self._recalled_rows()[[content is None for content in recalled]]
        keys: list[int] = self._standing.keys[rows].tolist()
        return keys

    def misread(self, read_plainly: list[int]) -> list[int]:
        """The keys of the recalled mails that were now read plainly, but were not at first."""
        rows = self._recalled_rows()[read_plainly]
        keys: list[int] = self._standing.keys[rows[~self._were_read_plainly(rows)]].tolist()
        return keys

    def authors(self) -> list[Author]:
        """Who gave the labels that have arrived, or were waiting."""
        return [*(self._arrivals.authors or ()), *(late.author for late in self._kept.waiting)]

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
        firsts = self._firsts
        records = self._records.take(firsts["record"])
        every_verdict = np.concatenate([verdicts, self._standing.messages["verdict"]])
        rows = np.where(firsts["answer"] >= 0, firsts["answer"], len(verdicts) + records["message"])
        return every_verdict[rows], records["label"]

    def first_label(self, index: int) -> tuple[int, LateLabel]:
        """One of those labels, after its message's number among the texts that steps act on."""
        record = self._firsts["record"][index]
        message = self._records["message"][record]
        return self._messages["text"].item(message), self._late_label(record)

    def write(self, drafts: Sequence[Draft]) -> None:
        """Once the steps are taken, store the batch's messages with a note of all that changed."""
        self._amend(drafts[0].entries)
        was_waiting = len(self._kept.waiting)
        waiting = np.sort(self._keys["waiting"][self._keys["waiting"] >= was_waiting])
        has_waited = self._standing.notes["kind"] == blocks.WAITING
        ended = (has_waited | self._standing.damaged) & (self._keys["waiting"] < 0)
        self._store.write(
            [*drafts, self._passed_notes(), self._standing_notes()],
            self._labels,
            waiting=list(map(self._late_label, waiting.tolist())),
            no_longer_waiting=self._standing.keys[ended].tolist(),
        )

    def _admitted(self, assignments: Structs, admission: ClassAdmission) -> Structs:
        """Reject the late labels whose message is damaged, or that cannot become a class."""
        records = self._records.take(assignments["record"])
        is_damaged = np.zeros(len(self._messages), bool)
        is_damaged[: len(self._keys)] = self._standing.damaged
        is_new = np.array([False, *map(admission.is_new, self._labels[1:])])
        doubtful = is_damaged[records["message"]]
        if is_new[records["label"]].any():  # The admission of a class depends on all before it.
            doubtful |= records["label"] > 0
        admitted = np.ones(len(assignments), bool)
        for i in np.flatnonzero(doubtful & (records["text"] < 0)).tolist():
            if is_damaged[records["message"][i]]:
                problem = self._store.problem_of(self._standing.keys.item(records["message"][i]))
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
        self._assignments["step"] = moved[self._assignments["step"]]
        merged = np.empty(len(self.steps) + len(added), STEP)
        merged.put(self.text_steps, self.steps)
        merged.put(added_steps, added)
        self.steps = merged

    @cached_property
    def _firsts(self) -> Structs:
        return self._assignments.compress(self._assignments["is_first"] > 0)

    def _recalled_rows(self) -> Indices:
        numbers = self._messages["text"][: len(self._keys)]
        rows = np.flatnonzero(numbers >= 0)
        return rows[numbers[rows].argsort()]

    def _were_read_plainly(self, rows: Indices) -> NDArray[np.bool_]:
        recipes = self._standing.messages["flags"][rows] & RECIPE_BITS
        return np.asarray(recipes == PLAIN_RECIPE)

    def _message_keys(self) -> Indices:
        arrivals = self._arrivals
        return np.concatenate([self._standing.keys, arrivals.keys[arrivals.texts >= 0]])

    def _late_label(self, record: int) -> LateLabel:
        waiting = self._kept.waiting
        if record < len(waiting):
            return waiting[record]
        return self._arrivals.late_label(int(record) - len(waiting))

    def _author(self, record: int) -> Author:
        waiting = self._kept.waiting
        if record < len(waiting):
            return waiting[record].author
        return self._arrivals.authors[record - len(waiting)] if self._arrivals.authors else NOBODY

    def _amend(self, entries: Structs) -> None:
        """Amend the entries of the messages that were sent again, or whose label has a note.

        A mail that was sent again is still unlearned as it was first read: plainly or not.
        """
        texts = self._arrivals.texts
        arrived = entries["flags"][texts[texts >= 0]]
        flags = np.concatenate([self._standing.messages["flags"], arrived])
        recipes = flags[self._repeats["message"]] & RECIPE_BITS
        entries["flags"][self._repeats["text"]] = recipes | REPEATED
        noted = self._records["text"][self._assignments["record"]]
        entries["label_at"][noted[noted >= 0]] = 0

    def _has_one_new_label(self) -> NDArray[np.bool_]:
        """Whether this batch gave each message just one label, which stands. One note then does."""
        owners = self._records["message"][self._assignments["record"]]
        has_one = np.bincount(owners, minlength=len(self._messages)) == 1
        return np.asarray(has_one & (self._messages["assignment"] >= 0))

    def _passed_notes(self) -> Draft:
        """A note for each other label of the batch, so that a retraction can go back to it."""
        records = self._records.take(self._assignments["record"])
        needs_notes = np.zeros(len(self._messages), bool)
        needs_notes[self._keys["message"][self._keys["message"] >= 0]] = True
        is_passed = (needs_notes & ~self._has_one_new_label())[records["message"]]
        is_passed &= records["restores"] == 0
        passed = self._assignments.compress(is_passed)
        records = records.compress(is_passed)
        draft = self._notes_by(PASSED, self._message_keys()[records["message"]], passed["record"])
        has_step = passed["step"] >= 0
        draft.entries["receipt"] = np.nan
        draft.entries["receipt"][has_step] = self.steps["receipt"][passed["step"][has_step]]
        draft.entries["timestamp"] = records["timestamp"]
        draft.entries["label_at"] = records["label"]
        draft.entries["verdict"] = records["reporter"]
        draft.entries["flags"] = TRUSTED * records["trusted"]
        return draft

    def _standing_notes(self) -> Draft:
        """A note for each key whose newest message is not as its own entry says."""
        newest = self._keys["message"]
        rows = np.flatnonzero((newest >= 0) & (self._messages["changed"][newest] > 0))
        messages = self._messages.take(newest[rows])
        has_step = messages["step"] >= 0
        steps = self.steps.take(messages["step"][has_step])
        messages["label"][has_step] = steps["label"]
        messages["receipt"][has_step] = steps["receipt"]
        is_new = self._has_one_new_label()[newest[rows]] & (self._arrivals.restored is None)
        records = np.append(self._assignments["record"], -1)[messages["assignment"]]
        draft = self._notes_by(LABELLED, self._standing.keys[rows], np.where(is_new, records, -1))
        draft.entries["timestamp"] = messages["labelled_at"]
        draft.entries["label_at"] = messages["label"]
        draft.entries["receipt"] = messages["receipt"]
        draft.entries["verdict"] = messages["reporter"]
        flags = AUTOLEARNED * ((messages["autolearned"] > 0) & (messages["label"] > 0))
        # Taking a label back leaves nothing to trust, but its history must say who took it back.
        is_trusted = messages["trusted"].copy()
        is_trusted[is_new] = self._records["trusted"][records[is_new]]
        draft.entries["flags"] = flags | TRUSTED * is_trusted | REPEATED * ~is_new
        return draft

    def _notes_by(self, kind: int, keys: Indices, records: Indices) -> Draft:
        """Notes that name the reporter of each of some records. -1 is no record."""
        if not self._arrivals.authors and not self._kept.waiting:
            return Draft.of_notes(kind, keys)
        authors = (self._author(record) if record >= 0 else NOBODY for record in records.tolist())
        draft = bodies.draft_of([author.reporter or "" for author in authors])
        draft.entries["key"] = keys
        draft.entries["kind"] = kind
        return draft
