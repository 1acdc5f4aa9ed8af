import gzip
import mailbox
from contextlib import ExitStack

import numpy as np
import pytest

from stream_nb.errors import InputError
from stream_nb.settings import InputSettings
from stream_nb.sources import interleave, open_source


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


def mixed(paths, seed):
    settings, found = InputSettings(format="text"), []
    with ExitStack() as stack:
        sources = [stack.enter_context(open_source(str(p), settings, labelled=True)) for p in paths]
        for mix in interleave(sources, seed):
            labels = mix.arrange([records.labels for _, records in mix.parts])
            found += zip(labels, mix.arrange([r.offsets for _, r in mix.parts]), strict=True)
    return found


def test_sources_mix_evenly_in_their_own_order(tmp_path):
    sizes = {"big": 90_000, "small": 30_000, "empty": 0}
    for name, size in sizes.items():
        (tmp_path / name).write_bytes((name.encode() * 12 + b"\n") * size)
    paths = [tmp_path / name for name in sizes]
    found = mixed(paths, seed=1)
    for name, size in sizes.items():
        assert [n for label, n in found if label == name] == list(range(1, size + 1))
    shares = np.array([label == "small" for label, _ in found]).reshape(-1, 40).mean(axis=1)
    assert np.abs(shares - 0.25).max() < 0.06
    assert found == mixed(paths, seed=1) != mixed(paths, seed=2)
