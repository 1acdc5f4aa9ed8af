"""What the readers of Avro and of Protobuf share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from stream_nb.errors import InputError
from stream_nb.messages import Problems
from stream_nb.serde import paths
from stream_nb.serde.deserializer import Columns, Deserializer, Values
from stream_nb.serde.limits import MemoryBudget


class SchemaReader(Deserializer):
    """Reads payloads by one schema, within limits: a few bytes can stand for very many values."""

    @abstractmethod
    def read(
        self,
        payloads: Sequence[bytes],
        keys: frozenset[str] | None,
        problems: Problems,
        budget: MemoryBudget,
    ) -> list[Mapping[str, Any]]:
        """Read the top-level fields in `keys` of each payload, or all if that is None.

        A payload that cannot be read gives no fields, and is entered in `problems`.
        """

    def parse(self, value: bytes) -> Mapping[str, Any]:
        problems = Problems()
        [document] = self.read([value], None, problems, MemoryBudget())
        if problems:
            raise InputError(problems[0].words, problems[0].reason)
        return document

    def columns(
        self,
        values: Values,
        names: tuple[str, ...],
        problems: Problems,
        budget: MemoryBudget | None = None,
    ) -> Columns:
        """Read the named fields as columns. Readers of the same batch must share one `budget`."""
        payloads: Any = values  # A tombstone has no frame, so it never comes here.
        keys = frozenset(paths.top_level_keys(names))
        return paths.columns(self.read(payloads, keys, problems, budget or MemoryBudget()), names)
