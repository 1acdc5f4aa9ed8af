"""A large attachment is never parsed, and cutting it out changes nothing that is read."""

import base64
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.text.mail import BODY, attachments, quick, read_mail, tolerant

BULK = base64.encodebytes(random.Random(0).randbytes(100_000)).decode()
PDF = f"Content-Type: application/pdf; name=a.pdf\nContent-Transfer-Encoding: base64\n\n{BULK}"
LONG_TEXT = "a prize for you\n" * 6000


def multipart(kind, *parts, boundary="cut"):
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary={boundary}\n\n{body}--{boundary}--\n"


REPORT = multipart("mixed", "\nsee this", PDF, "\nand this", boundary="inner")


@pytest.mark.parametrize(
    "mail",
    [
        pytest.param(REPORT, id="regular"),
        pytest.param(REPORT.replace("\n", "\r\n"), id="CR LF"),
        pytest.param(f"From a@b.example Thu\n{REPORT}", id="envelope"),
        pytest.param(f"Subject: caf\xe9\n{REPORT}", id="a header in Latin-1"),
        pytest.param(REPORT.replace("base64", "7bit"), id="not encoded"),
        pytest.param(multipart("mixed", f"Content-Type: message/rfc822\n\n{REPORT}"), id="forward"),
    ],
)
def test_neither_parser_is_given_the_attachment(monkeypatch, mail):
    sizes = []
    for parser in quick, tolerant:
        monkeypatch.setattr(
            parser, "parse", lambda raw, parse=parser.parse: sizes.append(len(raw)) or parse(raw)
        )
    fields = read_mail(mail.encode("latin-1"))
    assert fields[BODY].split() == ["see", "this", "and", "this"]
    assert fields["attachment"] == "a.pdf application/pdf"
    assert max(sizes) < 1000


@pytest.mark.parametrize(
    "part",
    [
        pytest.param(f"\n{LONG_TEXT}", id="plain"),
        pytest.param(f"\n--fake\nContent-Type: image/png\n\n{LONG_TEXT}", id="false boundary"),
        pytest.param(
            "Content-Transfer-Encoding: base64\n\n"
            + base64.encodebytes(LONG_TEXT.encode()).decode(),
            id="base64",
        ),
    ],
)
def test_a_long_text_beside_an_attachment_is_read_whole(part):
    assert read_mail(multipart("mixed", part, PDF))[BODY].count("prize") == 6000


LINES = [
    *["--cut", "--cut--", "--in", "", "", "", "prize", "a-b", "QUJD\n" * 30, "some words\n" * 20],
    *["Content-Type: image/png", "Content-Type: text/html", "Content-Type: message/rfc822"],
    *["Content-Type: multipart/alternative; boundary=in", "Content-Transfer-Encoding: base64"],
    *["--cut\nContent-Type: image/png\n", "--in\nContent-Type: image/png\n"],
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(LINES), max_size=16))
def test_a_mail_is_read_alike_with_its_attachments_or_without(lines):
    mail = "Content-Type: multipart/mixed; boundary=cut\n\n--cut\n" + "\n".join(lines)
    whole = read_mail(mail)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(attachments, "LARGE", 60)
        cut = read_mail(mail)
    assert {name: text.split() for name, text in cut.items()} == {
        name: text.split() for name, text in whole.items()
    }
