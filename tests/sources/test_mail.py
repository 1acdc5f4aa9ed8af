import gzip
import mailbox
from collections import Counter

import pytest

from stream_nb.errors import InputError
from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.sources import streams


def mail(n):
    return b"From: a@example.org\nSubject: %d\n\nFrom here on\ncaf\xe9\n" % n


def fill(box, count):
    for n in range(count):
        box.add(mail(n))
    box.close()


def test_an_mbox_is_split_and_labelled_by_its_name(read, tmp_path):
    fill(mailbox.mbox(tmp_path / "box"), 3)
    found = read(gzip.compress((tmp_path / "box").read_bytes()), "spam.mbox.gz")
    assert [value.strip() for value in found.values] == [mail(n).strip() for n in range(3)]
    assert (found.settings.format, found.labels) == ("email", ["spam"] * 3)


def test_one_mail_keeps_its_bytes(read):
    found = read(mail(1), "letter", labelled=False)
    assert (found.settings.format, found.values, found.labels) == ("email", [mail(1)], [None])


def test_a_lone_maildir_is_labelled_only_on_request(read, tmp_path):
    fill(mailbox.Maildir(tmp_path / "ham"), 2)
    assert read(tmp_path / "ham").labels == ["ham"] * 2
    assert read(tmp_path / "ham", labelled=False).labels == [None] * 2


def test_a_folder_mixes_its_classes(read, tmp_path):
    fill(mailbox.Maildir(tmp_path / "ham"), 60)
    fill(mailbox.mbox(tmp_path / "spam.mbox"), 20)
    (tmp_path / "README.md").write_text("About")
    found = read(tmp_path)
    assert found.offsets == list(range(1, 81))
    assert all(4 <= found.labels[n : n + 20].count("spam") <= 6 for n in range(0, 80, 20))
    assert "passed over 'README.md'" in found.description


def test_folders_of_texts_are_decoded_and_a_bad_file_is_a_problem(read, tmp_path):
    files = {
        "a/1.txt": "déjà vu\nagain".encode("utf-16"),
        "b/c/1.txt": b"hi",
        "b/2.gz": b"\x1f\x8b",
    }
    for name, content in {**files, "a/.DS_Store": b"\0"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    found = read(tmp_path)
    assert dict(zip(found.labels, found.values, strict=True)) == {
        "a": "déjà vu\nagain".encode(),
        "b": b"hi",
    }
    assert ["2.gz" in problem for problem, _ in found.problems.values()] == [True]


def test_a_folder_of_tables_or_of_nothing_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="no files"):
        read(tmp_path)
    (tmp_path / "a.csv").write_text("text,label\n")
    with pytest.raises(InputError, match=r"a\.csv holds many"):
        read(tmp_path)


def mbox(count):
    escaped = (mail(n).replace(b"\nFrom here", b"\n>From here") for n in range(count))
    return b"".join(b"From - Mon Jan  1 00:00:00 2024\n%b\n" % text for text in escaped)


def emlx(n):
    return b"%d   \n%b<?xml version='1.0'?><plist/>" % (len(mail(n)), mail(n))


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("block", [1, 7, 33, 64])
def test_an_mbox_splits_alike_wherever_its_blocks_end(read, monkeypatch, block, end):
    monkeypatch.setattr(streams, "HEAD_BYTES", 64)
    monkeypatch.setattr(streams, "_BLOCK_BYTES", block)
    last = b"A: b\n\nFrom me\nFrom you\n>>From them\nso >From\nFrom "
    content = (mbox(3) + b"From x\n" + last).replace(b"\n", end)
    expected = [mail(n) + b"\n" for n in range(3)] + [last.replace(b">>", b">") + b"\n"]
    assert read(content, "spam").values == expected


def test_a_mail_over_the_limit_spoils_no_other(read):
    huge = b"From x\nA: b\n\n" + (b"x" * 1023 + b"\n") * (MAX_RECORD_BYTES // 1024)
    found = read(mbox(1) + huge + mbox(2), "spam.mbox")
    assert (found.offsets, list(found.problems)) == ([1, 3, 4], [2])


INDEX = b"// <!-- <mdb:mork:z v='1.4'/> -->"


@pytest.mark.parametrize(
    ("files", "path", "counts"),
    [
        ({"ham/2024-01": mbox(3), "spam/a.b.txt": mbox(2)}, "", {"ham": 3, "spam": 2}),
        ({"ham/2024-01": mbox(3), "ham/2024-02.mbox": mbox(2)}, "ham", {"ham": 5}),
        ({"ham/2024-01": mbox(3)}, "ham/2024-01", {"ham": 3}),
        ({"ham/old.gz": gzip.compress(mbox(3)), "spam/1": mbox(1)}, "", {"ham": 3, "spam": 1}),
        (
            {"Inbox": mbox(1), "Inbox.msf": INDEX, "Inbox.sbd/Work": mbox(3), "Junk": mbox(2)}
            | {"Inbox.sbd/Work.msf": INDEX, "Inbox.sbd/Empty": b"", "msgFilterRules.dat": b"v=9"},
            "",
            {"Inbox": 4, "Junk": 2},
        ),
        ({"Inbox.sbd/Work": mbox(3), "Inbox.sbd/Work.msf": INDEX}, "Inbox.sbd", {"Work": 3}),
        ({"spam.mbox/mbox": mbox(3), "spam.mbox/table_of_contents": b"\0\r"}, "", {"spam": 3}),
        ({"spam.mbox/mbox": mbox(3), "spam.mbox/Info.plist": b"<?xml"}, "spam.mbox", {"spam": 3}),
        ({"spam.mbox/mbox": mbox(3)}, "spam.mbox/mbox", {"spam": 3}),
        (
            {"spam.mbox/Data/Messages/1.emlx": emlx(0), "spam.mbox/Data/Attachments/a.csv": b"a"},
            "",
            {"spam": 1},
        ),
    ],
)
def test_mail_as_mail_programs_keep_it(read, tmp_path, files, path, counts):
    lay_out(tmp_path, files)
    found = read(tmp_path / path)
    assert (Counter(found.labels), found.problems) == (counts, {})
    assert all(value.count(b"Subject") == 1 and b"plist" not in value for value in found.values)


def test_a_file_among_mails_that_is_none_is_reported(read, tmp_path):
    lay_out(tmp_path, {"ham/1": mail(1), "ham/2": mail(2), "ham/cmds": b"mv 1 2\n"})
    found = read(tmp_path)
    assert found.values == [mail(1), mail(2)]
    assert ["cmds does not begin as a mail" in why for why, _ in found.problems.values()] == [True]
    assert len(read(tmp_path, format="email").values) == 3


@pytest.mark.parametrize(
    "prose",
    [
        b"From our shop\nhttp://example.org/",
        b"From our shop\nPrice: 5\nTel: 123",
        b"From Anna\nPS: call me",
        b"From 9:00 on Mon 4 Jan 2027\nDate: to be fixed",
        b"From shop@example.org\nhttps://example.org/",
    ],
)
@pytest.mark.parametrize(
    "separator",
    [
        b"From a@example.org Mon Jan  1 00:00:00 2024",
        b"From a at example.org  Mon Jan  1 00:00:00 2024",
        b"From 17@xxx Mon Jan 01 00:00:00 +0000 2024",
        b"From - Mon, 1 Jan 2024 00:00:00 GMT",
        b"From a@example.org",
        b"From ",
    ],
)
def test_prose_that_begins_with_from_splits_no_mail(read, prose, separator):
    message = b"Subject: hi\n\nHello\n\n%b\n\n" % prose
    assert read((separator + b"\n" + message) * 3, "spam").values == [message] * 3


def test_any_from_line_before_a_header_of_delivery_begins_a_mail(read):
    message = b"Received: by a\n\nHello\n\n"
    assert read((b"From nobody 2024-01-01\n" + message) * 2, "spam").values == [message] * 2


def test_a_byte_order_mark_is_no_part_of_a_mail(read):
    assert read(b"\xef\xbb\xbf" + mbox(2), "spam").values == read(mbox(2), "spam").values
    assert read(b"\xef\xbb\xbf" + mail(1), "one").values == [mail(1)]
