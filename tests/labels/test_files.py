"""Which message a late label is for, when several files are read together."""

import pytest

from stream_nb.labels.files import FileRecord, match_in_files


def message(file="a", tenant=None, id="7"):
    return FileRecord(file, tenant, id, is_late=False)


def label(file="a", tenant=None, id="7"):
    return FileRecord(file, tenant, id, is_late=True)


@pytest.mark.parametrize(
    ("records", "matches"),
    [
        ([], []),
        ([message(), message(), label(), label(id="8")], [(2, 1)]),
        ([message("a"), message("b"), label("a"), label("c")], [(2, 0), (3, 1)]),
        ([message("b"), label("a"), message("a")], [(1, 0)]),
        ([label("a"), label("c"), message("b"), message("a")], [(1, 2)]),
        ([message(tenant="x"), message(tenant="y"), label(tenant="x"), label()], [(2, 0), (3, 1)]),
        ([message(), label(tenant="x")], []),
        ([label(tenant="x"), label(), message(tenant="x")], [(0, 2), (1, 2)]),
    ],
)
def test_a_label_finds_the_newest_message_and_first_in_its_own_file(records, matches):
    assert list(match_in_files(records).items()) == matches
