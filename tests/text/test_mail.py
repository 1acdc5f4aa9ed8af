"""Mail as it arrives. Every sample is generated."""

import base64
import gzip
import random
import tracemalloc

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import InputError
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from stream_nb.text.mail import quick, tolerant
from stream_nb.text.mail.fields import read_mail
from stream_nb.text.mail.headers import Irregular, header_value
from stream_nb.text.mail.parts import MAX_HEADER_LENGTH, MAX_PARTS, MAX_REPEATS
from stream_nb.text.recipes import BODY
from tests.text.reading import hashes_of

RUSSIAN = "Поздравляем! Вы выиграли главный приз, получите его прямо сейчас на нашем сайте."
JAPANESE = "おめでとうございます。今だけ無料で賞品をお受け取りいただけます。"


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
        ("iso-2022-kr", "iso-2022-kr", "무료"),
        ("hz-gb-2312", "hz", "大奖"),
        ("utf-7", "utf-7", "приз"),
        ("cp932", "cp932", "無料①"),
        ("euc-tw-or-what", "utf-8", "大奖"),
        ("koi8-r (Russian)", "koi8-r", "приз"),
        ('"cp866"', "cp866", "приз"),
        ("utf-16", "utf-16", "приз"),
        ("utf-16be", "utf-16-be", "a приз"),
        ("iso-8859-1", "utf-8", "café"),
        ("us-ascii", "cp1251", RUSSIAN),
        ("utf-8", "koi8-r", RUSSIAN),
        ("iso-2022-jp", "shift_jis", JAPANESE),
        ("", "cp1251", RUSSIAN),
        ("", "iso-2022-jp", JAPANESE),
        ("", "euc-jp", JAPANESE),
        ("base64", "utf-8", "café"),
        ("no-such-charset", "utf-8", "café"),
        ("punycode", "utf-8", "café"),
    ],
)
def test_charsets_and_transfer_encodings(charset, codec, text):
    data = text.encode(codec)
    quoted = "=\n".join(f"={byte:02X}" for byte in data).encode()
    for name, body in (
        ("8bit", data),
        ("base64", base64.encodebytes(data)),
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
        (b"=?windows-1251*ru?B?7/Do5w==?=", "приз"),
        (b"=?utf-8?B?0L/R?= =?utf-8?Q?=80=D0=B8=D0=B7?=", "приз"),
        (b"a=?cp932?B?lrOXvw==?=b", "a無料b"),
        ("無料です".encode("iso-2022-jp"), "無料です"),
        (RUSSIAN.encode("cp1251"), RUSSIAN),
        ("voilà Р".encode(), "voilà Р"),
    ],
)
def test_headers_are_decoded(written, subject):
    assert read_mail(b"Subject: " + written + b"\n\n")["subject"] == subject


@pytest.mark.parametrize("charset", ["utf-16", "utf-16le", "latin-1", "utf-7", "hz-gb-2312"])
@pytest.mark.parametrize("subject", ["C++ ~{ prize", "voilà приз"])
def test_a_bodys_charset_never_spoils_a_header(charset, subject):
    head = f"Subject: {subject}\nContent-Type: text/plain; charset={charset}\n\n"
    fields = read_mail(head.encode() + "café".encode(charset))
    assert (fields["subject"], fields[BODY]) == (subject, "café")


def test_a_raw_header_is_read_in_the_charset_of_the_text():
    mail = "Subject: приз\n" + multipart("mixed", "Content-Type: text/plain; charset=koi8-r\n\nда")
    assert read_mail(mail.encode("koi8-r"))["subject"] == "приз"


@pytest.mark.parametrize(
    "meta",
    [
        '<meta charset="koi8-r">',
        "<META http-equiv=Content-Type content='text/html; charset=KOI8-R'>",
    ],
)
def test_a_page_may_name_its_own_charset(meta):
    assert read_mail(f"Content-Type: text/html\n\n{meta}да".encode("koi8-r"))[BODY] == "да"


def test_one_bad_byte_does_not_spoil_the_rest():
    mail = b"Content-Type: text/plain; charset=utf-8\n\n" + "приз приз".encode()[:-1]
    assert read_mail(mail)[BODY] == "приз при�"


@pytest.mark.parametrize("name", ["base64", "base64 "])
@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("cHJpemU=\nIG5vdw==\nISEh\n", "prize now!!!"),
        ("cA==cml6ZQ==", "prize"),
        ("cHJpemU=\n-- \nA list's footer", "prize"),
        ("cHJpemU", "prize"),
    ],
)
def test_base64_is_read_in_all_its_pieces(name, body, text):
    assert read_mail(f"Content-Transfer-Encoding: {name}\n\n{body}")[BODY] == text


def test_quoted_printable_keeps_the_bytes_that_it_should_have_quoted():
    head = "Content-Transfer-Encoding: quoted-printable\n\n"
    assert read_mail(f"{head}caf=C3=A9 приз")[BODY] == "café приз"
    assert read_mail(head.encode() + JAPANESE.encode("iso-2022-jp"))[BODY] == JAPANESE


@pytest.mark.parametrize(
    ("parameters", "text"),
    [
        ("format=flowed; delsp=yes", "a prize now\n> quoted"),
        ('DelSp="Yes";\n format="Flowed"', "a prize now\n> quoted"),
        ("format=flowed", "a pri \nze  \r\nnow\n> quo \n> ted"),
    ],
)
def test_flowed_lines_are_joined(parameters, text):
    body = "a pri \nze  \r\nnow\n> quo \n> ted"
    assert read_mail(f"Content-Type: text/plain; {parameters}\n\n{body}")[BODY] == text


@pytest.mark.parametrize("encoding", ["7bit", "base64"])
def test_a_forwarded_mail_teaches_all_that_it_would_alone(encoding):
    spam = "Subject: [SPAM] =?utf-8?q?a_prize?=\nFrom: win@a.example\n\nclaim it"
    body = base64.b64encode(spam.encode()).decode() if encoding == "base64" else spam
    part = f"Content-Type: message/rfc822\nContent-Transfer-Encoding: {encoding}\n\n{body}"
    report = "Subject: Fwd\nFrom: me@b.example\n" + multipart("mixed", "\nsee this", part)
    reader = Tokenizer(ModelSettings(variant="multinomial", mail=True))
    assert set(hashes_of(reader, spam)) < set(hashes_of(reader, report))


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


def test_a_line_that_only_begins_like_a_boundary_is_text():
    assert "prize" in read_mail(multipart("alternative", "\nprize\n--cutlery\n\ndecoy"))[BODY]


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
        "Subject: a\rTo: b\r\rprize",
        " prize\n\n",
        "a prize: yours\n\n",
        "From a\nprize",
        "Content-Type: nonsense\n\nprize",
        multipart("mixed", "a prize\nfor you"),
        pytest.param("Content-Type: message/rfc822\n\n" * 5000 + "prize", id="forwards"),
        pytest.param(
            "".join(
                f"Content-Type: multipart/mixed; boundary={i}x\n\n--{i}x\n" for i in range(3000)
            )
            + "\nprize",
            id="depth",
        ),
        pytest.param("Subject: " + "=?" * 1_000_000 + "\n\nprize", id="encoded words"),
        pytest.param('Content-Type: text/plain; a="' + ";" * 1_000_000 + "\n\nprize", id="header"),
    ],
)
def test_a_broken_mail_is_read_as_far_as_it_can_be(mail):
    assert "prize" in read_mail(mail)[BODY]


@pytest.mark.parametrize("kind", [b" message/rfc822", b"\n\xa0MESSAGE/rfc822", b"multipart/digest"])
def test_a_large_mail_that_the_quick_parser_would_copy_is_kept_from_it(kind):
    with pytest.raises(Irregular, match="too costly"):
        quick.parse(b"Content-Type:%b\n\n" % kind * 250 + b"prize " * 50_000)


def test_few_pieces_of_headers_have_their_charset_detected(monkeypatch):
    samples = []
    monkeypatch.setattr("stream_nb.text.mail.charsets._detect", samples.append)
    read_mail(f"To: {'=?x?q?=E9=E8?= a ' * 100}\n" * 20)
    assert len(samples) == 200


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
        features = hashes[bounds[i] : bounds[i + 1]].tolist()
        assert features == hashes_of(reader, mail) == list(reader.spell(mail))


def test_what_is_no_mail_is_refused(reader):
    with pytest.raises(InputError, match="not NoneType"):
        reader.scan([b"fine", None])


def test_mutated_mail_is_read_and_most_of_it_keeps_its_text():
    chance = random.Random(0)
    page = "Content-Type: text/html\n\n<style>i{display:none}</style><p>prize<i>decoy</i></p>"
    inner = "Content-Type: message/rfc822\n\nSubject: =?utf-8?q?a?=\n\nhello"
    sound = ("Subject: hi\n" + multipart("mixed", "\ntext", page, inner)).encode()
    kept = 0
    for _ in range(2000):
        mail = bytearray(sound)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(mail))
            mail[at : at + chance.randrange(4)] = chance.choice([*FRAGMENTS, chance.randbytes(2)])
        kept += "prize" in read_mail(bytes(mail))[BODY]
    assert kept > 1500


def test_both_parsers_read_real_mail_alike(data, monkeypatch):
    with gzip.open(data / "corpora/spamassassin.jsonl.gz") as lines:
        mails = [orjson.loads(line)["text"] for line in lines][::6]

    def read_all():
        return [{name: text.split() for name, text in read_mail(mail).items()} for mail in mails]

    usual = read_all()
    monkeypatch.setattr("stream_nb.text.mail.quick.parse", tolerant.parse)
    assert sum(one == other for one, other in zip(usual, read_all(), strict=True)) > 1000


def test_a_large_attachment_is_neither_decoded_nor_read_line_by_line(monkeypatch):
    monkeypatch.delattr(tolerant, "parse")
    head = "Content-Type: application/pdf; name=a.pdf\nContent-Transfer-Encoding: base64\n\n"
    mail = multipart("mixed", head + ("QUJD" * 19 + "\n") * 130_000, "\nprize").encode()
    assert read_mail(mail)[BODY] == "prize"
    assert peak_memory(mail) < len(mail) // 4


def peak_memory(mail):
    tracemalloc.start()
    try:
        assert read_mail(mail)[BODY] == "prize"
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "shape", [b"Subject: %b\n\nprize", b'Content-Type: text/html\n\n<p style="%b">prize']
)
def test_a_mail_of_many_short_words_takes_memory_in_proportion(shape):
    mail = shape % (b"ab " * 3_000_000)
    assert peak_memory(mail) < 15 * len(mail)


@pytest.mark.parametrize(
    ("mail", "value"),
    [
        (b"Message-Id: <1@a>\r\n\r\n", "<1@a>"),
        (b"From a\nX-Message-ID: no\nMESSAGE-ID:\n\t<1@a>\n b\nMessage-ID: <2@a>\n\n", "<1@a> b"),
        (b"To: a\n\nMessage-ID: <1@a>", None),
    ],
)
def test_one_header_is_found_without_parsing(mail, value):
    assert header_value(mail, "message-id") == value


def test_only_subject_and_body_are_read_as_prose(reader):
    assert words(reader, "Subject: a!\nTo: b, c\n\n") == {
        *["subject: a", "subject: !", "subject: a!"],
        *["to: b", "to: c"],
    }
