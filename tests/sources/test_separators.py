"""Which separator a table is read with, and what is said where that, or a quote, is in doubt."""

from stream_nb.messages import MAX_RECORD_BYTES
from tests.sources.test_tables import saved


def test_a_header_outweighs_the_lines_inside_a_cell(read):
    rows = [("a\tb\n" * 50 + "end", "ham"), ("win it", "spam")]
    assert read("My export\n" + saved([("text", "label"), *rows])).pairs == rows


def test_a_header_outweighs_unquoted_texts_that_another_separator_cuts_evenly(read):
    rows = [(f"one; two{', more' * n}", "ab"[n % 2]) for n in range(12)]
    assert read("label,text\n" + "".join(f"{y},{x}\n" for x, y in rows)).pairs == rows


def test_separators_that_fit_equally_well_are_named(read, caplog):
    found = read("ham;well, yes\nspam;win, now\n" * 2)
    assert found.pairs[:2] == [("well, yes", "ham"), ("win, now", "spam")]
    (warning,) = caplog.messages
    assert "with semicolons, or with commas" in warning


def test_quotes_around_the_cells_settle_the_separator(read, caplog):
    found = read('"ham","well; yes"\n"spam","win; now"\n' * 2)
    assert found.pairs[:2] == [("well; yes", "ham"), ("win; now", "spam")]
    assert caplog.messages == []


def test_lines_that_could_be_one_cell_are_named_once_with_the_stray_quote(read, caplog):
    found = read("label,text\n" + 'ham,"one\nspam,two"\n' * 2 + 'spam,"Hi" he said\n')
    assert [text for text, _ in found.pairs] == ['"one', 'two"', '"one', 'two"', '"Hi" he said']
    (warning,) = caplog.messages
    assert "lines 2 to 3 could be one quoted cell" in warning
    assert "line 6 has a stray quote" in warning


def test_a_cell_of_several_lines_stays_whole_beside_a_stray_quote(read, caplog):
    found = read('label,text\nham,"Dear Al,\nthanks, bye"\nspam,"Hi" he said\n')
    assert found.pairs == [("Dear Al,\nthanks, bye", "ham"), ('"Hi" he said', "spam")]
    assert caplog.messages == []


def test_a_line_over_the_limit_is_reported_below_an_unclosed_quote(read):
    between = f"ham,{'word ' * 100}\n" * 4000
    long = "x" * (MAX_RECORD_BYTES + 1)
    found = read(f'label,text\nspam,"open\n{between}ham,{long}\nspam,last\n')
    assert list(found.problems) == [4003]
    assert "longer than the limit" in found.problems[4003][0]
    assert found.pairs[-1] == ("last", "spam")


def test_a_quoted_line_just_within_the_limit_is_read(read):
    text = "x" * (MAX_RECORD_BYTES - len('ham,""'))
    found = read(f'label,text\nham,"{text}"\n')
    assert [(len(text), label) for text, label in found.pairs] == [(len(text), "ham")]
