"""Every format of table gives the decoder the same messages."""

import io
import random
from contextlib import suppress
from dataclasses import replace

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_nb.errors import InputError, Reason
from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.settings import resolve
from stream_nb.sources import open_rows, open_source
from tests.sources.test_tables import saved, workbook

ROWS = [
    {"text": "win it", "label": "spam", "size": 1200, "new": True, "from": "+4470", "user": 7},
    {"text": "at noon", "label": "ham", "size": -0.5, "new": False, "from": "007", "user": 8},
    {"text": "a prize", "label": None, "size": None, "new": None, "from": "10.0.0.1", "user": None},
]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
FIELDS = {"feature_field": ["size", "new", "from"], "tenant_field": "user"}


def parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out)
    return out.getvalue()


FILES = {
    "jsonl": b"".join(orjson.dumps(row) + b"\n" for row in ROWS),
    "json": orjson.dumps(ROWS),
    "csv": saved(GRID).encode(),
    "tsv": saved(GRID, delimiter="\t").encode(),
    "xlsx": workbook(Data=GRID),
    "parquet": parquet(ROWS),
}


@pytest.fixture
def decoded(tmp_path):
    def decoded(content, *, through_json=False, **settings):
        (path := tmp_path / "data").write_bytes(content)
        with open_source(str(path), resolve(settings)) as source:
            decoder = source.decoder(resolve(settings))
            (records,) = source.batches
            return decoder.decode(replace(records, columns=None) if through_json else records)

    return decoded


def meaning(messages):
    tenants = [document.tenant and str(document.tenant) for document in messages.texts]
    return [document.fields for document in messages.texts], tenants, messages.labels


@pytest.mark.parametrize("through_json", [False, True])
@pytest.mark.parametrize("is_stated", [False, True])
@pytest.mark.parametrize("kind", FILES)
def test_feature_and_tenant_fields_are_what_json_holds(decoded, kind, is_stated, through_json):
    stated = {"format": kind} if is_stated else {}
    assert meaning(decoded(FILES[kind], through_json=through_json, **FIELDS, **stated)) == (
        [
            (("size", 1200), ("new", True), ("from", "+4470")),
            (("size", -0.5), ("new", False), ("from", "007")),
            (("from", "10.0.0.1"),),
        ],
        ["7", "8", None],
        ["spam", "ham", None],
    )


def test_numbers_with_a_decimal_comma_or_missing(decoded):
    texts = decoded(b"text;Size\na b;1,5\nc d;NA\n", feature_field="size").texts
    assert [document.fields for document in texts] == [(("size", 1.5),), ()]


def test_a_list_in_parquet_is_a_list(decoded):
    (document,) = decoded(parquet([{"text": "a", "tags": ["x", "y"]}]), feature_field="tags").texts
    assert document.fields == (("tags", "x"), ("tags", "y"))


def test_a_feature_field_is_never_guessed_to_be_the_label(decoded):
    assert decoded(b"text,category\nhi,a\n", feature_field="category").labels == [None]


def test_a_table_to_learn_from_must_have_the_feature_field(read):
    with pytest.raises(InputError, match="no column 'size'; --feature-field takes"):
        read("text,label\nhi,a\n", feature_field="size")


def test_a_copied_column_has_its_value_even_under_the_name_of_a_role(decoded):
    table = b"key,id,text,Team\nk1,007,hi,blue\n"
    messages = decoded(table, id_field="key", copy_field=["team", "id", "text", "absent"])
    copied = orjson.loads(orjson.dumps(messages.copies))
    assert copied == [{"team": "blue", "id": "007", "text": "hi", "absent": None}]
    assert messages.ids == ["k1"]


@pytest.mark.parametrize("missing", ["NA", "NaN", "#N/A", "<NA>", "NULL"])
def test_a_missing_label_is_no_class_and_is_spoken_of_once(decoded, caplog, missing):
    table = f"text,label\na,ham\nb,{missing}\nc,{missing}\nd,none\n"
    assert decoded(table.encode()).labels == ["ham", None, None, "none"]
    assert caplog.text.count(f"rows labelled {missing!r} are taken as unlabelled") == 1


def test_a_missing_correction_unlearns_nothing(decoded):
    messages = decoded(b"id,label\n1,ham\n2,NA\n3,\n")
    assert (messages.late, list(messages.errors)) == ([0], [1, 2])


@pytest.mark.parametrize("top", [b'{"text": "a"}\n', b"text\na\n", b'text\n"a\n'])
def test_a_line_over_the_limit_is_too_large(read, top):
    found = read(top + b"x" * (MAX_RECORD_BYTES + 1) + b"\n" + top[-3:], "a", labelled=False)
    problems = [problem for batch in found.batches for problem in batch.problems.values()]
    assert [problem.reason for problem in problems] == [Reason.TOO_LARGE]
    assert [value for _, value in found.problems.values()] == [b"x" * 1024]
    assert len(found.values) == 2


def test_rows_from_python_are_a_table():
    rows = [{"Body": "hi", "class": 1.0}, {"Body": "ho", "class": float("nan")}] * 600
    source = open_rows("frame", iter(rows), resolve(), labelled=True)
    values = [orjson.loads(value) for batch in source.batches for value in batch.values]
    assert values == [{"text": "hi", "label": "1"}, {"text": "ho"}] * 600


def test_a_stated_format_beats_the_content(read):
    assert read("From: me,a\nFrom: you,b\n", "x", format="csv").pairs[0] == ("From: me", "a")
    assert read("a, b\tx\nc, d\tx\n", format="tsv").pairs[0] == ("a, b", "x")
    assert read("text\n", format="jsonl").values == [b"text"]
    assert len(read("Subject: a\n\nFrom b\nSubject: c\n", "x", format="mbox").values) == 2
    for kind in "xlsx", "parquet":
        with pytest.raises(InputError, match="cannot read"):
            read("text,label\n", format=kind)


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_read_or_refused(read, kind):
    pick = random.Random(0)
    accepted = 0
    for _ in range(300):
        content = bytearray(FILES[kind])
        content[pick.randrange(len(content))] = pick.choice(b'\0\xff\n",{a1')
        with suppress(InputError):
            accepted += bool(read(bytes(content), "a").values)
    assert accepted >= 10


@pytest.mark.parametrize("setting", ["feature_field", "tenant_field", "embedding_field"])
@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
def test_a_field_that_the_user_names_shows_which_row_is_the_header(read, setting, name):
    grid = [["extra", "question"], *([f"[{n}]", f"where is parcel {n}?"] for n in range(1, 9))]
    content = saved(grid) if name == "data.csv" else workbook(Data=grid)
    value = ["extra"] if setting == "feature_field" else "extra"
    found = read(content, name, labelled=False, format=name[5:], **{setting: value})
    assert found.messages == [{"text": text, "extra": extra} for extra, text in grid[1:]]
