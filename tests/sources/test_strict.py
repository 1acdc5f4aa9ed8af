"""Whatever `csv.writer` writes is read back as it was written."""

import csv
import json
import random

import pytest

from stream_nb.settings import resolve
from stream_nb.sources import open_source
from tests.commands import invoke
from tests.sources.test_tables import saved

PIECES = [
    *("ham", "spam", "text", "label", "eggs", "78701", "é", " ", "'", "\\"),
    *(",", ", ", ";", "|", "\t", '"', '""', "\n", "\n", "\n\n", '{"a": 1}', "{"),
]
LOOKALIKES = [
    "Shopping list:\nham, eggs, bread",
    "Austin, TX, 78701\nDallas, TX, 75201",
    "a,ham\nb,spam\nc,ham",
    "ham\tone\nspam\ttwo",
    "text,label\nwin,spam",
    'log:\n{"a": 1}\n{"a": 2}\n{"a": 3}',
]


def cell(chance):
    if chance.random() < 0.2:
        return chance.choice(LOOKALIKES)
    return "".join(["x", *chance.choices(PIECES, k=chance.randrange(8))]).strip()


def rows_of(path, **request):
    with open_source(str(path), resolve(), **request) as source:
        batches = list(source.batches)
    assert not any(batch.problems for batch in batches)
    return [list(row.values()) for batch in batches for row in batch.values.originals()]


def test_any_table_is_read_as_it_was_written(tmp_path):
    for seed in range(400):
        chance = random.Random(seed)
        header = ["text", *chance.sample(["label", "note", "place"], chance.randrange(4))]
        chance.shuffle(header)
        rows = [
            [chance.choice(["ham", "spam"]) if name == "label" else cell(chance) for name in header]
            for _ in range(chance.choice([1, 3, 40]))
        ]
        content = saved(
            [header, *rows],
            delimiter=chance.choice(",;\t|"),
            quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            lineterminator=chance.choice(["\n", "\r\n"]),
        )
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode(chance.choice(["utf-8", "utf-8-sig"])))
        assert rows_of(path) == rows, seed


@pytest.mark.parametrize("text", LOOKALIKES)
@pytest.mark.parametrize("header", [[], [("label", "text")]])
@pytest.mark.parametrize("count", [40, 4000])
def test_the_lines_of_a_cell_are_no_rows(read, text, header, count):
    rows = [(("ham", "spam")[n % 2], f"message number {n}") for n in range(count)]
    rows.insert(count - 5, ("ham", text))
    found = read(saved(header + rows), "data")
    assert (found.pairs, found.problems) == ([row[::-1] for row in rows], {})


def test_a_first_cell_that_is_longer_than_a_block(read):
    rows = [("ham", "spam;a;b\n" * 300_000 + "end"), ("spam", "win it"), ("ham", "at noon")]
    assert read(saved([("label", "text"), *rows])).pairs == [row[::-1] for row in rows]


def test_a_pipe_whose_first_block_ends_inside_a_cell(tmp_path):
    rows = [("label", "text"), *[("ham", "spam,a\n" * 100_000)] * 2]
    (tmp_path / "in.csv").write_text("label,text\nham,a\nspam,b\n")
    invoke("train", tmp_path / "in.csv", "--model", tmp_path / "m")
    answers = invoke("predict", "--model", tmp_path / "m", input=saved(rows)).stdout.splitlines()
    assert [json.loads(answer)["id"] for answer in answers] == ["-:2", "-:100003"]


def test_rows_that_end_in_returns_with_line_feeds_in_their_cells(read):
    content = 'text,label\r"a\nb\nc\nd",ham\r"e\nf\ng",spam\r'
    assert read(content).pairs == [("a\nb\nc\nd", "ham"), ("e\nf\ng", "spam")]
