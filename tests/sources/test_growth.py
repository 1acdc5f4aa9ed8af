"""Reading and writing a table take time and memory in proportion to its size."""

from stream_nb.local.tables.formats import WRITERS, OutputTable
from stream_nb.settings import resolve
from stream_nb.sources import open_source
from stream_nb.sources.source import Dialect
from tests.caps import caps, isolated


def write_long_cells(folder):
    cells = ["-" + "1" * 4_000_000 + "x", " " * 4_000_000 + "-x"]
    rows = [{"a": cell} for cell in cells]
    with caps(seconds=5, megabytes=200):
        WRITERS[".csv"](folder / "o.csv", OutputTable(["a"], lambda: iter([rows]), Dialect(), ()))
    return (folder / "o.csv").read_text().splitlines() == ["a", *(f"'{cell}" for cell in cells)]


def count_records(path):
    with caps(seconds=10, megabytes=200), open_source(str(path), resolve()) as source:
        batches = list(source.batches)
    return sum(len(batch.values) for batch in batches), sum(len(b.problems) for b in batches)


def test_a_long_cell_that_is_nearly_a_number(tmp_path):
    assert isolated(write_long_cells, tmp_path)


def test_short_rows_under_a_very_wide_header(tmp_path):
    names = ",".join(f"name {n}" for n in range(30_000))
    (tmp_path / "first.csv").write_text(f"text,{names}\n" + "hi,1\n" * 20_000)
    (tmp_path / "last.csv").write_text(f"{names},text\n" + "hi,1\n" * 20_000)
    assert isolated(count_records, tmp_path / "first.csv") == (20_000, 0)
    assert isolated(count_records, tmp_path / "last.csv") == (20_000, 20_000)


def test_very_many_empty_lines(tmp_path):
    (tmp_path / "in.csv").write_text("text\n" + "\n" * 400_000 + "hi\n")
    assert isolated(count_records, tmp_path / "in.csv") == (1, 0)
