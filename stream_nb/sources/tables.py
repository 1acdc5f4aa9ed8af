"""Turn a table's rows into JSON messages."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from stream_nb.errors import InputError
from stream_nb.settings import InputSettings
from stream_nb.sources.columns import choose, listed
from stream_nb.sources.headers import SAMPLE_ROWS, Row, Start, find_start
from stream_nb.sources.numbers import cell_reader
from stream_nb.sources.source import Item, Request, Source, batched


def sample_of(rows: Iterable[Row | None]) -> list[Row]:
    return list(islice((row for row in rows if row and not row.is_empty()), SAMPLE_ROWS))


class Table:
    """The layout that a sample of rows shows."""

    def __init__(self, request: Request, sample: Sequence[Row], separator: str = " ") -> None:
        self.request, self.separator = request, separator
        self.start = find_start(sample, request.settings)
        self.above, self.first = sample[: self.start.index], sample[self.start.index]
        body = sample[self.start.index + self.start.headed :]
        self.places = _places(self.first, body, self.start)
        self.width = max(self.places.values()) + 1
        self.columns = {name: _cells(body, place) for name, place in self.places.items()}
        self.roles = roles = choose(request, self.columns, headed=self.start.headed)
        used = {*roles.text, roles.label, roles.id}
        self.others = [name for name in self.places if name not in used]
        features = self.others if request.features else []
        self.readers = [(n, self.places[n], cell_reader(n, self.columns[n])) for n in features]
        self.needed = max(self.places[name] for name in (*used, *features) if name) + 1
        self.ends_in_text = self.width - 1 in (self.places[name] for name in roles.text)

    def is_row(self, cells: Sequence[str]) -> bool:
        """Whether some cells would pass for a row by themselves."""
        label = self.roles.label
        if label and len(cells) >= self.needed:
            return cells[self.places[label]].strip() in self.columns[label]
        return self.separator == "\t" and len(cells) == self.width > 1

    def source(
        self, kind: str, rows: Iterable[Row | None], progress: Callable[[], float | None]
    ) -> Source:
        name = self.request.name
        records = batched(self._items(rows), name)
        description = f"{kind}; {self._describe()}"
        return Source(name, InputSettings(format="json"), description, records, progress)

    def _describe(self) -> str:
        parts = [f"header in row {self.first.number}" if self.start.headed else "no header"]
        if self.above:
            titles = (self.separator.join(filter(None, row.cells)) for row in self.above)
            parts.append(f"passed over {listed(titles, 3)} above the table")
        parts.append(self.roles.describe())
        if self.others:
            parts.append(f"{'features' if self.readers else 'unused'}: {listed(self.others)}")
        return "; ".join(parts)

    def _items(self, rows: Iterable[Row | None]) -> Iterator[Item | None]:
        begin = self.first.number + self.start.headed
        for row in rows:
            if row is None:
                yield None
            elif row.number >= begin and not row.is_empty():
                try:
                    yield row.number, self._encode(row), None
                except InputError as error:
                    value = self.separator.join(row.cells).encode(errors="surrogateescape")
                    yield row.number, value, str(error)

    def _encode(self, row: Row) -> bytes:
        cells, places, roles = self._fitted(row), self.places, self.roles
        message: dict[str, Any] = {}
        if roles.id and (id_ := cells[places[roles.id]].strip()):
            message["id"] = id_
        if self.request.features:
            message["features"] = {
                name: value
                for name, place, read in self.readers
                if (cell := cells[place].strip()) and (value := read(cell)) is not None
            }
            if not message["features"]:
                raise InputError("it has no value for any feature")
        elif roles.text:
            message["text"] = "\n".join([cells[places[name]].strip() for name in roles.text])
        if roles.label and (label := cells[places[roles.label]].strip()):
            message["label"] = label
        try:
            return msgspec.json.encode(message)
        except UnicodeEncodeError:
            raise InputError("its bytes do not fit the file's encoding; try --encoding") from None

    def _fitted(self, row: Row) -> list[str]:
        """A row's cells, with a last text that spilled over its column made whole again."""
        cells = row.cells
        if row.problem:
            raise InputError(row.problem)
        if self.start.headed and cells == self.first.cells:
            raise InputError("it repeats the header")
        spills = len(cells) > self.width and any(map(str.strip, cells[self.width :]))
        if len(cells) < self.needed or (spills and not self.ends_in_text):
            raise InputError(
                f"it has {len(cells)} cells where the table has {self.width}; check its quotes"
            )
        if spills:
            last = self.width - 1
            return [*cells[:last], self.separator.join(cells[last:]).rstrip(self.separator)]
        return cells


def _cells(rows: Sequence[Row], place: int) -> list[str]:
    return [cell for row in rows if len(row.cells) > place and (cell := row.cells[place].strip())]


def _places(first: Row, body: Sequence[Row], start: Start) -> dict[str, int]:
    """Each column's index, by its name. A column without one goes by its number from 1."""
    if not start.headed:
        # What only some rows have is a text that spilled, not a column.
        lengths = sorted(len(row.cells) for row in body)
        filled = Counter(i for row in body for i, cell in enumerate(row.cells) if cell.strip())
        width = max(lengths[len(lengths) // 5], min(filled) + 1)
        return {str(place + 1): place for place in range(width) if filled[place]}
    places: dict[str, int] = {}
    for place, cell in enumerate(first.cells):
        if name := cell.strip():
            places[f"{name} ({place + 1})" if name in places else name] = place
    return places
