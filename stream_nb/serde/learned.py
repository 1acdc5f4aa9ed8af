"""Reading a record's text, label and id from the fields that its model was trained on."""

from collections.abc import Collection
from typing import Any

from stream_nb.messages import Problems
from stream_nb.serde import columns
from stream_nb.serde.deserializer import Columns
from stream_nb.serde.paths import ABSENT
from stream_nb.settings import ReadingConfig


class LearnedFields:
    """Lets the columns that a model remembers stand in for `text`, `label` and `id`.

    A record may have either. If it has both, the standard field is read, unless the model's own
    input had a field of that name too. A role whose field the user has named is left alone.
    """

    def __init__(self, config: ReadingConfig, roles: tuple[str, ...]) -> None:
        learned = config.model.columns
        self._seen = {name for names in learned.values() for name in names}
        self.by_role = {
            role: names
            for role in roles
            if (names := learned.get(role, ())) not in ((), (role,))
            and not getattr(config.input, f"{role}_field")
            and all(map(_can_be_a_field, names))
        }
        self.names = [name for names in self.by_role.values() for name in names]

    def preferred(self, role: str, present: Collection[str]) -> tuple[str, ...]:
        """The learned fields that are read of a record which has the fields `present`."""
        gives_way = role in present and role not in self._seen
        return () if gives_way else self.by_role.get(role, ())

    def fill(self, fields: Columns, problems: Problems) -> Columns:
        """Return a batch's fields, with the learned ones' values under the standard names."""
        filled = dict(fields)
        for role, names in self.by_role.items():
            standard = fields[role]
            comes_first = role in self._seen
            if not comes_first and ABSENT not in standard:
                continue
            refused = Problems()
            learned = _joined(fields, names, refused)
            filled[role] = [
                new if new is not ABSENT and (comes_first or old is ABSENT) else old
                for old, new in zip(standard, learned, strict=True)
            ]
            for index, problem in refused.items():
                if comes_first or standard[index] is ABSENT:
                    problems.setdefault(index, problem)
        return filled


def _joined(fields: Columns, names: tuple[str, ...], problems: Problems) -> list[Any]:
    """One field's values, or the texts of several joined."""
    if len(names) == 1:
        return fields[names[0]]
    texts = columns.texts(fields, names, problems, is_mail=False)
    return [ABSENT if text is None else text for text in texts]


def _can_be_a_field(column: str) -> bool:
    """A table's header may have characters that a deserializer refuses in a field's name."""
    return column.isprintable() and '"' not in column and "\\" not in column
