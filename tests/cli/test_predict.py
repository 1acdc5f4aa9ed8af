"""`predict` from a file to a table."""

import csv
import datetime
import io
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_nb import TextClassifier
from tests.commands import invoke
from tests.sources.test_fields import parquet
from tests.sources.test_mail import mbox
from tests.sources.test_tables import saved, workbook
from tests.streams import lines

ROWS = [
    {"code": "007", "Body": 'a "prize",\nnow', "note": "é"},
    {"code": "008", "Body": "lunch", "note": "b"},
]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
INPUTS = {
    "csv": saved(GRID, delimiter=";").encode(),
    "xlsx": workbook(Data=GRID),
    "parquet": parquet(ROWS),
    "jsonl": lines(ROWS),
    "json": json.dumps(ROWS, indent=1).encode(),
}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = TextClassifier("multinomial")
    model.learn_many(["prize", "lunch", "invoice lunch"], ["spam", "ham", "work"])
    model.save("m")
    return model


def table(name):
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    if name.endswith(".xlsx"):
        header, *rows = sheet_of(name).values
        return [dict(zip(header, row, strict=True)) for row in rows]
    text = Path(name).read_bytes().decode()
    if name.endswith(".jsonl"):
        return [*map(json.loads, text.splitlines())]
    separator = "\t" if name.endswith("tsv") else ";" if ";predicted" in text else ","
    return [*csv.DictReader(io.StringIO(text), delimiter=separator)]


def sheet_of(name):
    with Path(name).open("rb") as file:  # Given a name, openpyxl 3.1.0 leaves the file open.
        return openpyxl.load_workbook(file).active


def predicted(content, output="out.csv", *options, name="in"):
    Path(name).write_bytes(content)
    invoke("predict", "--model", "m", "--input", name, "--output", output, *options)
    return table(output)


@pytest.mark.parametrize("output", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("kind", INPUTS)
def test_the_input_keeps_its_rows_and_columns(model, kind, output):
    rows = predicted(INPUTS[kind], f"out.{output}")
    assert [list(row) for row in rows] == [[*ROWS[0], "predicted", "probability"]] * 2
    for row, original, label in zip(rows, ROWS, ["spam", "ham"], strict=True):
        expected = model.predict_proba_one(original["Body"])[label]
        assert float(row.pop("probability")) == pytest.approx(expected)
        assert row == {**original, "predicted": label}


def test_the_verdict_comes_first_and_then_the_likeliest(model):
    (row,) = predicted(b"text\nprize\n", "out.jsonl", "--top", 5, "--threshold", "spam=99")
    proba = model.predict_proba_one("prize")
    assert list(row.items()) == [
        ("text", "prize"),
        ("predicted", "ham"),
        ("probability", proba["ham"]),
        ("predicted_2", "spam"),
        ("probability_2", proba["spam"]),
        ("predicted_3", "work"),
        ("probability_3", proba["work"]),
    ]


def test_doubt_and_reasons_get_columns_on_request():
    rows = predicted(
        b"text\nprize prize prize\nlunch\n", "o.csv", "--unsure-below", 0.6, "--explain"
    )
    assert [row["unsure"] for row in rows] == ["false", "true"]
    assert rows[0]["explanation"] == "prize +2.08"


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1"]


def test_text_stays_text_in_a_spreadsheet():
    texts = [*FORMULAS, "-5", "#N/A", "a\x00b"]
    content = lines({"text": "lunch", "=name": text} for text in texts)
    written = [row["'=name"] for row in predicted(content)]
    assert written == [f"'{text}" for text in FORMULAS] + texts[-3:]
    assert [row["=name"] for row in predicted(content, "o.xlsx")] == [*texts[:-1], "a\ufffdb"]
    assert {cell.data_type for cell in sheet_of("o.xlsx")["B"]} == {"s"}


def test_typed_columns_keep_their_types():
    row = {"text": "a", "n": 3, "long": 2**60 + 1, "at": datetime.datetime(2024, 1, 2), "l": ["x"]}
    assert predicted(parquet([row]), "o.parquet")[0].items() >= row.items()
    in_excel = row | {"long": str(2**60 + 1), "l": '["x"]'}
    assert predicted(parquet([row]), "o.xlsx")[0].items() >= in_excel.items()


def test_fields_that_come_late_or_change_type_are_kept(monkeypatch):
    monkeypatch.setattr("stream_nb.sources.lines.BATCH_RECORDS", 1)
    content = lines([{"text": "a", "n": 1, "x": 1}, {"text": "b", "n": 1.5, "x": "y", "new": {}}])
    rows = predicted(content, "o.parquet")
    assert [[row[name] for name in ("n", "x", "new")] for row in rows] == [
        [1, "1", None],
        [1.5, "y", "{}"],
    ]
    assert pq.read_schema("o.parquet").field("probability").type == pa.float64()


def test_a_row_that_cannot_be_used_stays_without_a_verdict():
    rows = predicted(b",text,n\n0,prize,1\n1,a,b,c\n2,lunch,3\n", "o.csv", "--errors", "e")
    assert [(row[""], row["predicted"]) for row in rows] == [("0", "spam"), ("1", ""), ("2", "ham")]
    assert json.loads(Path("e").read_bytes())["offset"] == 3


def test_an_earlier_prediction_is_kept_beside_the_new():
    (row,) = predicted(b"text,predicted,input_predicted\nprize,a,b\n")
    assert (row["predicted"], row["input_predicted"], row["input_input_predicted"]) == (
        "spam",
        "a",
        "b",
    )


def test_mails_are_known_by_their_id_sender_and_subject():
    content = mbox(2).replace(b"Subject: 1", b"Subject: 1\nMessage-ID: <b@example.org>")
    Path("ham.mbox").write_bytes(content)
    invoke("train", "ham.mbox", "--model", "m", "--id-field", "message-id")
    rows = predicted(content, "o.csv", "--id-field", "message-id")
    assert [(row["from"], row["subject"]) for row in rows] == [("a@example.org", n) for n in "01"]
    assert [row["id"].strip("<>") for row in rows] == ["in:1", "b@example.org"]


def test_a_model_of_plain_text_refuses_mail():
    assert "holds mail" in invoke("predict", "--model", "m", input=mbox(1), status=1).stderr


def test_a_tabular_model_passes_over_columns_that_it_never_saw():
    content = b"x,y,species\n1,1.1,a\n1.2,0.9,a\n5,5.2,b\n5.1,4.9,b\n"
    Path("in").write_bytes(content)
    invoke("train", "in", "--model", "m", "--variant", "gaussian")
    assert [row["predicted"] for row in predicted(content)] == [*"aabb"]


@pytest.mark.parametrize(
    "content", ["id,text\n1,prize\n2,lunch\n", "text\nprize\nlunch\n", "prize, now\nlunch, now\n"]
)
def test_standard_input_is_read_as_a_file_is(content):
    answers = invoke("predict", "--model", "m", input=content).stdout.splitlines()
    assert [json.loads(answer)["label"] for answer in answers] == ["spam", "ham"]


@pytest.mark.parametrize(
    "content", ["Hi, a prize\nHi, lunch\nOk, a prize\nOk, lunch\n", "Nice, post\nhi\n", "email\n"]
)
def test_prose_that_is_much_like_a_table_is_none(content):
    assert [row["text"] for row in predicted(content.encode())] == content.splitlines()


def test_a_failure_leaves_the_old_output():
    Path("in.jsonl").write_bytes(lines([{"text": "x" * 40_000}]))
    Path("o.xlsx").write_text("old")
    failed = invoke(
        "predict", "--model", "m", "--input", "in.jsonl", "--output", "o.xlsx", status=1
    )
    assert "32,767 characters" in failed.stderr
    assert Path("o.xlsx").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["in.jsonl", "m", "o.xlsx"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["m"], 2, "--input m"),
        (["data/misspelled.csv"], 2, "looks like a file"),
        (["hi", "--input", "in.csv"], 2, "not both"),
        (["hi", "--top", 2], 2, "--top needs --output"),
        (["hi", "--output", "o.xls"], 1, "name the output for its format"),
        (["--input", "in.csv", "--output", "in.csv"], 1, "would overwrite"),
    ],
)
def test_a_slip_is_named(arguments, status, words):
    assert words in invoke("predict", "--model", "m", *arguments, status=status).stderr


def test_a_file_name_is_scored_on_request_and_the_topics_of_run_are_no_files():
    topics = {"STREAM_NB_INPUT": "mail", "STREAM_NB_OUTPUT": "verdicts"}
    answer = invoke("predict", "--model", "m", "prize/a.csv", "--format", "text", env=topics).stdout
    assert json.loads(answer)["label"] == "spam"


@pytest.mark.parametrize(
    ("content", "start"),
    [
        ("\ufefftext;n\nprize;1,5\n", "\ufefftext;n;predicted;probability\r\nprize;1,5;spam;0,"),
        ("text;n\nprize;1\n", "text;n;predicted;probability\r\nprize;1;spam;0."),
        ("text|n\nprize|1.5\n", "text|n|predicted|probability\r\nprize|1.5|spam|0."),
        ("text\tn\nprize\t1\n", "text,n,predicted,probability\r\nprize,1,spam,0."),
        ("\ufefftext\nprize\n", "\ufefftext,predicted,probability\r\nprize,spam,0."),
    ],
)
def test_a_csv_is_written_in_the_dialect_of_the_input(content, start):
    predicted(content.encode())
    assert Path("out.csv").read_bytes().decode().startswith(start)


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ["3", "-1.50", "2e-05", "NA"], [3, -1.5, 2e-5, "NA"]),
        (";", ["1,5", "2"], [1.5, 2]),
        (",", ["2024-01-02", "2024-01-02T03:04:05"], [(2024, 1, 2), (2024, 1, 2, 3, 4, 5)]),
        (";", ["02.01.2024"], [(2024, 1, 2)]),
        (",", ["1/2/2024", "1/13/2024"], [(2024, 1, 2), (2024, 1, 13)]),
        (",", ["1/2/2024", "13/1/2024"], [(2024, 2, 1), (2024, 1, 13)]),
        *(
            (separator, cells, cells)
            for separator, cells in [
                (",", ["1/2/2024", "3/4/2024"]),
                (",", ["123", "456", "007"]),
                (",", ["1", "2", "1234567890123456789"]),
                (",", ["+4912345", "12E3"]),
                (",", ["1,234"]),
                (";", ["1.234"]),
                (",", ["1899-01-02", "2024-02-30", "2024-01-02T03:04:05+01:00"]),
                (",", FORMULAS[:4]),
            ]
        ),
    ],
)
def test_the_numbers_and_dates_of_a_csv_get_their_types_in_a_workbook(separator, cells, values):
    content = saved([("text", "x"), *(("12", cell) for cell in cells)], delimiter=separator)
    rows = predicted(content.encode(), "o.xlsx")
    expected = [datetime.datetime(*v) if isinstance(v, tuple) else v for v in values]
    assert [(row["text"], row["x"]) for row in rows] == [("12", value) for value in expected]
    assert "f" not in {cell.data_type for cell in sheet_of("o.xlsx")["B"]}
