"""What a recipient sees, or can open, is read. Every sample is generated."""

import base64

import pytest

from stream_nb.text.mail import read_mail
from stream_nb.text.recipes import BODY
from tests.text.test_mail import multipart

PAGE = "Content-Type: text/html\n\n"
INNER = "Subject: inner\nContent-Transfer-Encoding: base64\n\ncHJpemU="


def attached(name, content, kind="application/octet-stream"):
    encoded = base64.encodebytes(content.encode()).decode()
    head = f'Content-Type: {kind}; name="{name}"\nContent-Transfer-Encoding: base64'
    return multipart("mixed", "\nhello", f"{head}\n\n{encoded}")


@pytest.mark.parametrize(
    ("html", "words"),
    [
        ('a<img src=x alt="free &amp; easy">b', ["a", "free", "&", "easy", "b"]),
        ("<style>p{}</style><IMG ALT='a <prize>' width=100>", ["a", "<prize>"]),
        ("<input type=image alt=prize alt=lunch>", ["prize"]),
        ("<p alt=lunch>prize", ["prize"]),
        ("<img hidden alt=lunch>prize", ["prize"]),
        ("<style>img{display:none}</style><img alt=lunch>prize", ["prize"]),
        ('<img alt=lunch width="1" height="1">prize', ["prize"]),
    ],
)
def test_an_images_alternative_text_is_read_where_it_would_show(html, words):
    assert read_mail(PAGE + html)[BODY].split() == words


@pytest.mark.parametrize("size", [1, 100_000])
@pytest.mark.parametrize("name", ["offer.htm", "OFFER.HTML", "a.pdf.shtml"])
def test_an_attached_page_is_read_by_its_name(name, size):
    fields = read_mail(attached(name, f"<p hidden>lunch</p><a href=//a.example>prize{' ' * size}"))
    assert fields[BODY].split() == ["hello", "prize"]
    assert fields["link"] == "//a.example"
    assert fields["attachment"] == f"{name} application/octet-stream"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.txt", "prize", ["prize"]),
        ("a.eml", INNER, ["prize"]),
        ("htm", "a", []),
        ("a.zip", "a", []),
    ],
)
def test_other_attachments_are_read_if_they_open_as_text(name, content, words):
    assert read_mail(attached(name, content))[BODY].split() == ["hello", *words]


@pytest.mark.parametrize(
    "mail",
    [
        f"Content-Type: message/global\n\n{INNER}",
        multipart("mixed", f"Content-Type: message/global\n\n{INNER}"),
        attached("a", INNER, "message/global"),
    ],
)
def test_an_internationalised_mail_is_forwarded_as_any_other(mail):
    fields = read_mail(mail)
    assert (fields["subject"], fields[BODY].split()[-1]) == ("inner", "prize")


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("base64 (comment)", "cHJpemU="),
        ("(7bit) BASE64", "cHJpemU="),
        ('"base64";', "cHJpemU="),
        ("\n quoted-printable(a)", "pri=7Ae"),
    ],
)
def test_a_transfer_encoding_may_have_comments(encoding, body):
    assert read_mail(f"Content-Transfer-Encoding: {encoding}\n\n{body}")[BODY] == "prize"
