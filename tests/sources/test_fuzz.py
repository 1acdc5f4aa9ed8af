"""Every reader of files, on generated files that are valid, odd or damaged."""

import bz2
import csv
import datetime
import decimal
import gzip
import io
import json
import logging
import lzma
import re
import warnings
import zipfile

import openpyxl
import pyarrow as pa
import pytest
import zstandard
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from stream_nb.settings import resolve
from stream_nb.sources import open_source
from tests.caps import capped_share
from tests.fuzzing import JUNK, NUMBERS, any_text, mutated_bytes, mutated_json
from tests.sources.test_unpacking import parquet, zipped

NAMES = ["text", "label", "id", "sender", "Message", "class", "v1", "", " ", 'a"b', "features"]
CELLS = ["", " ", "ham", "spam", "NA", "1", "-0.5", "1,5", "1e999", "9" * 5000, '"', 'a"b', "٣"]
CELLS += ["win a prize", "a,b;c\td|e", "two\nlines", "\r", "text", "From me", "=1", "true"]
ENCODINGS = ["utf-8"] * 6 + ["utf-8-sig", "utf-16", "utf-32", "cp1252", "shift_jis"]
SETTINGS = [
    *[{}] * 8,
    {"text_field": ["text", "sender"]},
    {"label_field": "label", "id_field": "id"},
    {"feature_field": ["sender"], "copy_field": ["id"]},
    {"tenant_field": "sender"},
    {"encoding": "utf-16"},
    *({"format": name} for name in ["json", "jsonl", "csv", "text", "email", "mbox"]),
    *({"format": name} for name in ["xlsx", "parquet"]),
]
TYPED = [
    [0, -1, 2**63 - 1],
    [0.5, 1.0, float("nan"), float("inf"), 1e300],
    [True, False],
    [datetime.datetime.min, datetime.datetime.max],
    [datetime.date(2020, 2, 29)],
    [datetime.time(12)],
    [datetime.timedelta(days=1)],
    [decimal.Decimal("1.50")],
]
NESTED = [[b"\xff", b"ham"], [["a", "b"], []], [{"a": 1}], [[[1.5]]], [[{"a": b"\xff"}]]]


def cell(pick):
    return any_text(pick)[:200] if pick.random() < 0.1 else pick.choice(CELLS)


def table(pick):
    """A header and rows. Most have a usual text and label, so that they get past the sniffing."""
    header = ["text", "label", "sender", "id"][: pick.randint(1, 4)]
    rows = [
        [f"message {n} of many", pick.choice(["ham", "spam"]), str(n % 3), f"m{n}"][: len(header)]
        for n in range(pick.choice([0, 1, 3, 30]))
    ]
    for _ in range(pick.randrange(6)):
        row = pick.choice([header, *rows])
        row[pick.randrange(len(row))] = pick.choice(NAMES) if row is header else cell(pick)
    return header, rows


def encoded(pick, text):
    return text.encode(pick.choice(ENCODINGS), "replace")


def delimited(pick):
    header, rows = table(pick)
    rows = [header, *rows] if pick.random() < 0.8 else rows
    for _ in range(pick.randrange(3)):
        rows.insert(pick.randint(0, len(rows)), [cell(pick) for _ in range(pick.randrange(6))])
    separator = pick.choice(",\t;|")
    out = io.StringIO()
    if pick.random() < 0.7:
        csv.writer(
            out, delimiter=separator, lineterminator=pick.choice(["\n", "\r\n", "\r"])
        ).writerows(rows)
    else:
        out.write("\n".join(map(separator.join, rows)))
    return pick.choice(["a.csv", "a.tsv", "a"]), encoded(pick, out.getvalue())


def objects(pick):
    header, rows = table(pick)
    messages = [dict(zip(header, row, strict=True)) for row in rows]
    for message in pick.sample(messages, min(2, len(messages))):
        message[pick.choice(NAMES)] = pick.choice([*NUMBERS, *JUNK, 10**30, {"x": 1.5}])
    if pick.random() < 0.5:
        text = "\n".join(map(json.dumps, messages))
    else:
        document = pick.choice([messages, {"data": messages}])
        document = mutated_json(pick, document) if pick.random() < 0.5 else document
        text = json.dumps(document, indent=pick.choice([None, 1]))
    return pick.choice(["a.json", "a.jsonl", "a"]), encoded(pick, text)


def texts(pick):
    return "a.txt", encoded(pick, "\n".join(any_text(pick) for _ in range(pick.randrange(5))))


def mbox(pick):
    starts = ["From a@b Mon Jan 1\nSubject: a\n\n", "From \n", ">From me\n", "From: a\n", "12\n"]
    mails = (pick.choice(starts) + any_text(pick) + "\n" for _ in range(pick.randrange(5)))
    name = pick.choice(["a.mbox", "a.eml", "a.emlx", "a"])
    return name, "".join(mails).encode(errors="replace")


def workbook(pick):
    book = openpyxl.Workbook()
    for _ in range(pick.randint(1, 2)):
        sheet = book.create_sheet()
        header, rows = table(pick)
        for row in [header, *rows]:
            sheet.append([ILLEGAL_CHARACTERS_RE.sub("", valid(text)) or None for text in row])
        for _ in range(pick.randrange(4)):
            sheet.cell(pick.randint(1, 40), pick.randint(1, 6), pick.choice(pick.choice(TYPED)))
    out = io.BytesIO()
    book.save(out)
    archive = zipfile.ZipFile(out)
    parts = {name: archive.read(name) for name in archive.namelist() if "docProps" not in name}
    if pick.random() < 0.5:  # Damage to the archive alone would never reach the XML.
        name = pick.choice([name for name in parts if name.startswith("xl/work")] + [*parts])
        values = list(re.finditer(rb'(?<==")[^"]*|(?<=<v>)[^<]*', parts[name]))
        start, end = pick.choice(values).span()
        other = pick.choice([*NUMBERS, "", "s", "d", "b", "XFD9", "A0", "A1:ZZZ9999999"])
        parts[name] = parts[name][:start] + str(other).encode() + parts[name][end:]
    return "a.xlsx", zipped(parts)


def columnar(pick):
    header, rows = table(pick)
    columns = {name: [valid(row[i]) for row in rows] for i, name in enumerate(header)}
    for _ in range(pick.randrange(3)):
        values = [*pick.choice(TYPED + NESTED), None]
        columns[pick.choice(NAMES)] = pa.array(pick.choices(values, k=len(rows)))
    return "a.parquet", parquet(
        columns,
        compression=pick.choice(["none", "snappy", "zstd"]),
        use_dictionary=pick.random() < 0.5,
        store_schema=pick.random() < 0.5,
        write_statistics=pick.random() < 0.5,
        row_group_size=pick.choice([7, 100]),
    )


def packed(pick):
    name, content = pick.choice([delimited, objects, texts, mbox])(pick)
    method = pick.choice([zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
    packers = {
        ".gz": lambda: gzip.compress(content, mtime=0),
        ".bz2": lambda: bz2.compress(content),
        ".xz": lambda: lzma.compress(content, preset=0),
        ".zst": lambda: zstandard.compress(content),
        ".zip": lambda: zipped({name: content}, method),
    }
    suffix = pick.choice(list(packers))
    return name + pick.choice([suffix, ""]), packers[suffix]()


def valid(text):
    return text.encode(errors="replace").decode()


class Reading:
    """A case that reads and decodes a file of one kind, as the commands do."""

    def __init__(self, make):
        self.make = make
        self.__name__ = make.__name__

    def __call__(self, pick, folder):
        logging.disable()
        warnings.simplefilter("ignore", UserWarning)  # openpyxl's, about impossible dates
        name, content = self.make(pick)
        path = folder / name
        path.write_bytes(mutated_bytes(pick, content) if pick.random() < 0.4 else content)
        config = resolve(pick.choice(SETTINGS))
        features = pick.random() < 0.1
        labelled = pick.random() < 0.5
        with open_source(str(path), config, features=features, labelled=labelled) as source:
            decoder = source.decoder(config, takes_rows=features)
            for records in source.batches:
                messages = decoder.decode(records)
                assert len(messages.ids) == len(list(records.values)) == len(records.offsets)
                for rejection in records.rejections(messages.errors):
                    json.loads(rejection.encode())
            source.progress()


def test_a_feature_field_of_bytes_that_are_no_text_costs_only_its_row(read):
    content = parquet({"text": ["a", "b"], "label": ["x", "y"], "sender": [b"\xff", b"me"]})
    found = read(content, feature_field=["sender"])
    assert found.messages == [{"text": "b", "label": "y", "sender": "me"}]
    assert "encoding" in found.problems[1][0]


@pytest.mark.parametrize("make", [delimited, objects, texts, mbox, workbook, columnar, packed])
def test_a_file_is_read_or_refused_with_a_reason(make, tmp_path):
    assert capped_share(Reading(make), 100, tmp_path) > 0.2
