"""Small files that unpack to a great deal, and large ones that are honest."""

import bz2
import gzip
import io
import json
import lzma
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from openpyxl.xml.constants import SHARED_STRINGS

from stream_nb import TextClassifier
from stream_nb.errors import InputError
from stream_nb.settings import resolve
from stream_nb.sources import open_source
from tests.caps import caps, isolated
from tests.commands import invoke
from tests.sources.test_tables import workbook

LONG = "win " * 1_250_000
NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
TYPES_END = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'


def parquet(columns, **options):
    out = io.BytesIO()
    options = {"compression": "zstd", "store_schema": False, "write_statistics": False} | options
    pq.write_table(pa.table(columns), out, **options)
    return out.getvalue()


def repeated(value, rows):
    """A column that holds its one value only once, in memory as in the file."""
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), rows), [value])


def one_list(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


def xlsx(strings, rows, prolog=""):
    """A workbook with these shared strings, whose sheet has this XML for its rows."""
    shared = "".join(f"<si><t>{string}</t></si>" for string in strings)
    parts = {
        "xl/sharedStrings.xml": f"{prolog}<sst {NAMESPACE}>{shared}</sst>",
        "xl/worksheets/sheet1.xml": (
            f'<worksheet {NAMESPACE}><dimension ref="A1"/><sheetData>{rows}</sheetData></worksheet>'
        ),
    }
    usual = zipfile.ZipFile(io.BytesIO(workbook()))
    parts = {name: usual.read(name).decode() for name in usual.namelist()} | parts
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", TYPES_END)
    return zipped(parts)


def row(*strings):
    return "<row>" + "".join(f'<c t="s"><v>{string}</v></c>' for string in strings) + "</row>"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def noise(size):
    return random.Random(size).randbytes(size // 2).hex()


def workbook_bombs():
    head = row(0, 1)
    yield "shared string", xlsx(["text", "label", LONG], head + row(2, 1) * 1000)
    yield "one wide row", xlsx(["text", "label", LONG + "_x000D_"], head + row(*[2] * 5000))
    late = row(1, 1) * 2000 + row(2, 1) * 1000
    yield "after the sample", xlsx(["text", "label", LONG, noise(200_000)], head + late)
    yield "short string", xlsx(["text", "label", noise(32_000)], head + row(2, 1) * 100_000)
    far = '<row><c r="XFD1" t="s"><v>0</v></c></row>'
    yield "far cells", xlsx(["text", "label"], head + far * 10_000)
    yield "empty cells", xlsx(["text", "label"], f"{head}<row>{'<c/>' * 3_000_000}</row>")
    entity = f'<!DOCTYPE sst [<!ENTITY a "{LONG}">]>'
    yield "entities", xlsx(["text", "label", "&a;" * 90], head + row(2, 1), entity)


def parquet_bombs():
    for rows in (1000, 100_000):
        yield f"{rows} rows", parquet({"text": repeated(LONG, rows)})
    yield "category", parquet({"text": repeated(LONG, 1000)}, store_schema=True)
    yield "row groups", parquet({"text": repeated(LONG, 100)}, row_group_size=10)
    late = pa.DictionaryArray.from_arrays([None] * 2000 + [0] * 2000 + [1] * 1000, ["a", LONG])
    yield "late rows", parquet({"text": late})
    yield "one list", parquet({"text": ["a"], "tags": one_list(repeated(LONG, 1000))})
    yield "struct", parquet({"text": pa.StructArray.from_arrays([repeated(LONG, 1000)], ["a"])})
    yield "nulls", parquet({"text": pa.nulls(20_000_000)}, row_group_size=20_000_000)
    thirty = pa.chunked_array([[LONG]] * 30)
    yield "pages", parquet({"text": thirty}, use_dictionary=False)
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    yield "prefixes", parquet({"text": thirty}, **delta)
    yield "fixed width", parquet({"text": thirty.cast(pa.binary(len(LONG)))})


def stream_bombs():
    line = b"a" * (1 << 20)
    yield "gzip", gzip.compress(line) * 10_000
    yield "bzip2", bz2.compress(line) * 10_000
    yield "xz", lzma.compress(line) * 10_000
    yield "zstd", zstandard.compress(line) * 10_000
    yield "zip", zipped({"data.csv": line * 70})
    yield "blank lines", gzip.compress(b"text\n") + gzip.compress(b"\n" * (1 << 20)) * 1000
    yield "short lines", gzip.compress(b'{"text": "a"}\n' * 100_000) * 1000
    yield "mbox", gzip.compress(b"From a\nTo: b\n\n") + gzip.compress(line) * 1000


def count_records(path):
    with open_source(str(path), resolve()) as source:
        return sum(len(batch.values) - len(batch.problems) for batch in source.batches)


def read_under_caps(paths, seconds):
    """Each file's number of records, or its refusal. The files before those are for imports."""
    found = {}
    for path in paths[:3]:
        count_records(path)
    for path in paths[3:]:
        with caps(seconds, megabytes=200):
            try:
                found[path.name] = count_records(path)
            except InputError as error:
                found[path.name] = str(error)
    return found


def outcomes(folder, files, seconds):
    small = {"a": workbook(A=[["text"]]), "b": parquet({"text": ["a"]}), "c": b"text\na\n"}
    files = small | dict(files)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return isolated(read_under_caps, [folder / name for name in files], seconds)


@pytest.mark.parametrize("bombs", [workbook_bombs, parquet_bombs, stream_bombs])
def test_a_file_that_unpacks_to_far_more_than_its_size_is_refused_at_once(tmp_path, bombs):
    found = outcomes(tmp_path, bombs(), seconds=1)
    assert {name: words for name, words in found.items() if " limit" not in str(words)} == {}


def test_honest_files_of_long_texts_are_read_in_bounded_memory(tmp_path):
    texts = [noise(20_000 + 2 * n) * 10 for n in range(1000)]
    lines = (json.dumps({"text": text}).encode() + b"\n" for text in texts)
    files = {
        "parquet": parquet({"text": texts}, write_batch_size=1),
        "zstd": zstandard.compress(b"".join(lines)),
        "xlsx": xlsx(["text", *texts[:100]], row(0) + "".join(map(row, [*range(1, 101)] * 4))),
    }
    assert outcomes(tmp_path, files, seconds=20) == {"parquet": 1000, "zstd": 1000, "xlsx": 400}


def test_a_small_file_may_repeat_itself_as_much_as_it_likes(tmp_path):
    text = "win " * 250
    files = {
        "parquet": parquet({"text": repeated(text, 20_000)}),
        "xz": lzma.compress(f"{text}\n".encode() * 20_000, preset=0),
        "xlsx": xlsx(["text", text], row(0) + row(1) * 5000),
    }
    assert outcomes(tmp_path, files, seconds=20) == {"parquet": 20_000, "xz": 20_000, "xlsx": 5000}


def test_a_parquet_column_that_contradicts_itself_is_refused(tmp_path):
    content = parquet({"text": [b"a"]}, write_statistics=True)
    as_bytes = b"\x15\x0c\x25"  # In the schema, the type BYTE_ARRAY and the start of the next field
    assert content.count(as_bytes) == 1
    damaged = content.replace(as_bytes, b"\x15\x00\x25")
    assert "it is damaged" in outcomes(tmp_path, {"file": damaged}, seconds=1)["file"]


@pytest.mark.parametrize("bombs", [workbook_bombs, parquet_bombs, stream_bombs])
def test_predict_refuses_such_a_file_and_writes_nothing(tmp_path, bombs):
    model = TextClassifier()
    model.learn_many(["win", "lunch"], ["spam", "ham"])
    model.save(tmp_path / "model")
    (tmp_path / "input").write_bytes(next(bombs())[1])
    flags = [f"--{name}={tmp_path / name}" for name in ("model", "input")]
    done = invoke("predict", *flags, "--output", tmp_path / "out.csv", status=1)
    assert "64 MiB or 300 times its packed size" in done.stderr
    assert not (tmp_path / "out.csv").exists()
