"""From a run of messages and late labels to the steps that the model must take."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress, repeat
from operator import is_not
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import Problem, Reason
from stream_nb.jit.types import Indices, Structs
from stream_nb.labels import bodies
from stream_nb.labels.blocks import ALIAS, AUTOLEARNED, Draft
from stream_nb.labels.index import QUESTIONS
from stream_nb.labels.kept_signs import KeptSigns
from stream_nb.labels.keys import id_keys, with_tenants
from stream_nb.labels.late_label import LateLabel
from stream_nb.labels.layout import Arrivals, believable, picked, reporters_of
from stream_nb.labels.resolver import LabelResolver
from stream_nb.labels.rules import UNDATED
from stream_nb.labels.store import LabelStore, now_ms
from stream_nb.labels.verdicts import Complaint, FirstLabels, differ, names_of, verdict_hash
from stream_nb.messages import NOBODY, Author, Messages, Records, Rejection
from stream_nb.models.classes import ClassAdmission
from stream_nb.models.counting import lesson
from stream_nb.models.counting.arrays import AUTOLEARN, LEARN, PREDICT, TRUSTED_LABEL
from stream_nb.models.counting.steps import make_steps
from stream_nb.text import RECIPE, Tokens
from stream_nb.text.recipes import PLAIN_RECIPE

_NO_KEYS = np.zeros(0, np.int64)
_MISDIRECTED = Problem(
    Reason.OTHER, "the label's message is no longer kept, or a newer one has taken its id"
)


class Plan:
    """A batch's steps: predict, learn and unlearn.

    Most messages have an id that nobody has seen, and get one step each, wholesale. The others,
    and all late labels, go to a `LabelResolver`, whose steps are slotted in between.

    Making a plan does not touch the store. Then call `reject_refused` and `consult`, or `grant`;
    `recall` the kept messages; have the model take the `steps`; and `record` what they did.
    """

    def __init__(
        self, records: Records, messages: Messages, action: int, store: LabelStore | None
    ) -> None:
        self.store = store
        self._records = records
        self._messages = messages
        self.texts: list[Any] = messages.texts
        self.answered: Indices = np.arange(len(self.texts))
        """Which of the records have a text."""
        labels = messages.labels
        if not all(self.texts):
            has_text = bytes(map(is_not, self.texts, repeat(None)))
            self.texts = list(compress(self.texts, has_text))
            labels = list(compress(labels, has_text))
            self.answered = np.flatnonzero(np.frombuffer(has_text, bool))
        self.steps, self.labels = make_steps(labels, action)
        self._has_author = np.zeros(len(self.steps), bool)
        if messages.authors and action & LEARN:
            self._credit_authors(picked(messages.authors, self.answered))
        self.text_steps: Indices = np.arange(len(self.steps))
        """Which of the steps is each text's own."""
        self.waiting: list[int] = []
        """Which of the records are late labels that have not met their message."""
        self.labelled: Indices = _NO_KEYS
        """The keys of the messages that a late label is for."""
        self.rejections: list[Rejection] = []
        """The late labels that were refused."""
        self._resolver: LabelResolver | None = None
        self._kept_signs: KeptSigns | None = None
        self._keys = self._id_keys = _NO_KEYS
        if store:
            if store.autolearns and action == PREDICT | LEARN:
                self.steps["action"][self.steps["label"] == 0] |= AUTOLEARN
            self._id_keys = id_keys(messages.ids)
            self._keys = with_tenants(self._id_keys, messages.tenants)
            self._draft = bodies.draft_of(self.texts)
            if self.texts and store.input_log and store.input_log.will_hold(records):
                self._draft = bodies.located(self._draft, _as_array(records.offsets)[self.answered])
            self._timestamps = np.full(len(self._keys), UNDATED)
            if records.timestamps is not None:
                self._timestamps = np.fromiter(records.timestamps, np.int64, len(self._keys))

    @property
    def keys(self) -> Indices:
        """The store's key of each text. There are none without a store."""
        return self._keys[self.answered] if self.store else _NO_KEYS

    def reject_refused(self, admission: ClassAdmission) -> bool:
        """Reject each text whose label cannot be a class. If any, this plan is out of date."""
        if not any(map(admission.is_new, self.labels[1:])):
            return False
        rejected = len(self._messages.errors)
        for i in self.answered[self.steps["label"] > 0].tolist():
            if refusal := admission(self._messages.labels[i]):
                self._messages.reject(i, Problem(Reason.CLASS_REFUSED, refusal))
        return len(self._messages.errors) > rejected

    def consult(self, admission: ClassAdmission) -> None:
        """Add what the store implies: late labels, relabels, and labels that were waiting."""
        if not self.store:
            return
        chosen = np.zeros(len(self._keys), bool)
        chosen[self.answered] = self._are_met_again(self.store) | self._has_author
        if self._messages.only_for:
            self._reject_misdirected(self.store)
        if self._messages.late:
            chosen[self._allowed_late_labels(admission)] = True
        if chosen.any():
            indices = np.flatnonzero(chosen)
            resolver = self._resolve(self._arrivals(indices), admission)
            self.waiting = indices[resolver.left_waiting()].tolist()

    def grant(
        self, labels: Sequence[LateLabel], admission: ClassAdmission, restored: Structs | None
    ) -> None:
        """Add labels that came to other partitions, to a plan that has no records.

        With `restored`, they are those that a retraction puts back: see `Arrivals`.
        """
        keys = np.array([late.key for late in labels], np.int64)
        timestamps = believable(np.array([late.timestamp for late in labels], np.int64))
        arrivals = Arrivals(
            keys=keys,
            id_keys=keys,
            texts=np.full(len(keys), -1),
            afters=np.zeros(len(keys), np.int64),
            labels=[late.label for late in labels],
            timestamps=timestamps if restored is None else restored["timestamp"],
            fingerprints=np.zeros(0, np.uint64),
            late_label=labels.__getitem__,
            authors=[late.author for late in labels],
            restored=restored,
        )
        self._resolve(arrivals, admission)

    def autolearned(self) -> NDArray[np.bool_]:
        """Whether each text was learned on trust, once the steps are taken."""
        was_offered = self.steps["action"][self.text_steps] & AUTOLEARN > 0
        learned: NDArray[np.bool_] = was_offered & (self.steps["label"][self.text_steps] > 0)
        return learned

    def recall(self) -> list[Any]:
        """The kept messages that labels call for. Steps number them after `texts`.

        It may wait for the input, and gives None for a message that is no longer there.
        """
        return self._resolver.recall(self.texts) if self._resolver else []

    def gone(self, recalled: list[Any]) -> list[int]:
        """The keys of the messages that `recall` could not get."""
        return self._resolver.gone(recalled) if self._resolver and not all(recalled) else []

    def reporters(self) -> set[str]:
        """The names of those who gave the labels of this batch."""
        authors = self._resolver.authors() if self._resolver else self._messages.authors or []
        return {author.reporter for author in authors if author.reporter}

    def misread(self, read_plainly: list[int]) -> list[int]:
        """The keys of the recalled mails that were now read plainly, but were not at first."""
        return self._resolver.misread(read_plainly) if self._resolver and read_plainly else []

    def recall_signs(self, tokens: Tokens) -> None:
        """Give the texts and the recalled messages any signs that they have been counted by."""
        if not self.store:
            return
        keys = self.keys
        fingerprints = bodies.fingerprints(self._draft)
        if self._resolver:
            recalled_keys, recalled_fingerprints = self._resolver.recalled_identities()
            keys = np.concatenate([keys, recalled_keys])
            fingerprints = np.concatenate([fingerprints, recalled_fingerprints])
        self._kept_signs = KeptSigns(self.store, keys, fingerprints)
        self._kept_signs.restore(tokens)

    def record(self, verdicts: Indices, read_plainly: list[int], tokens: Tokens) -> None:
        """Keep the texts, with what the steps did, each verdict's hash, and how each was read."""
        if not self.store:
            return
        entries = self._draft.entries
        entries["key"] = self.keys
        entries["timestamp"] = self._arrival_times()
        entries["verdict"] = verdicts
        entries["label_at"] = self.steps["label"][self.text_steps]
        entries["receipt"] = self.steps["receipt"][self.text_steps]
        entries["flags"] = RECIPE
        if read_plainly:
            entries["flags"][read_plainly] = PLAIN_RECIPE
        if self.store.autolearns:
            entries["flags"][self.autolearned()] |= AUTOLEARNED
        drafts = [self._draft, *self._aliases()]
        if self._kept_signs:
            counted = self.steps["message"][lesson.have_pieces(self.steps["receipt"])].tolist()
            drafts.append(self._kept_signs.notes(tokens, counted, len(self.texts)))
        if self._resolver:
            self._resolver.write(drafts)
        else:
            self.store.write(drafts, self.labels)

    def first_labels(
        self, verdicts: Indices, classes: Sequence[Hashable], contents: Sequence[Any]
    ) -> FirstLabels:
        """Hold the first real labels against their verdicts, which are given as hashes.

        `contents` are those of the batch's own texts, and then of the recalled ones.
        """
        has_label = (self.steps["label"][self.text_steps] > 0) & ~self.autolearned()
        said = verdicts[has_label]
        labels = self.steps["label"][self.text_steps[has_label]]
        on_time = len(said)
        if self._resolver:
            said_earlier, late_labels = self._resolver.first_labels(verdicts)
            said = np.concatenate([said, said_earlier])
            labels = np.concatenate([labels, late_labels])
        judged = np.flatnonzero(said)
        if not len(judged):
            return FirstLabels()
        said = said[judged]
        truths = np.array([0, *map(verdict_hash, self.labels[1:])])[labels[judged]]
        wrong = differ(said, truths)

        def complaints() -> Iterator[Complaint]:
            texts = np.flatnonzero(has_label)
            for i in judged[wrong].tolist():
                text, id = self._own(texts.item(i)) if i < on_time else self._late(i - on_time)
                if id is not None and text >= 0:
                    yield Complaint(id, str(self.labels[labels[i]]), contents[text])

        return FirstLabels(names_of(said, classes), wrong, judged >= on_time, complaints)

    def _own(self, text: int) -> tuple[int, str]:
        return text, str(self._messages.ids[self.answered[text]])

    def _late(self, index: int) -> tuple[int, str | None]:
        assert self._resolver
        text, late = self._resolver.first_label(index)
        return text, late.id

    def _credit_authors(self, authors: Sequence[Author]) -> None:
        """Tell each text's own step who gave its label."""
        has_label = self.steps["label"] > 0
        is_trusted = has_label & np.array([author.trusted for author in authors], bool)
        self.steps["reporter"] = reporters_of(authors) * has_label
        self.steps["action"][is_trusted] |= TRUSTED_LABEL
        self._has_author = is_trusted | (self.steps["reporter"] != 0)

    def _reject_misdirected(self, store: LabelStore) -> None:
        """Reject each late label that was given for one text, and would now reach another."""
        taken = {*self.keys.tolist(), *self._id_keys[self.answered].tolist()}
        for i, fingerprint in self._messages.only_for.items():
            key = self._keys.item(i)
            if key in taken or store.fingerprint(key) != fingerprint:
                self._messages.reject(i, _MISDIRECTED)
        self._messages.late = [i for i in self._messages.late if i not in self._messages.errors]

    def _allowed_late_labels(self, admission: ClassAdmission) -> Indices:
        """Reject the late labels that can never be a class, rather than let them wait."""
        late = np.array(self._messages.late)
        labels = picked(self._messages.labels, late)
        refusals = {label: admission.forbids(label) for label in set(labels) - {None}}
        if not any(refusals.values()):
            return late
        for i, label in zip(self._messages.late, labels, strict=True):
            if refusal := refusals.get(label):
                self._messages.reject(i, Problem(Reason.CLASS_REFUSED, refusal))
        return np.setdiff1d(late, list(self._messages.errors))

    def _are_met_again(self, store: LabelStore) -> NDArray[np.bool_]:
        """Whether each text's key, or its id's, is in the store or in another of the records."""
        met = np.zeros(len(self.answered), bool)
        for keys in (self._keys,) if self._id_keys is self._keys else (self._keys, self._id_keys):
            of_texts = keys[self.answered]
            places = store.find(of_texts)
            if places.max(initial=-1) >= 0:
                store.claim_if_asked(of_texts, places, self._arrival_times())
                met |= places[:, :QUESTIONS].max(axis=1) >= 0
            ordered = np.sort(keys)
            if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
                met |= np.isin(of_texts, repeated)
        return met

    def _arrival_times(self) -> Indices:
        """Each text's timestamp, as far as it can be true. It only ranks messages of one id."""
        times: Indices = np.minimum(self._timestamps[self.answered], now_ms())
        return times

    def _arrivals(self, indices: Indices) -> Arrivals:
        has_text = np.zeros(len(self._keys), bool)
        has_text[self.answered] = True
        afters = has_text.cumsum()[indices]
        texts = np.where(has_text[indices], afters - 1, -1)
        entries = self._draft.entries.take(texts[texts >= 0])
        keys = self._keys[indices]
        labels = picked(self._messages.labels, indices)
        timestamps = believable(self._timestamps[indices])
        records = self._records  # Through `self`, the function below would make a cycle.
        ids = self._messages.ids
        tenants = self._messages.tenants
        authors = picked(self._messages.authors, indices) if self._messages.authors else None

        def late_label(i: int) -> LateLabel:
            record = indices.item(i)
            late = LateLabel.of(records, record, keys.item(i), labels[i], timestamps.item(i))
            late.author = authors[i] if authors else NOBODY
            late.time = late.timestamp or now_ms()
            late.id = str(ids[record])
            late.tenant = tenants[record] if tenants else None
            return late

        return Arrivals(
            keys=keys,
            id_keys=keys if self._id_keys is self._keys else self._id_keys[indices],
            texts=texts,
            afters=afters,
            labels=labels,
            timestamps=timestamps,
            fingerprints=bodies.fingerprints(Draft(entries, self._draft.bodies)),
            late_label=late_label,
            authors=authors,
        )

    def _resolve(self, arrivals: Arrivals, admission: ClassAdmission) -> LabelResolver:
        assert self.store
        resolver = LabelResolver(self.store, arrivals, self._records, self.steps, self.labels)
        resolver.resolve(admission)
        self.steps = resolver.steps
        self.text_steps = resolver.text_steps
        self.labelled = resolver.labelled_keys()
        self.rejections = resolver.rejections
        self._resolver = resolver
        return resolver

    def _aliases(self) -> list[Draft]:
        """Notes by which a label that names no tenant finds a tenant's message."""
        if self._id_keys is self._keys:
            return []
        rows = self.answered[self.keys != self._id_keys[self.answered]]
        draft = Draft.of_notes(ALIAS, self._id_keys[rows])
        draft.entries["timestamp"] = self._keys[rows]
        return [draft]


def _as_array(offsets: Sequence[int]) -> Indices:
    """NumPy would go through a range one number at a time."""
    if isinstance(offsets, range):
        return np.arange(offsets.start, offsets.stop, offsets.step)
    return np.array(offsets, np.int64)
