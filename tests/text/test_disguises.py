"""Disguises are seen through, and honest text is left alone."""

import pytest

from benchmarks.accuracy import disguises
from benchmarks.corpus import Corpus
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from stream_nb.text.scanner_kernel import LONGEST_SCORED
from stream_nb.text.tokens import LEAD_LENGTH
from tests.text.reading import counted, hashes_of, lead_of, scan_as_written


@pytest.fixture(scope="module")
def reader():
    return Tokenizer(ModelSettings())


@pytest.mark.parametrize(
    "sent",
    [
        "v e r i f y  n o w",
        "v  e  r  i  f  y now",
        "v - e - r - i - f - y now",
        "v.e.r.i.f.y n.o.w",
        "v*e_r-i~f•y now",
        "ve-ri-fy no-w",
        "v-erif-y n-ow",
        "ᴠᴇʀɪꜰʏ ɴᴏᴡ",
        "🆅🅴🆁🅸🅵🆈 🅝🅞🅦",
        "⒱⒠⒭⒤⒡⒴ now",
        "🇻🇪🇷🇮🇫🇾 🇳🇴🇼",
        "🆅 🅴 🆁 🅸 🅵 🆈 now",
        pytest.param("." * 8000 + "verify now", id="dots"),
        pytest.param("-=🎁 " * 3000 + "verify now", id="pattern"),
        pytest.param("verify " + "! " * 9000 + "now", id="within"),
    ],
)
def test_a_sure_disguise_is_learned_as_the_plain_text(reader, sent):
    assert counted(reader, sent) == counted(reader, "verify now")
    assert lead_of(reader, sent).lower() == "verify now"


@pytest.mark.parametrize(
    "sent",
    ["v3r1fy c4sh", "vérîfy çàsh", "ve\u0301rify ca\u0300\u0316sh", "verify c@$h"],
)
def test_a_doubtful_disguise_is_scored_as_the_plain_text_but_learned_as_written(reader, sent):
    assert set(hashes_of(reader, "verify cash")) <= set(hashes_of(reader, sent))
    assert counted(reader, sent) == scan_as_written([sent]).hashes.tolist()


def test_a_one_may_be_an_i_or_an_l(reader):
    assert {hashes_of(reader, word)[0] for word in ("claim", "win")} < set(
        hashes_of(reader, "c1aim w1n")
    )


def test_words_are_found_where_their_gaps_are_lost(reader):
    words = {hashes_of(reader, word)[0] for word in ("claim", "your", "winnings")}
    assert words < set(hashes_of(reader, "c l a i m y o u r w i n n i n g s"))


@pytest.mark.parametrize(
    "honest",
    [
        "I'm a well-known e-mail user, isn't it?",
        "On 1/2/03 at 10:30, version 1.2.3 scored 3-2 on 10.0.0.1",
        "see www.bbc.com/news or me@a.b",
        "а я и не знал, что это так",
        "la piña está aquí, très bien",
        "🇩🇪🇫🇷 wait... what?!",
        "!" * 100,
    ],
)
def test_honest_text_is_learned_as_it_is_written(reader, honest):
    assert counted(reader, honest) == scan_as_written([honest]).hashes.tolist()


@pytest.mark.parametrize(
    "filler", [".", "a ", "ab cd ", "x", "\u200b", " ", "大", "{} ", "{}.", "a{}$"]
)
@pytest.mark.parametrize("length", [9000, LONGEST_SCORED + 9000])
def test_no_filler_hides_a_word(reader, filler, length):
    padding = "".join(map(filler.format, range(length // len(filler))))
    prize = hashes_of(reader, "prize")[0]
    assert prize in hashes_of(reader, f"{padding} prize")
    assert prize in hashes_of(reader, f"prize {padding}")
    assert len(counted(reader, padding)) < 9000


def test_the_lead_of_a_mail_is_its_subject_and_both_ends_of_its_text():
    reader = Tokenizer(ModelSettings(mail=True))
    mail = "Subject: A Prize\nTo: me\nContent-Type: text/html\n\n<p>Claim   it!<p>x y1 "
    mail += " ".join(map(str, range(100, 300)))
    assert lead_of(reader, mail).split()[:6] == ["A", "Prize", "Claim", "it!", "x", "y1"]
    assert lead_of(reader, mail).endswith("298 299")
    assert LEAD_LENGTH - 5 < len(lead_of(reader, mail)) <= LEAD_LENGTH


@pytest.mark.parametrize("name", disguises.CORPORA)
def test_disguised_spam_is_caught_nearly_as_often_as_plain_spam(data, name):
    caught = disguises.caught(Corpus.read(data / f"corpora/{name}.jsonl.gz"))
    assert caught[disguises.FALSE_ALARMS] < (4 if name == "youtube_spam" else 1)
    assert caught[disguises.PLAIN] > 90
    floor = caught[disguises.PLAIN] - 10
    assert {name: caught[name] for name in disguises.DISGUISES if caught[name] < floor} == {}
