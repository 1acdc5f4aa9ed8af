"""Mail as it arrives. Every sample is generated."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import InputError
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from stream_nb.text.mail.first_markup import MAX_TAGS, read_html
from stream_nb.text.mail.first_recipe import (
    BODY,
    MAX_HEADER_LENGTH,
    MAX_PARTS,
    MAX_REPEATS,
    read_mail,
)


@pytest.fixture
def reader():
    return Tokenizer(ModelSettings(mail=True))


def multipart(kind, *parts):
    body = "".join(f"--cut\n{part}\n" for part in parts)
    return f'Content-Type: multipart/{kind}; boundary="cut"\n\n{body}--cut--\n'


def words(reader, mail):
    return set(reader.spell(mail).values())


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("utf-8", "utf-8", "приз 大奖"),
        ("KOI8-R", "koi8-r", "приз"),
        ("gb2312", "gbk", "大奖"),
        ("iso-2022-jp", "iso-2022-jp", "無料"),
        ("ks_c_5601-1987", "cp949", "무료"),
        ("iso-8859-1", "cp1252", "€5 café"),
        ("no-such-charset", "utf-8", "café"),
        ("punycode", "utf-8", "café"),
    ],
)
def test_charsets_and_transfer_encodings(charset, codec, text):
    data = text.encode(codec)
    quoted = "=\n".join(f"={byte:02X}" for byte in data).encode()
    for name, body in (
        ("8bit", data),
        ("BASE64 ", base64.b64encode(data)),
        ("quoted-printable", quoted),
    ):
        head = f"Content-Type: text/plain; charset={charset}\nContent-Transfer-Encoding: {name}\n\n"
        assert read_mail(head.encode() + body)[BODY] == text
        if body.isascii():
            assert read_mail(head + body.decode())[BODY] == text


def test_a_string_is_not_decoded_twice():
    fields = read_mail("Subject: приз\nContent-Type: text/plain; charset=koi8-r\n\nприз")
    assert fields["subject"] == fields[BODY] == "приз"


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        (b"=?utf-8?B?0L/RgA==?=\n =?utf-8?Q?=D0=B8=D0=B7?= now", "приз now"),
        (b"=?unknown?q?a_prize?=", "a prize"),
        (b"=?utf-8?b?a?= prize", "=?utf-8?b?a?= prize"),
        ("voilà Р".encode(), "voilà Р"),
    ],
)
def test_headers_are_decoded(written, subject):
    assert read_mail(b"Subject: " + written + b"\n\n")["subject"] == subject


def test_a_word_in_a_header_is_a_feature_of_its_own(reader):
    spelled = reader.spell("Subject: prize\nFrom: prize\n\nprize")
    assert set(spelled.values()) == {"subject: prize", "from: prize", "prize"}
    assert Tokenizer(ModelSettings()).spell("prize").items() <= spelled.items()


def test_headers_leave_the_body_its_share(reader):
    assert "prize" in words(reader, f"Received: {'x ' * 900}\n" * 20 + "\nprize")


@pytest.mark.parametrize(
    "headers",
    [
        "X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9\nSubject: hello",
        "X-Rspamd-Score: 15\nX-Spamd-Result: default\nX-Bogosity: Spam\nSubject: hello",
        "X-Microsoft-Antispam: BCL:9\nX-Forefront-Antispam-Report: SCL:9\nSubject: hello",
        "X-Unheard-Of-Filter: junk\nX-Gmail-Labels: Spam\nSubject: hello",
        "Subject: [SPAM] hello",
        "Subject: *****SPAM***** hello",
        "Subject: ***SPAM 7.5*** hello",
        "Subject: {Spam?} hello",
        "Subject: [Suspected Spam] hello",
        "Subject: SPAM: hello",
        "Subject: =?utf-8?q?=5BSPAM=5D_hello?=",
    ],
)
def test_an_earlier_verdict_is_ignored(reader, headers):
    assert reader.spell(f"{headers}\n\nbody") == reader.spell("Subject: hello\n\nbody")


def test_a_subject_may_speak_of_spam():
    subject = "[Spambayes] too much spam"
    assert read_mail(f"Subject: {subject}\n\n")["subject"] == subject


def test_the_alternative_that_is_shown_is_read():
    html = 'Content-Type: text/html\n\n<a href="http://a.example/">prize</a>'
    fields = read_mail(multipart("alternative", "\ndecoy", html))
    assert (fields[BODY], fields["link"]) == ("prize", "http://a.example/")
    empty = "Content-Type: text/html\n\n"
    assert read_mail(multipart("alternative", "\nplain", empty))[BODY] == "plain"


def test_attachments_give_their_name_and_type_only():
    attachment = (
        "Content-Type: application/zip\n"
        "Content-Disposition: attachment; filename*=utf-8''re%C3%A7u.zip\n\nPKcontent"
    )
    forwarded = "Content-Type: message/rfc822\n\nSubject: inner\n\nforwarded"
    fields = read_mail(multipart("mixed", "\nsee this", attachment, forwarded))
    assert fields["attachment"] == "reçu.zip application/zip"
    assert fields[BODY] == "see this\nforwarded"


@pytest.mark.parametrize(
    "hidden",
    [
        "<!-- decoy -->",
        "<script>if (a<b) decoy('\"')</script>",
        "<style>decoy {}</style>",
        "<title>decoy</title>",
        '<img src="data:image/png;base64,AAAA">',
        "<div hidden><a href=decoy>decoy</a></div>",
        '<div style="DISPLAY: none !important"><p>decoy</p></div>',
        '<span style="visibility:hidden">decoy</span>',
        '<span style="font-size:0px"><b>decoy</b></span>',
        '<span style="opacity:0.0">decoy</span>',
        '<div style="max-height:0;overflow:hidden">decoy</div>',
        '<font color="#000" style="background:black">decoy</font>',
        '<font color="#FFFFFF">decoy</font>',
    ],
)
def test_hidden_content_is_not_read(reader, hidden):
    assert read_html(f"pri{hidden}ze") == ("prize", [])
    assert "prize" in words(reader, f"Content-Type: text/html\n\n{hidden * 2000}prize")


@pytest.mark.parametrize(
    "html",
    [
        "<p>a</p><p>b</p>",
        "a<br>b",
        "<table><tr><td>a<td>b</table>",
        "&#97;&nbsp;b",
        '<div style="font-size:0"><span style="font-size:14px">a b</span></div>',
        '<div style="background-color:navy"><font color=white>a b</font></div>',
        '<p style="opacity:0.9;font-size:0.8em" title="x > y">a b',
        "<p hidden>decoy<p>a b",
    ],
)
def test_visible_content_is_read(html):
    assert read_html(html).text.split() == ["a", "b"]


@pytest.mark.parametrize(
    "html",
    [
        pytest.param("<div>" * (5 * MAX_TAGS), id="depth"),
        pytest.param("<p " + " ".join(f"a{i}" for i in range(500_000)) + ">", id="attributes"),
        pytest.param("".join(f"<body a{i}>" for i in range(MAX_TAGS)), id="bodies"),
        pytest.param(
            "<p>" + "".join(f"<b id={i}>" for i in range(5000)) + "<p>." * 5000, id="open"
        ),
        pytest.param(f"<p><b style='{'a:b;' * 2_000_000}'>" + "<p>." * 290, id="repeated"),
        pytest.param("<a" * 100_000 + ">", id="brackets"),
    ],
)
def test_html_that_is_quadratic_to_parse_is_still_read(html):
    assert read_html(f"{html} prize").text.endswith("prize")


@pytest.mark.parametrize(
    "mail",
    [
        "prize",
        "\ufeffSubject: x\n\nprize \ud800",
        "Content-Type: multipart/mixed\n\nprize",
        "Content-Type: multipart/mixed; boundary=absent\n\nprize",
        "Content-Type: multipart/mixed; boundary=cut\n\n--cut\n\nprize",
        "Content-Type: multipart/mixed; boundary=cut\n\nprize\n--cut--\n",
        "Content-Type: text/plain; name*=a; name*0=b; charset*=\0''x\n\nprize",
        "Content-Transfer-Encoding: base64\n\ncHJp!emU",
        pytest.param("Content-Type: message/rfc822\n\n" * 5000 + "prize", id="forwards"),
        pytest.param(
            "".join(
                f"Content-Type: multipart/mixed; boundary={i}x\n\n--{i}x\n" for i in range(3000)
            )
            + "\nprize",
            id="depth",
        ),
        pytest.param('Content-Type: text/plain; a="' + ";" * 1_000_000 + "\n\nprize", id="header"),
    ],
)
def test_a_broken_mail_is_read_as_far_as_it_can_be(mail):
    assert "prize" in read_mail(mail)[BODY]


def test_headers_and_parts_are_bounded():
    fields = read_mail(f"To: {'x' * 5000}\n" * 100 + multipart("mixed", *["\n" + "y" * 500] * 5000))
    assert fields["to"].count("x") == MAX_REPEATS * MAX_HEADER_LENGTH
    assert MAX_PARTS <= len(fields[BODY].split()) < 2 * MAX_PARTS


FRAGMENTS = [
    *[b"Content-Type: ", b"Content-Transfer-Encoding: ", b"Content-Disposition: ", b"Subject: "],
    *[b"multipart/mixed", b"multipart/alternative", b"multipart/digest", b"message/rfc822"],
    *[b"message/delivery-status", b"text/html", b"base64", b"x-uuencode", b"begin 644 a\n"],
    *[b"; boundary=b", b"; charset=", b"; name*=", b"; name*0*=", b"utf-16", b"''", b'"', b"%ff"],
    *[
        b"\n",
        b"\n",
        b"\n\n",
        b"\r",
        b"\n--b\n",
        b"\n--b--\n",
        b"From ",
        b"=?",
        b"?b?",
        b"?q?",
        b"?=",
    ],
    *[b"<frameset>", b"<a href>", b"<svg>", b"<p style>", b"<!", b"<", b"\xff", b"\0", b"word"],
]
mails = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map(b"".join) | st.binary() | st.text()


@given(st.lists(mails, max_size=5))
def test_anything_is_a_mail_and_batching_changes_nothing(batch):
    reader = Tokenizer(ModelSettings(mail=True))
    hashes, bounds, *_ = reader.scan(batch)
    assert len(bounds) == len(batch) + 1
    for i, mail in enumerate(batch):
        own = hashes[bounds[i] : bounds[i + 1]].tolist()
        assert own == reader.scan([mail]).hashes.tolist() == list(reader.spell(mail))


def test_what_is_no_mail_is_refused(reader):
    with pytest.raises(InputError, match="not NoneType"):
        reader.scan([b"fine", None])


def test_only_subject_and_body_are_read_as_prose(reader):
    assert words(reader, "Subject: a!\nTo: b, c\n\n") == {
        *["subject: a", "subject: !", "subject: a!"],
        *["to: b", "to: c"],
    }
