"""Decide which column, or JSON field, is the text, which the label and which the id."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from stream_nb.errors import InputError
from stream_nb.settings import flag
from stream_nb.settings.config import storable_columns
from stream_nb.sources.cells import is_date, is_numeral
from stream_nb.sources.source import Request

log = logging.getLogger(__name__)

USUAL_NAMES = {
    "text": {
        "text", "message", "msg", "body", "content", "contents", "sms", "comment", "review",
        "tweet", "sentence", "document", "post", "email", "mail",
        "emailtext", "messagetext", "commenttext", "reviewtext", "messagebody",
    },
    "label": {
        "label", "labels", "class", "category", "target", "spam", "isspam", "sentiment", "topic",
        "verdict", "outcome", "y",
    },
    "id": {"id", "messageid", "msgid"},
}  # fmt: skip
"""What people call each role's column, as `normalized` spells it."""
_LONGEST_USUAL_LABEL = 64
_MOST_UNUSED_TO_REMEMBER = 200

Columns = Mapping[str, Sequence[str]]
"""A sample of each column's filled cells, by its name."""


@dataclass(frozen=True)
class Roles:
    """The names of the columns that make a message."""

    text: tuple[str, ...]
    label: str | None
    id: str | None
    possible_labels: Sequence[str] = ()
    """The columns that could be the label, if there were several and so none was chosen."""

    def describe(self) -> str:
        """The choice, in words for the user."""
        parts = [f"text from {listed(self.text)}"] if self.text else []
        parts.append(f"label from {self.label!r}" if self.label else "no label")
        if self.possible_labels:
            parts[-1] += f" (--label-field can name one of {listed(self.possible_labels)})"
        return ", ".join(parts + ([f"id from {self.id!r}"] if self.id else []))

    def remembered(self, unused: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
        """The choice as a model stores it, with the columns that it passed over."""
        passed_over = unused[:_MOST_UNUSED_TO_REMEMBER]
        return storable_columns(
            {"text": self.text, "label": [self.label], "id": [self.id], "unused": passed_over}
        )


def normalized(name: str) -> str:
    """A name without its case, blanks and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def listed(names: Iterable[str], most: int = 12) -> str:
    """Some names, quoted and cut short for a message to the user."""
    shown = [repr(name[:40]) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def spelled(names: Collection[str], wanted: str) -> list[str]:
    """The wanted name or, failing that, those that differ from it only in case or punctuation."""
    return (
        [wanted] if wanted in names else [n for n in names if normalized(n) == normalized(wanted)]
    )


def named(names: Collection[str], role: str) -> list[str]:
    """The columns that are called after a role or, failing that, by another usual name for it."""
    return spelled(names, role) or [name for name in names if normalized(name) in USUAL_NAMES[role]]


def named_labels(columns: Columns) -> list[str]:
    """The columns that are called as labels are. Among measurements, `y` may be one of those."""
    names = named(columns, "label")
    return [name for name in names if normalized(name) != "y" or _is_categorical(columns[name])]


def stated(request: Request, setting: str, wanted: str, names: Collection[str]) -> str:
    """The column that a setting names."""
    for name in spelled(names, wanted):
        return name
    raise InputError(
        f"{request.name} has no column {wanted!r}; {flag(setting)} takes one of {listed(names)}"
    )


def learned(request: Request, role: str, names: Collection[str]) -> list[str]:
    """Those of the model's own columns for a role that are among some names."""
    wanted = request.config.model.columns.get(role, ())
    return [name for column in wanted for name in spelled(names, column)[:1]]


def choose(request: Request, columns: Columns, *, has_names: bool) -> Roles:
    """Give a table's columns their roles: by flag, as the model had them, by name, by content.

    A column that the model passed over is never guessed. Unless labels are needed, a column that
    has a name of its own is not guessed to be the label.
    """
    settings = request.settings
    text = [stated(request, "text_field", name, columns) for name in settings.text_field]
    label = settings.label_field and stated(request, "label_field", settings.label_field, columns)
    id_ = settings.id_field and stated(request, "id_field", settings.id_field, columns)
    extras = [name for field in request.extra_fields for name in spelled(columns, field)]
    passed_over = learned(request, "unused", columns)

    def free(*taken: str) -> Columns:
        used = {*text, label, id_, *extras, *passed_over, *taken}
        return {name: cells for name, cells in columns.items() if name not in used}

    def as_learned(role: str) -> list[str]:
        return [name for name in learned(request, role, columns) if name not in (*text, label, id_)]

    text = text or ([] if request.takes_rows else as_learned("text"))
    label = label or next(iter(as_learned("label")), None)
    id_ = id_ or next(iter(as_learned("id") or named(free(), "id")), None)
    labels = [label] if label else named_labels(free())
    if not text and not request.takes_rows:
        undated = {name: cells for name, cells in free(*labels).items() if not _are_dates(cells)}
        texts = spelled(free(*labels), "text") or named(undated, "text")
        if len(texts) != 1:
            texts = _wordiest({name: columns[name] for name in texts} or undated)
        other_texts = {name: columns[name] for name in passed_over if not _are_dates(columns[name])}
        if texts or not (id_ and labels) or _wordiest(other_texts):
            check_learned_text(request, texts, columns)
            text = [the_one(request, "text_field", texts, columns)]
        elif lack := lacking(request, "text", ()):
            log.warning("Warning: %s. Its rows are taken as late labels.", lack)
    elif not request.takes_rows:
        check_learned_text(request, text, columns)
    if not labels and (request.labelled or not has_names):
        labels = [name for name, cells in free().items() if _is_categorical(cells)]
    if request.labelled or len(labels) == 1:
        _check_learned(request, "label", labels, may_differ=len(labels) == 1)
        return Roles(tuple(text), the_one(request, "label_field", labels, columns), id_)
    return Roles(tuple(text), None, id_, labels)


def check_learned_text(request: Request, texts: Sequence[str], columns: Columns) -> None:
    """Warn if `texts` are not the model's own text columns, or refuse them.

    One column may stand in for another. For several, only `text` or a table's only column may.
    """
    several = len(request.config.model.columns.get("text", ())) > 1
    is_whole = len(columns) == 1 or spelled(texts, "text")
    may_differ = (
        len(texts) == 1 and not learned(request, "text", texts) and (is_whole or not several)
    )
    _check_learned(request, "text", texts, may_differ=bool(may_differ))


def lacking(request: Request, role: str, found: Collection[str]) -> str:
    """Words that say which of the model's columns for a role were not found, if they matter."""
    wanted = request.config.model.columns.get(role, ())
    missing = [name for name in wanted if not spelled(found, name)]
    if not missing or getattr(request.settings, f"{role}_field"):
        return ""
    which = "that" if len(wanted) == 1 else listed(missing)
    return f"the model took its {role} from {listed(wanted)}, but {request.name} lacks {which}"


def _check_learned(request: Request, role: str, found: Sequence[str], *, may_differ: bool) -> None:
    """Warn if other columns than the model's own were found for a role, or refuse them."""
    if not (lack := lacking(request, role, found)):
        return
    option = flag(f"{role}_field")
    if not may_differ:
        raise InputError(f"{lack}; name the {role} with {option}")
    log.warning("Warning: %s. Reading %s instead; %s names another.", lack, listed(found), option)


def the_one(request: Request, setting: str, candidates: Sequence[str], columns: Columns) -> str:
    """The only candidate for a role. With none or several, the user is asked for the setting."""
    if len(candidates) == 1:
        return candidates[0]
    role = setting.removesuffix("_field")
    problem = (
        f"the {role} could be any of {listed(candidates)}"
        if candidates
        else f"found no {role} among {listed(columns)}"
    )
    raise InputError(f"{request.name}: {problem}; name it with {flag(setting)}")


def _is_categorical(cells: Sequence[str]) -> bool:
    """Whether a column holds a few short values, as labels do."""
    distinct = set(cells)
    return 0 < len(distinct) <= max(2, 0.6 * len(cells)) and not any(
        len(cell) > _LONGEST_USUAL_LABEL or re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell)
        for cell in distinct
    )


def _are_dates(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_date, cells)) > len(cells)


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
    long = [name for name, length in lengths.items() if 3 * length > longest]
    return [name for name in long if not _is_categorical(columns[name])] or long
