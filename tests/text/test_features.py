"""Text as people send it."""

import pytest

from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from tests.text.reading import counted, hashes_of


@pytest.fixture(params=["adaptive", "multinomial", "bernoulli", "complement"])
def reader(request):
    return Tokenizer(ModelSettings(variant=request.param))


def spelled(text, variant="multinomial", **options):
    return list(Tokenizer(ModelSettings(variant=variant, **options)).spell(text).values())


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ("pri\u2062ze", "prize"),
        ("p\u200br\u00adi\ufeffz\x00e\u202e", "prize"),
        ("p\u0336r\u0336i\u0336z\u0336e\u0336", "prize"),
        ("ＰＲＩＺＥ 𝐩𝐫𝐢𝐳𝐞 ⓟⓡⓘⓩⓔ", "prize prize prize"),
        ("STRASSE ofﬁce ΟΔΟΣ", "Straße office οδος"),
        ("cafe\u0301 Vie\u0302\u0323t", "café Việt"),
        ("b\u043enus", "bonus"),
        ("\u0412\u041eNUS \u0440\u0430\u0443\u0440\u0430l", "bonus paypal"),
        ("b\u03bfnus", "bonus"),
        ("зapaбoтoк", "заработок"),
        ("ｶﾞ か\u3099 \u1112\u1161\u11ab", "ガ が 한"),
        ("👍🏽 ❤\ufe0f", "👍 ❤"),
        ("a\u00a0b\u3000c\u2800d", "a b c d"),
    ],
)
def test_disguises_are_seen_through(reader, sent, meant):
    assert counted(reader, sent) == counted(reader, meant) != []


@pytest.mark.parametrize(
    ("one", "other"),
    [("сор", "cop"), ("оса", "oca"), ("café", "cafe"), ("мой", "мои"), ("ab", "ba"), ("का", "की")],
)
def test_different_words_stay_apart(reader, one, other):
    assert not set(counted(reader, one)) & set(counted(reader, other))


def test_a_russian_word_is_left_alone_beside_an_english_one(reader):
    assert counted(reader, "сор")[0] in counted(reader, "b\u043enus сор cop")


def test_two_words_are_a_message(reader):
    assert {"claim", "prize"} <= set(reader.spell("claim prize").values())


@pytest.mark.parametrize(
    ("learned", "seen", "shared"),
    [
        ("免费领取大奖", "快来领取大奖", {"领", "取", "大", "奖", "领取", "取大", "大奖"}),
        ("無料です", "今だけ無料", {"無", "料", "無料"}),
        ("무료쿠폰", "쿠폰을", {"쿠", "폰", "쿠폰"}),
        ("รับฟรี", "ฟรีนะ", {"ฟ", "ร", "ี", "ฟร", "รี"}),
    ],
)
def test_scripts_without_spaces_share_characters_and_pairs(reader, learned, seen, shared):
    known = set(counted(reader, learned))
    assert {words for key, words in reader.spell(seen).items() if key in known} == shared


def test_marks_do_not_break_words():
    assert spelled("नमस्ते दुनिया") == ["नमस्ते", "दुनिया"]


def test_signs_and_emoji_are_evidence(reader):
    assert {"£", "5", "$", "🎁", "🇩🇪"} <= set(reader.spell("£5 $$$ win🎁 🇩🇪").values())


def test_only_the_counting_variants_keep_repeats():
    counts = {
        variant: len(counted(Tokenizer(ModelSettings(variant=variant)), "go, Go GO!"))
        for variant in ("multinomial", "complement", "bernoulli")
    }
    assert counts == {"multinomial": 3, "complement": 3, "bernoulli": 1}


def test_a_host_is_one_feature_however_it_is_written(reader):
    texts = ["https://win-big.example/a", "WWW.Win-Big.example.", "me@win-big.example"]
    texts.append("http://www.win-big.example:80")
    hosts = [
        key
        for text in texts
        for key, words in reader.spell(text).items()
        if words.lower() == "win-big.example"
    ]
    assert hosts == hosts[:1] * len(texts)


def test_adaptive_takes_stems_pairs_openings_and_the_lengths_of_numbers():
    reader = Tokenizer(ModelSettings())
    assert spelled("Call 0800!", "adaptive") == [
        *["Call", "Call"],
        *["0800", "Call 0800", "0800", "0800"],
        *["!", "0800!", "!"],
    ]
    assert counted(reader, "winners") == counted(reader, "winner")
    assert len(set(counted(reader, "0800")) & set(counted(reader, "1234"))) == 1


def test_adaptive_learns_8000_visible_characters_and_scores_the_rest():
    reader = Tokenizer(ModelSettings())
    prize = counted(reader, "prize")[0]
    assert prize in counted(reader, "a" + " \n\u200b\u3164\u2800\u0301" * 9000 + "prize")
    numbers = " ".join(map(str, range(1000, 2999)))
    assert prize in counted(reader, f"{numbers} prize")
    assert prize not in counted(reader, f"{numbers} 2999 prize")
    assert prize in hashes_of(reader, f"{numbers} 2999 prize")


def test_ngrams():
    assert spelled("a b c", ngrams=3) == ["a", "b", "a b", "c", "b c", "a b c"]
    assert "a b" not in spelled("a b", "adaptive", ngrams=1)


def test_stop_words_match_whole_words_in_any_spelling():
    options = {"stop_words": ("The", "information")}
    assert spelled("THE th\u0435 theme", **options) == ["theme"]
    assert set(spelled("information informed", "adaptive", **options)) == {"informed"}
