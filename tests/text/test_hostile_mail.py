"""The mails that are known to harm a parser are bounded before it sees them."""

import base64

import pytest

from stream_nb.text.mail import parse_mail, read_mail, read_plainly
from stream_nb.text.mail.parts import MAX_LINES
from stream_nb.text.recipes import BODY
from tests.caps import caps, isolated
from tests.hostile_mail import HTML, hostile_mails
from tests.text.test_mail import multipart


def unread(scale):
    read_mail(HTML + b"<style>p{}</style>\xe9\xe8")
    names = []
    for name, mail in hostile_mails(scale).items():
        with caps(seconds=1 if scale < 100 else 3, megabytes=200):
            body = parse_mail(mail)[BODY]
        if "prize" not in body and mail.count(b"\n") < MAX_LINES:
            names.append(name)
    return names


@pytest.mark.parametrize("scale", [1, 10, pytest.param(100, marks=pytest.mark.slow)])
def test_each_is_parsed_within_the_caps(scale):
    assert isolated(unread, scale) == []


def test_each_is_read_plainly_too():
    for name, mail in hostile_mails().items():
        assert "prize" in read_plainly(mail)[BODY], name


@pytest.mark.parametrize("failure", [ValueError, RecursionError, MemoryError, BaseException])
def test_a_parser_that_raises_leaves_a_plain_reading(monkeypatch, failure):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr("stream_nb.text.mail.quick.parse_email_tree", fail)
    page = base64.encodebytes("<style>p{}</style><p>приз &amp; more".encode("koi8-r")).decode()
    mail = "Subject: [SPAM] =?utf-8?b?Q2Fmw6k=?=\n" + multipart(
        "mixed",
        f"Content-Type: text/html; charset=koi8-r\nContent-Transfer-Encoding: base64\n\n{page}",
        "Content-Transfer-Encoding: quoted-printable\n\npri=\nze=21",
        "Content-Type: image/png\nContent-Transfer-Encoding: base64\n\nbHVuY2g=",
    )
    fields = read_mail(mail)
    assert (fields["subject"], fields["attachment"]) == ("Café", "unreadable")
    assert fields[BODY].split() == ["приз", "&", "more", "prize!"]


@pytest.mark.parametrize(
    "selector", [":is(p, i)", "p:not(.a):not([b='c'])", 'p:not([b="(c"])', ":where(div p)"]
)
def test_a_selector_that_holds_no_other_still_hides(selector):
    page = f"<style>{selector}{{display:none}}</style><div><p>lunch</p>prize</div>"
    assert read_mail(HTML + page.encode())[BODY] == "prize"
