import csv
import json
import random
import unicodedata
from pathlib import Path

import openpyxl
import pytest

from stream_nb import TextClassifier
from tests import vectors
from tests.commands import inspect, invoke

SPAM = "win prize cash claim"
HAM = "lunch noon today meeting"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = TextClassifier("multinomial")
    model.learn_many([SPAM, HAM], ["spam", "ham"])
    model.save("m.snb")


def gibberish(seed, words=8):
    letters = random.Random(seed)
    return " ".join("".join(letters.choices("bcdfghjklmnpqrstvwxz", k=6)) for _ in range(words))


def write(name, rows, **dialect):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def write_texts(texts):
    write("in.csv", [["text"], *([text] for text in texts)])


def pick(*arguments, output="out.csv", **dialect):
    invoke("pick", *arguments, "--output", output)
    with Path(output).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, **dialect))


def texts_of(rows):
    return [row["text"] for row in rows]


def test_the_closest_calls_come_first_with_both_classes_and_an_empty_label():
    texts = [f"{gibberish(n)} {'prize ' * n}" for n in (3, 0, 9, 1, 2)]
    write("in.csv", [["id", "text", "label"], *([n, text, "old"] for n, text in enumerate(texts))])
    rows = pick("in.csv", "--model", "m.snb", "--rows", 3)
    assert [row["id"] for row in rows] == ["1", "3", "4"]
    assert list(rows[1].items())[2:] == [
        ("input_label", "old"),
        ("predicted", "spam"),
        ("probability", rows[1]["probability"]),
        ("predicted_2", "ham"),
        ("probability_2", rows[1]["probability_2"]),
        ("label", ""),
    ]
    assert float(rows[1]["probability"]) == pytest.approx(2 / 3)


def test_without_a_model_the_seed_picks_from_the_whole_file():
    texts = list(map(gibberish, range(1000)))
    write_texts(texts)
    first = pick("in.csv")
    assert list(first[0]) == ["text", "label"]
    assert 35 < len(set(texts[500:]).intersection(texts_of(first))) < 65
    assert pick("in.csv", output="same.csv") == first
    assert pick("in.csv", "--seed", 1, output="other.csv") != first


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_no_text_is_picked_twice_however_its_table_spelled_it(suffix):
    texts = ["=SUM(A1) fails", "-", "two\r\nlines", ' a "quote" ', "bell\x07", "🙂", "🙁", "007"]
    write_texts([*texts, *map(str.upper, texts), "", " "])
    rounds = [f"{number}{suffix}" for number in range(5)]
    for number in range(4):
        said = invoke("pick", "in.csv", *rounds[:number], "--rows", 2, "--output", rounds[number])
        assert f"2 of {8 - 2 * number} new texts" in said.stderr
    refusal = invoke("pick", "in.csv", *rounds[:4], "--output", rounds[4], status=1)
    assert "no text that an earlier round lacks" in refusal.stderr
    assert not Path(rounds[4]).exists()


@pytest.mark.parametrize("copies", [30, 3000])
def test_a_template_takes_one_row_of_a_round(copies):
    template = "Dear {}, the parcel number {} could not be delivered to your address this morning"
    flood = [template.format(gibberish(n, words=1), n) for n in range(copies)]
    write_texts(flood + [f"{gibberish(n)} prize" for n in range(20)])
    texts = texts_of(pick("in.csv", "--model", "m.snb", "--rows", 10))
    assert [text in flood for text in texts] == [True] + [False] * 9


@pytest.mark.parametrize("others", [20, 2000])
def test_a_verdict_that_is_always_sure_still_has_its_turn(others):
    sure = [f"{gibberish(str(n))} {'lunch ' * (n + 5)}" for n in range(1, 9)]
    write_texts([*sure, *(f"{gibberish(n)} prize" for n in range(others))])
    rows = pick("in.csv", "--model", "m.snb", "--rows", 6)
    assert [row["predicted"] for row in rows] == ["spam", "ham"] * 3
    assert texts_of(rows[1::2]) == sure[:3]


def test_texts_that_all_fill_in_one_form_still_fill_a_round():
    write_texts([f"{gibberish('form', words=60)} {gibberish(n, words=2)}" for n in range(30)])
    assert len(set(texts_of(pick("in.csv", "--rows", 10)))) == 10


def test_a_round_keeps_its_columns_and_is_trained_on_once_it_is_filled_in():
    header = ["Betreff", "Inhalt", "Datum"]
    tickets = [[gibberish(n), gibberish(-n - 1), "4.1.2027"] for n in range(6)]
    write("in.csv", [header, *tickets], delimiter=";")
    fields = ["--text-field", "Betreff", "--text-field", "Inhalt"]
    invoke("pick", "in.csv", *fields, "--rows", 3, "--output", "1.xlsx")
    with Path("1.xlsx").open("rb") as file:
        book = openpyxl.load_workbook(file)
    book.active["D2"], book.active["D3"] = "cards", "loans"
    book.save("1.xlsx")
    invoke("train", "1.xlsx", *fields, "--model", "m.snb")
    assert inspect("m.snb")["class_counts"] == {"cards": 1, "loans": 1}
    second = pick("in.csv", "1.xlsx", "--model", "m.snb", delimiter=";")
    subjects = [row["Betreff"] for row in second] + [cell.value for cell in book.active["A"][1:]]
    assert sorted(subjects) == sorted(subject for subject, _, _ in tickets)


def test_lines_of_text_and_json_are_picked_from_too():
    Path("in.txt").write_text("one, two\nthree, four\n")
    first = pick("in.txt", "--format", "text", "--rows", 1, output="1.csv")
    second = pick("in.txt", "1.csv", "--format", "text")
    assert sorted(texts_of(first + second)) == ["one, two", "three, four"]
    lines = [json.dumps({"body": "one, two"}), "{broken", json.dumps({"body": "five", "n": 5})]
    Path("in.jsonl").write_text("\n".join(lines))
    third = pick("in.jsonl", "1.csv", "out.csv", output="3.csv")
    assert third == [{"body": "five", "n": "5", "label": ""}]


def test_a_table_that_may_hold_labels_is_never_overwritten():
    write_texts(["hello"])
    Path("out.csv").write_text("text,label\nhi,ham\n")
    assert "exists" in invoke("pick", "in.csv", "--output", "out.csv", status=None).stderr
    assert Path("out.csv").read_text() == "text,label\nhi,ham\n"


def test_mail_is_refused_since_its_table_would_hold_no_text():
    Path("in.eml").write_text("From: a@example.com\nSubject: hi\n\nhello\n")
    assert "raw mail" in invoke("pick", "in.eml", "--output", "out.csv", status=None).stderr
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_a_round_keeps_its_vectors_for_training(suffix):
    records = vectors.with_vectors(90)
    for record in records:
        record["team"] = record.pop("label")
    Path("in.jsonl").write_text("\n".join(map(json.dumps, records)))
    flags = ["--embedding-field", "vector"]
    invoke("pick", "in.jsonl", *flags, "--rows", 45, "--output", f"1{suffix}")
    invoke("train", f"1{suffix}", *flags, "--label-field", "team", "--model", "v.snb")
    rows = pick("in.jsonl", f"1{suffix}", "--model", "v.snb")
    assert len(rows) == 45
    assert sum(row["predicted"] == row["team"] for row in rows) > 40
    given = {record["id"]: record["vector"] for record in records}
    assert all(json.loads(row["vector"]) == given[row["id"]] for row in rows)


def test_a_column_of_vectors_is_not_taken_for_the_text():
    rows = [[r["id"], json.dumps(r["vector"]), "the same"] for r in vectors.with_vectors(9)]
    write("in.csv", [["id", "meaning", "question"], *rows])
    assert len(pick("in.csv", "--embedding-field", "meaning")) == 1


@pytest.mark.parametrize("flags", [[], ["--embedding", vectors.MODEL]])
def test_a_model_with_an_embedding_ranks_texts_by_their_meaning(flags):
    model = TextClassifier(embedding=vectors.MODEL)
    model.learn_many(*zip(*vectors.TICKETS, strict=True))
    model.save("e.snb")
    write_texts(vectors.REWORDED)
    rows = pick("in.csv", "--model", "e.snb", *flags)
    assert {row["text"]: row["predicted"] for row in rows} == vectors.REWORDED


def test_accents_may_be_saved_either_way_and_vowel_signs_tell_texts_apart():
    earlier = ["my café bill", "환불 요청", "दिन", "ปู"]
    write("1.csv", [["text"], *([unicodedata.normalize("NFD", text)] for text in earlier)])
    write_texts([*earlier, "दीन", "ปี"])
    assert sorted(texts_of(pick("in.csv", "1.csv"))) == ["दीन", "ปี"]


@pytest.mark.parametrize("rows", [[["id", "text"]], [["id", "text"], [1, ""], [2, " "]]])
def test_a_table_without_texts_is_not_blamed_on_earlier_rounds(rows):
    write("in.csv", rows)
    done = invoke("pick", "in.csv", "--output", "out.csv", status=1)
    assert done.stderr.endswith("in.csv has no text\n")
