import csv
import io
import zipfile
from collections import Counter

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import InputError, SettingsError

PAIRS = [
    ("Win a prize, now £5", "spam"),
    ("Lunch at the café?", "ham"),
    ('He said "hi"; twice', "ham"),
    ("Free entry today", "spam"),
    ("two\nlines here", "ham"),
    ("See you later", "ham"),
]
HEADED = [("text", "label"), *PAIRS]


def saved(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "rows", "label", "count"),
    [
        ("SMSSpamCollection", 5574, "spam", 747),
        ("spam.csv", 5572, "spam", 747),
        ("Youtube01-Psy.csv", 350, "1", 175),
        ("thucnews_dev.txt", 10_000, "9", 1000),
    ],
)
@pytest.mark.parametrize("labelled", [True, False])
def test_public_files_as_saved(data, read, name, rows, label, count, labelled):
    found = read(data / "as-saved" / name, labelled=labelled)
    assert (len(found.values), found.problems) == (rows, {})
    assert Counter(label for _, label in found.pairs)[label] == count


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("rows", [HEADED, PAIRS, [row[::-1] for row in PAIRS]])
def test_any_separator_line_end_and_header(read, separator, end, rows):
    text = saved(rows, delimiter=separator, lineterminator="\r\n").replace("\r\n", end)
    assert read(text).pairs == PAIRS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_are_detected(read, encoding):
    assert read(saved(HEADED).encode(encoding)).pairs == PAIRS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Привет, как твои дела сегодня вечером"),
        ("gbk", "免费领取大奖，快来参加我们的活动"),
    ],
)
def test_other_scripts_in_legacy_encodings(read, encoding, text):
    rows = [(f"{text} {n}", "ab"[n % 2]) for n in range(8)]
    assert read(saved(rows).encode(encoding)).pairs == rows


def test_a_plain_start_is_utf8_and_a_later_bad_row_names_the_flag(read):
    start = b"TEXT,LABEL\n" + (b"SEE YOU " * 200 + b",HAM\n") * 700
    found = read(start + "café,ham\n".encode() + "café,ham\n".encode("cp1252"))
    assert found.pairs[-1] == ("café", "ham")
    assert "--encoding" in found.problems[703][0]


def test_a_stated_encoding_wins_and_must_exist(read):
    assert read(saved(HEADED).encode("mac_roman"), encoding="mac_roman").pairs == PAIRS
    with pytest.raises(SettingsError, match="--encoding"):
        read("text,label\n", encoding="base64")


@pytest.mark.parametrize("above", ["My export\n\n", "My export,\n,\n", "Date,today\nRows,6\n"])
def test_titles_are_passed_over_with_a_word(read, above):
    found = read(above + saved(HEADED) + ",\n\n  \n")
    assert (found.pairs, found.problems) == (PAIRS, {})
    assert "passed over" in found.description


def test_a_header_in_another_language(read):
    found = read(saved([("Nachricht", "Klasse"), *PAIRS]))
    assert found.pairs == PAIRS
    assert "text from 'Nachricht', label from 'Klasse'" in found.description


def test_data_that_looks_like_a_header_is_kept(read):
    rows = [("ham", "hello there"), ("spam", "message"), ("ham", "text"), ("spam", "win it all")]
    assert read(saved(rows)).pairs == [row[::-1] for row in rows]


@pytest.mark.parametrize("separator", ",\t")
def test_stray_quotes_merge_no_rows(read, separator):
    texts = [
        "so",
        "hi you",
        '"an opening',
        "in between",
        'a closing"',
        '"Hi" he said',
        '"open',
        "z",
    ]
    rows = [(text, "ab"[n % 2]) for n, text in enumerate(texts)]
    lines = [f"{label}{separator}{text}\n" for text, label in [("text", "label"), *rows]]
    assert read("".join(lines)).pairs == rows


def test_many_unclosed_quotes_are_each_a_row(read):
    assert len(read("label,text\nham,a\n" + 'a","b\n' * 30_000).values) == 30_001


def test_a_last_text_that_spills_is_joined(read):
    found = read("label,text,,\nham,one, two,three\nspam,win,,\n")
    assert found.pairs == [("one, two,three", "ham"), ("win", "spam")]


def test_rows_that_do_not_fit_are_problems_with_their_bytes(read):
    found = read('text,label\n"a\nb",ham\none,two,spam\nshort\ntext,label\nlast,ham\n')
    assert found.offsets == [2, 7]
    assert [value for _, value in found.problems.values()] == [
        b"one,two,spam",
        b"short",
        b"text,label",
    ]


def test_ambiguity_names_the_candidates_and_the_flag(read):
    table = "left,right,mood,lang\n" + "".join(
        f"one of {n},two of {n},{'ab'[n % 2]},{'xyz'[n % 3]}\n" for n in range(9)
    )
    with pytest.raises(InputError, match=r"'left', 'right'.*--text-field"):
        read(table)
    with pytest.raises(InputError, match=r"'mood', 'lang'.*--label-field"):
        read(table, text_field=("left",))
    with pytest.raises(InputError, match=r"no column 'nope'.*'left'"):
        read(table, text_field=("nope",))
    found = read(table, text_field=("left", "RIGHT"), label_field="mood")
    assert found.pairs[0] == ("one of 0\ntwo of 0", "a")


def test_labels_are_needed_only_on_request(read):
    table = 'text\nhello, you\n"a ""b"""\n'
    assert read(table, labelled=False).pairs == [("hello, you", None), ('a "b"', None)]
    with pytest.raises(InputError, match="--label-field"):
        read(table)


def test_ids_with_labels_are_late_labels(read):
    assert read("id,label\nm1,ham\n", labelled=False).messages == [{"id": "m1", "label": "ham"}]


def test_prose_with_commas_is_no_table(read):
    lines = [b"Hello, world", b"Well, maybe not", b"Yes, at five", b"text"]
    found = read(b"\n".join(lines), "notes.txt", labelled=False)
    assert (found.settings.format, found.values) == ("text", lines)


def test_features_are_numbers_where_their_column_is(read):
    table = (
        "id;x;y;doors;class\n1;1,5;2;2;a\n2;n/a;;more;b\n3;2,25;7;more;a\n4;lots;9;4;b\n5;-;;;\n"
    )
    found = read(table, features=True)
    assert [message["features"] for message in found.messages] == [
        {"x": 1.5, "y": 2, "doors": "2"},
        {"doors": "more"},
        {"x": 2.25, "y": 7, "doors": "more"},
    ]
    assert "'x' is 'lots'" in found.problems[5][0]
    assert 6 in found.problems


def test_a_comma_that_may_mark_thousands_is_not_guessed(read):
    found = read("x;label\n1,234;a\n5;b\n", features=True)
    assert "'1,234'" in found.problems[2][0]


def test_measurements_without_a_header(read):
    found = read("5.1,3.5,a\n4.9,3.5,a\n7.0,3.2,b\n6.4,3.2,b\n", "flowers.data", features=True)
    assert found.messages[0] == {"features": {"1": 5.1, "2": 3.5}, "label": "a"}


def test_a_workbook_with_notes_a_title_and_numbers(read):
    rows = [["Export"], [], [None, "Text", "Label"], [None, "win", 1.0], [], [None, 42]]
    found = read(workbook(Notes=[["Read me"]] * 9, Data=rows), "book.xlsx")
    assert (found.pairs, found.offsets) == ([("win", "1"), ("42", None)], [4, 6])
    assert "passed over: 'Notes'" in found.description


def test_a_workbook_that_expands_hugely_is_refused(read):
    packed = io.BytesIO(workbook(Data=HEADED))
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * (20 << 20))
    with pytest.raises(InputError, match="save it as CSV"):
        read(packed.getvalue(), "book.xlsx")


def test_what_a_csv_writer_saves_is_read_back(read):
    @given(st.lists(st.text('xy ,;"\n|é', max_size=12).map(str.strip), min_size=1, max_size=12))
    def check(texts):
        rows = [(text, "ab"[n % 2]) for n, text in enumerate(texts)]
        assert read(saved([("text", "label"), *rows]), labelled=False).pairs == rows

    check()


def test_a_cell_that_the_sample_cuts_through_spoils_no_column(read):
    rows = [("ab"[n % 2], f"line {n}, {'and on ' * 12}\n" * 900 + "end") for n in range(20)]
    assert read(saved(rows)).pairs == [row[::-1] for row in rows]


def test_a_table_of_bare_separators_is_refused(read):
    with pytest.raises(InputError, match="no filled cells"):
        read(",,\n,,\n")


def test_a_row_of_totals_is_no_class_but_an_empty_text_is_a_message(read):
    found = read("name,text,label\nAl,win it,1\nBo,,1\nCy,at noon,0\nTotal,,2\n")
    assert found.pairs == [("win it", "1"), ("", "1"), ("at noon", "0")]
    assert list(found.problems) == [5]


def test_a_label_is_guessed_for_a_stream_only_if_no_column_has_a_real_name(read):
    for header, label in (("V1", "V2"), "spam"), (("Nachricht", "Land"), None):
        assert read(saved([header, *PAIRS]), labelled=False).pairs[0] == (PAIRS[0][0], label)


def test_a_header_in_another_language_above_a_sorted_file(read):
    rows = [(f"Nachricht Nummer {n}", "ab"[n // 1100]) for n in range(1200)]
    assert read(saved([("Nachricht", "Klasse"), *rows])).pairs == rows


def test_stray_quotes_merge_no_rows_of_a_class_that_comes_late(read):
    rows = [("see you", "ham")] * 1100 + [(text, "spam") for text in ('"b', "c", 'd"', '"e" f')]
    assert read("".join(f"{label}\t{text}\n" for text, label in rows)).pairs == rows


@pytest.mark.parametrize(
    "date",
    [
        "2024-01-{} 10:00:00",
        "2024-01-{}T10:00:00.123+01:00",
        "1/{}/24 9:05 PM",
        "Monday, January {}th, 2024",
        "Mon, {} Jan 2024 10:00:00 +0000 (UTC)",
        "Montag, {}. März 2024",
        "2024年1月{}日",
    ],
)
def test_a_date_is_never_taken_for_the_text(read, date):
    rows = [(date.format(10 + n), f"word{n}", "ab"[n % 2]) for n in range(20)]
    assert read(saved([("sent", "query", "label"), *rows])).pairs == [row[1:] for row in rows]
    with pytest.raises(InputError, match="found no text"):
        read(saved([("sent", "label"), *(row[::2] for row in rows)]))


def test_the_index_of_a_data_frame_hides_no_header(read):
    rows = [(n, *pair) for n, pair in enumerate(PAIRS)]
    assert "text from 'Nachricht'" in read(saved([("", "Nachricht", "Klasse"), *rows])).description


def test_an_empty_text_is_a_message_however_far_above_its_class_had_a_text(read):
    filler = [("see you", "ham")] * 12_000
    rows = [*filler, ("reset it", "phish"), *filler, ("", "phish")]
    found = read(saved([("text", "label"), *rows]))
    assert (found.pairs[-1], found.problems) == (("", "phish"), {})


@pytest.mark.parametrize(("text", "warnings"), [("", 1), ("win it", 0)])
def test_a_text_column_with_nothing_to_learn_is_named(read, caplog, text, warnings):
    read(f"text,note,label\n,see you,ham\n{text},a prize,spam\n")
    assert caplog.text.count("has no text under 'text'") == warnings
