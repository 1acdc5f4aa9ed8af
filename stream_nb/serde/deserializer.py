"""What a format has to provide: the named fields of its records.

A new format is a subclass of `Deserializer` with a `parse` method, and a line in `formats.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from stream_nb.errors import InputError, Problem, Reason, StreamNBError
from stream_nb.messages import Problems
from stream_nb.serde import paths

Values = Sequence[bytes | None]
Columns = dict[str, list[Any]]
"""For each field's name, its value in each record: `paths.ABSENT` where the record lacks it."""


def problem_of(error: Exception) -> Problem:
    """Blame an exception on the record that was being read, whatever its type.

    Only a fault of the stream itself is raised again, such as a registry that is down, a wrong
    setting or a broken installation. No record may be rejected for that.
    """
    if isinstance(error, InputError):
        return error.problem
    if isinstance(error, StreamNBError | ImportError):
        raise error
    return Problem(Reason.OTHER, f"the record could not be read: {error!a:.200}")


class Deserializer(ABC):
    """Turns the bytes of records into documents of named fields."""

    is_raw = False
    """Whether a record's whole value is its text. Such a record is never a late label."""
    topic: str | None = None
    """The topic of the records that are being read. The decoder sets it for each batch."""
    registry_address: str | None = None
    """Where its schemas come from, if it has any."""

    def fetched_schemas(self) -> dict[str, str]:
        """The registry's answers so far, by request. With them, no registry is needed again."""
        return {}

    @abstractmethod
    def parse(self, value: bytes) -> Mapping[str, Any]:
        """Read one record whole, into dicts, lists and scalars. Raise InputError if it is bad."""

    def columns(self, values: Values, names: tuple[str, ...], problems: Problems) -> Columns:
        """Read the named fields of a batch. A tombstone, or a record with a problem, has none.

        A format overrides this if it can read a batch faster than one record at a time.
        """
        return paths.columns(self.documents(values, problems), names)

    def documents(self, values: Values, problems: Problems) -> list[Mapping[str, Any]]:
        """Read each record whole. A tombstone, or a record with a problem, is an empty one."""
        documents: list[Mapping[str, Any]] = []
        for index, value in enumerate(values):
            try:
                documents.append({} if value is None else self.parse(value))
            except Exception as error:
                problems.setdefault(index, problem_of(error))
                documents.append({})
        return documents
