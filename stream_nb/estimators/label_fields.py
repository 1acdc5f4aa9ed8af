"""Keeps the label out of the evidence, when a dict or a data frame still has it as a field.

A model that read it would be right in every test, and wrong in use. Nothing says which field it
is, so each field is watched from the first row that has it, until it disagrees with a label.
"""

import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stream_nb.estimators import inputs
from stream_nb.messages import MAX_CLASSES, class_key
from stream_nb.models.tabular.rows import all_numbers, is_missing
from stream_nb.serde.values import MAX_LABEL_BYTES

PROOF = 10
"""How many rows a field must have given away, against the odds, to be taken for the label."""
_MOST_FIELDS = 1000
"""How many fields are watched. There is a limit, since a bag of words has no end of names."""


@dataclass
class _Suspect:
    """A field that has agreed with every label so far."""

    is_likely: bool
    """Whether the field is read as text, or has the label's name. Such a field may also be a code
    for the label, with a value of its own for each class, as 0 and 1 are for ham and spam."""
    may_be_finer: bool = False
    """Whether the field may have several values for a class, as if the label were a test of it."""
    is_proven: bool = False
    is_equal: bool = True
    meanings: dict[str, str] = field(default_factory=dict)
    """The class of each value."""
    rows: Counter[str] = field(default_factory=Counter)
    """In how many rows of each class the field was seen."""
    rows_as_text: int = 0
    """In how many rows the field was the main text, which is never taken for the label."""

    def agrees(self, value: Any, label: Hashable) -> bool:
        """Note one more row, and say whether the field may still be the label."""
        if not _may_be_a_label(value):
            return False
        key = class_key(label)
        spelling = class_key(value)
        self.is_equal &= spelling == key or bool(value == label)
        self.rows[key] += 1
        meaning = self.meanings.setdefault(spelling, key)
        most_values = MAX_CLASSES if self.may_be_finer else len(self.rows)
        is_code = meaning == key and len(self.meanings) <= most_values
        self.is_proven |= self._has_proof()
        return self.is_equal or (self.is_likely and is_code)

    def _has_proof(self) -> bool:
        """Whether the class has changed often enough, and the field's values have come again."""
        total = self.rows.total()
        values = len(self.meanings)
        return total - max(self.rows.values()) >= PROOF and total - values >= max(PROOF, values)


class LabelFields:
    """Finds the fields that hold the label, and leaves them out of rows.

    Parameters
    ----------
    are_text
        Whether every field is read as text. No text only ever spells the class, whereas a
        category that goes with the class is the best of evidence.
    usual_name
        What the label's field is called, unless the labels come with a name of their own.
    only
        The fields that the model reads, if it does not read them all.
    """

    def __init__(
        self,
        *,
        are_text: bool = False,
        usual_name: str | None = "label",
        only: Collection[str] | None = None,
    ) -> None:
        self.found: set[Hashable] = set()
        """The fields that are left out."""
        self._are_text = are_text
        self._names: set[Hashable] = {usual_name} if usual_name else set()
        self._only = only
        self._seen: set[Hashable] = set()
        self._has_room = True
        self._suspects: dict[Hashable, _Suspect] = {}
        self._announced: set[Hashable] = set()

    def resume(self, found: Iterable[Hashable]) -> None:
        """Go on leaving out the fields that a stored model had found."""
        for name in found:
            self.found.add(name)
            self._seen.add(name)
            self._announced.add(name)
            if not (self._are_text or name in self._names):
                self._suspects[name] = _Suspect(is_likely=True, is_proven=True)

    def note_name_of(self, labels: object) -> None:
        """Suspect the field that `labels` is named after, as a data frame's column is."""
        name = getattr(labels, "name", None)
        if isinstance(name, str | int):
            self._names.add(name)

    def watch(self, x: Any, label: Hashable) -> None:
        """Compare an input that is about to be learned with its label."""
        if self._suspects or (self._has_room and _is_row(x) and not self._seen.issuperset(x)):
            self._watch(x, label)
            self._announce()

    def watch_all(self, xs: Sequence[Any], labels: Sequence[Hashable]) -> None:
        """Compare the inputs of a batch with their labels, where they have one."""
        if _has_rows(xs):
            for x, label in zip(xs, labels, strict=True):
                if label is not None:
                    self._watch(x, label)
            self._announce()

    def strip(self, x: Any) -> Any:
        """Return an input without the label's fields, unless they are all that it has."""
        if not (self.found or self._are_text) or not _is_row(x):
            return x
        left_out = self.found | {"label"} if self._are_text and "label" in x else self.found
        if not left_out or left_out.isdisjoint(x):
            return x
        return {name: value for name, value in x.items() if name not in left_out} or x

    def strip_all(self, xs: list[Any]) -> list[Any]:
        """Return the inputs of a batch without the label's fields."""
        may_change = (self.found or self._are_text) and _has_rows(xs)
        return list(map(self.strip, xs)) if may_change else xs

    def _watch(self, x: Any, label: Hashable) -> None:
        if not _is_row(x):
            return
        if self._has_room and not self._seen.issuperset(x):
            self._suspect_new_fields(x)
        text = _main_text(x, self._names) if self._are_text and self._suspects else None
        for name, suspect in list(self._suspects.items()):
            suspect.rows_as_text += name == text
            self._judge(name, x.get(name), label)

    def _suspect_new_fields(self, x: Mapping[Any, Any]) -> None:
        is_bag = self._are_text and inputs.is_bag_of_words(x)
        for name, value in x.items():
            if name in self._seen or is_missing(value) or not self._has_room:
                continue
            self._seen.add(name)
            self._has_room = len(self._seen) < _MOST_FIELDS
            if not is_bag and (self._only is None or name in self._only):
                is_named = name in self._names
                may_be_finer = is_named and (self._are_text or name == "label")
                self._suspects[name] = _Suspect(is_named or self._are_text, may_be_finer)

    def _judge(self, name: Hashable, value: Any, label: Hashable) -> None:
        suspect = self._suspects[name]
        if is_missing(value):
            if not (suspect.is_likely or suspect.is_proven):
                del self._suspects[name]
            return
        agrees = suspect.agrees(value, label)
        is_obvious = name in self._names or (self._are_text and suspect.is_equal)
        is_text = 2 * suspect.rows_as_text > suspect.rows.total()
        is_label = suspect.is_proven or (is_obvious and suspect.is_equal)
        if agrees and is_label and not is_text:
            self.found.add(name)
        else:
            self.found.discard(name)
        # An obvious field that is proven stays out, even if someone corrects a label later.
        if not agrees or (is_obvious and suspect.is_proven):
            del self._suspects[name]

    def _announce(self) -> None:
        """Warn of each field that is left out only on suspicion."""
        for name in self.found - self._announced:
            suspect = self._suspects.get(name)
            if suspect and suspect.is_proven:
                self._announced.add(name)
                message = f"the field {name!r} has given away every label so far, so it is left out"
                warnings.warn(message, stacklevel=inputs.callers_level())


def _may_be_a_label(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return len(value) <= MAX_LABEL_BYTES
    return all_numbers([value]) if isinstance(value, int) else isinstance(value, Hashable)


def _is_row(x: object) -> bool:
    return type(x) is dict or isinstance(x, Mapping)  # The first test is many times quicker.


def _has_rows(xs: Sequence[Any]) -> bool:
    return any(issubclass(kind, Mapping) for kind in set(map(type, xs)))


def _main_text(x: Mapping[Any, Any], label_names: Collection[Hashable]) -> Hashable:
    """The field that has a row's main text: `text`, or else the one with the most words."""
    if "text" in x:
        return "text"
    texts = [name for name in x if isinstance(x[name], str | bytes) and name not in label_names]
    return max(texts, key=lambda name: (len(x[name].split()), len(x[name])), default=None)
