"""Decide which column, or JSON field, is the text, which the label and which the id."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from stream_nb.errors import InputError
from stream_nb.settings import flag
from stream_nb.sources.source import Request

TEXT_NAMES = frozenset({
    "text", "message", "msg", "body", "content", "contents", "sms", "comment", "review", "tweet",
    "sentence", "document", "post", "email", "mail", "emailtext", "messagetext", "commenttext",
    "reviewtext", "messagebody", "v2",
})  # fmt: skip
LABEL_NAMES = frozenset({
    "label", "labels", "class", "category", "target", "spam", "isspam", "sentiment", "topic",
    "verdict", "species", "outcome", "y", "v1",
})  # fmt: skip
ID_NAMES = frozenset({"id", "messageid", "msgid"})
_LONGEST_USUAL_LABEL = 64
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+\u2212]?\d+)?")

Columns = Mapping[str, Sequence[str]]
"""A sample of each column's filled cells, by its name."""


@dataclass(frozen=True)
class Roles:
    text: tuple[str, ...]
    label: str | None
    id: str | None
    doubt: str = ""

    def describe(self) -> str:
        parts = [f"text from {listed(self.text)}"] if self.text else []
        parts.append(f"label from {self.label!r}" if self.label else f"no label{self.doubt}")
        return ", ".join(parts + ([f"id from {self.id!r}"] if self.id else []))


def plain(name: str) -> str:
    """A name without its case, blanks and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def listed(names: Iterable[str], most: int = 12) -> str:
    shown = [repr(name[:40]) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def is_numeral(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_categorical(cells: Sequence[str]) -> bool:
    """Whether a column holds a few short values, as labels do."""
    distinct = set(cells)
    return 0 < len(distinct) <= max(2, 0.6 * len(cells)) and not any(
        len(cell) > _LONGEST_USUAL_LABEL or re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell)
        for cell in distinct
    )


def named(columns: Columns, main: str, usual: frozenset[str]) -> list[str]:
    """The columns with the role's own name or, failing that, with another usual one."""
    return (
        [name for name in columns if name == main]
        or [name for name in columns if plain(name) == main]
        or [name for name in columns if plain(name) in usual]
    )


def named_labels(columns: Columns) -> list[str]:
    found = named(columns, "label", LABEL_NAMES)
    return [name for name in found if plain(name) == "label" or _may_be_label(name, columns)]


def choose(request: Request, columns: Columns, *, headed: bool) -> Roles:
    """Give a table's columns their roles: by flag, then by name, then by content."""
    settings = request.settings
    text = [_stated(request, "text_field", name, columns) for name in settings.text_field]
    label = settings.label_field and _stated(request, "label_field", settings.label_field, columns)
    id_ = settings.id_field and _stated(request, "id_field", settings.id_field, columns)

    def free(*taken: str | None) -> Columns:
        return {n: cells for n, cells in columns.items() if n not in (*text, label, id_, *taken)}

    id_ = id_ or next(iter(named(free(), "id", ID_NAMES)), None)
    labels = [label] if label else named_labels(free())
    if not text and not request.features:
        texts = named(free(*labels), "text", TEXT_NAMES)
        if len(texts) != 1:
            texts = _wordiest({name: columns[name] for name in texts} or free(*labels))
        late_labels = not texts and id_ and labels
        text = [] if late_labels else [the_one(request, "text_field", texts, columns)]
    if not labels and (request.labelled or not headed):
        labels = [name for name, cells in free().items() if is_categorical(cells)]
    if request.labelled or len(labels) == 1:
        return Roles(tuple(text), the_one(request, "label_field", labels, columns), id_)
    return Roles(tuple(text), None, id_, doubt(labels))


def the_one(request: Request, setting: str, candidates: Sequence[str], columns: Columns) -> str:
    if len(candidates) == 1:
        return candidates[0]
    role = setting.removesuffix("_field")
    problem = (
        f"the {role} could be any of {listed(candidates)}"
        if candidates
        else f"found no {role} among {listed(columns)}"
    )
    raise InputError(f"{request.name}: {problem}; name it with {flag(setting)}")


def doubt(labels: Sequence[str]) -> str:
    return f" (--label-field can name one of {listed(labels)})" if labels else ""


def _may_be_label(name: str, columns: Columns) -> bool:
    # In a table of measurements, y and v1 are as likely to be one of them.
    return len(plain(name)) > 2 or not columns[name] or is_categorical(columns[name])


def _stated(request: Request, setting: str, wanted: str, columns: Columns) -> str:
    spellings: list[Callable[[str], str]] = [str, plain]
    for spell in spellings:
        for name in columns:
            if spell(name) == spell(wanted):
                return name
    raise InputError(
        f"{request.name} has no column {wanted!r}; {flag(setting)} takes one of {listed(columns)}"
    )


def _wordiest(columns: Columns) -> list[str]:
    """The columns of prose, less those far shorter than the longest."""
    worded = {name: cells for name, cells in columns.items() if not all(map(is_numeral, cells))}
    prose = {
        name: cells
        for name, cells in worded.items()
        if any(" " in cell or not cell.isascii() for cell in cells)
    }
    lengths = {name: fmean(map(len, cells)) for name, cells in (prose or worded).items()}
    longest = max(lengths.values(), default=0)
    found = [name for name, length in lengths.items() if 3 * length > longest]
    return [name for name in found if not is_categorical(columns[name])] or found
