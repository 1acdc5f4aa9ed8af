"""Hashes are a stored format. A change to any of these calls for a new version of the recipe."""

import gzip

import numpy as np
import orjson
import pytest
from xxhash import xxh3_64_hexdigest

from stream_nb.settings import ModelSettings
from stream_nb.text import RECIPE, Tokenizer
from tests.text.reading import counted, hashes_of, scan_as_written

TEXTS = [
    "Win £5 at www.example.com! Call 0800 123, or write to me@a.example",
    "v e r i f y, ve-ri-fy, v3r1fy, vérîfy, ᴠᴇʀɪꜰʏ, 🆅🅴🆁🅸🅵🆈, 🇩🇪 and b\u043enus",
    "приз 免费领取大奖 無料です 무료 नमस्ते ｐｒｉｚｅ ofﬁce",
    "." * 8000 + " prize",
    " ".join(map(str, range(3000))) + " prize",
]
MAILS = [
    "Subject: [SPAM] =?utf-8?q?Caf=C3=A9?=\nFrom: a@b.example\nReceived: a\nReceived: b\n\nHello",
    "Subject: приз\nContent-Type: text/plain; charset=koi8-r\n\nприз",
    "Subject: =?windows-1251*ru?B?7/Do5w==?=\n\nприз".encode("cp1251"),
    b"Subject: a\nContent-Type: text/plain; charset=utf-16le\n\na\0b\0",
    "Content-Transfer-Encoding: base64\n\ncHJpemU=\nIG5vdw==",
    "Content-Type: text/plain; format=flowed; delsp=yes\n\npri \nze",
    "Content-Type: text/html\n\n<style>i{display:none}</style><i>a</i> <a href=//b.example>b</a>"
    '<p hidden>c<div style="font-size:0"><p style="font:14px Arial">d',
    "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: image/png; name=a.png\n\nx\n"
    "--b\nContent-Type: message/rfc822\n\nSubject: inner\n\nprize\n--b--",
]


def tokenizer(variant="adaptive", **options):
    return Tokenizer(ModelSettings(variant=variant, **options))


def digest(reader, contents):
    """Stands for the features that each message is learned by, in any order."""
    features = [[*sorted(counted(reader, content)), 0] for content in contents]
    return xxh3_64_hexdigest(np.concatenate([np.array(each, "<u8") for each in features]))


def read_corpus(data, name):
    with gzip.open(data / f"corpora/{name}.jsonl.gz") as lines:
        return [orjson.loads(line)["text"] for line in lines]


def test_ordinary_words_keep_their_hashes():
    assert RECIPE == 3
    assert hashes_of(tokenizer("multinomial"), "prize приз 大奖") == [
        0x1532D1353DF7CE74,
        0x47423074A650118F,
        0xD9429FB3B782A2CE,
        0xE67C3C649FD4C99D,
        0xCB9679B51E30ADA7,
    ]
    assert counted(tokenizer(), "4@a.b")[:6] == [
        0xFD3541741FF2D04D,
        0xA1CB673985DD9DAC,
        0x28CF6B16C8AAABA8,
        0x8A1D90109A89D960,
        0x58187119F3D1437B,
        0xA625AFA908765474,
    ]
    assert hashes_of(tokenizer("multinomial", mail=True), "Subject: prize\n\n") == [
        0x38016F6ABAA5F866
    ]


@pytest.mark.parametrize(
    ("variant", "of_texts", "of_mails"),
    [
        ("adaptive", "5af6fb23c3ca4249", "1c89398eb650d3e0"),
        ("multinomial", "de2f484517560551", "7f57bf5f1ce874f8"),
    ],
)
def test_the_recipe_keeps_its_hashes(variant, of_texts, of_mails):
    assert digest(tokenizer(variant), TEXTS) == of_texts
    assert digest(tokenizer(variant, mail=True), MAILS) == of_mails


def test_real_mail_keeps_its_hashes(data):
    mails = read_corpus(data, "spamassassin")[::5]
    assert digest(tokenizer(mail=True), mails) == "9727822ebfc109f2"


@pytest.mark.parametrize("name", ["sms_spam", "enron1", "telegram_ru", "zh_sms"])
def test_undoing_disguises_adds_few_features_to_real_texts(data, name):
    texts = read_corpus(data, name)[:1000]
    assert np.isin(tokenizer().scan(texts).hashes, scan_as_written(texts).hashes).mean() > 0.95
