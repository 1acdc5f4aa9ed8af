"""The laws of the compiled scanner."""

import pickle
import tracemalloc
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.errors import InputError
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer, alphabet, scanner
from tests.text import twin
from tests.text.reading import counted, hashes_of, scan_as_written

VARIANTS = ["adaptive", "multinomial", "bernoulli", "complement"]
PIECES = [
    *"abcopxBHK ABC  \n0123.,:/@-$£!ßﬁ½é²ＡаосрВНждёαοΩ免费のが한국นีनमस👍🇩🇪",
    *["e\u0301", "e\u0323\u0302", "é\u0323", "о\u0301", "か\u3099", "ते", "$\u0301"],
    *"\u200b\u200d\u2062\ufe0f\x00\u00a0\ud800\U0001f3fd\U0001d41b",
    *["www.", "http://", "a.example", "the", "The ", "information", "informed", "2024"],
    *["v e r y", "a-b-c", "fr-ee", "v3r1fy", "ca$h", "ᴠᴇ", "🆅", "🇻", "." * 40, "a " * 40],
]
tricky_texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
any_texts = st.text(st.characters(), max_size=30) | tricky_texts


def tokenizer(variant="adaptive", **options):
    return Tokenizer(ModelSettings(variant=variant, **options))


def assert_matches_twin(texts, variant, **options):
    """The twin undoes no disguises, and so `adaptive` is compared without that step."""
    if variant == "adaptive":
        hashes, bounds, *_ = scan_as_written(texts, **options)
    else:
        hashes, bounds, *_ = tokenizer(variant, **options).scan(texts)
    expected = [twin.features(text, variant, **options) for text in texts]
    assert np.diff(bounds).tolist() == list(map(len, expected))
    features = [feature for message in expected for feature in message]
    pairs = set(zip(hashes.tolist(), features, strict=True))
    assert len(pairs) == len(set(hashes.tolist())) == len(set(features))


@settings(max_examples=300)
@given(
    st.lists(tricky_texts, max_size=4),
    st.sampled_from(VARIANTS),
    st.sampled_from([None, 1, 2, 4]),
    st.sampled_from([(), ("THE", "information", "の", "a")]),
)
def test_the_kernel_agrees_with_its_twin(texts, variant, ngrams, stop_words):
    assert_matches_twin(texts, variant, ngrams=ngrams, stop_words=stop_words)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_kernel_agrees_with_its_twin_past_every_limit(variant):
    rng = np.random.default_rng(0)
    mixed = "".join(PIECES[i] for i in rng.integers(len(PIECES), size=6000))
    assert_matches_twin([mixed, "x" * 70 + " " + "x" * 80, "a1" * 5000, "$" * 9000], variant)


@given(st.lists(any_texts, max_size=6), st.sampled_from(VARIANTS))
def test_batching_changes_nothing_and_every_feature_is_spelled(texts, variant):
    reader = tokenizer(variant)
    hashes, bounds, *_ = reader.scan(texts)
    assert (hashes.dtype, bounds.dtype) == (np.uint64, np.int64)
    assert all(array.flags.c_contiguous and array.flags.writeable for array in (hashes, bounds))
    assert hashes.all()
    for i, text in enumerate(texts):
        features = hashes[bounds[i] : bounds[i + 1]].tolist()
        assert hashes_of(reader, text) == features
        spelled = reader.spell(text)
        assert list(spelled) == list(dict.fromkeys(features))
        assert all(spelled.values())


def test_a_batch_of_many_chunks_outlives_the_next_one():
    reader = tokenizer("multinomial")
    texts = [f"word{i} " * (i % 50) for i in range(2000)] + ["long " * 50_000, "", "end"]
    hashes, bounds, *_ = reader.scan(texts)
    reader.scan(["other"] * 100)
    for i, text in enumerate(texts):
        assert np.array_equal(hashes[bounds[i] : bounds[i + 1]], hashes_of(reader, text))


@given(tricky_texts, st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_normal_forms_are_equal(text, form):
    assert counted(tokenizer(), text) == counted(tokenizer(), unicodedata.normalize(form, text))


def test_every_character_equals_its_decomposed_and_folded_forms():
    characters = [c for c in map(chr, range(0x20000)) if alphabet.fold(c) != c]
    reader = tokenizer("multinomial")
    for form in (lambda c: unicodedata.normalize("NFD", c)), str.casefold:
        written = reader.scan([f"1{c}" for c in characters])
        changed = reader.scan([f"1{form(c)}" for c in characters])
        assert np.array_equal(written.bounds, changed.bounds)
        assert np.array_equal(written.hashes, changed.hashes)


@pytest.mark.parametrize("character", ["\ufdfa", "…", "ﬃ", "㈱", "\u0301", "\udfff", "www."])
@pytest.mark.parametrize("variant", ["adaptive", "multinomial"])
def test_no_buffer_is_overrun(character, variant):
    reader = tokenizer(variant, ngrams=4)
    for times in 1, 340, 341, 1024, 5000:
        assert set(hashes_of(reader, character * times)) == set(reader.spell(character * times))


def test_the_room_that_a_long_text_took_is_given_back(monkeypatch):
    monkeypatch.setattr(scanner, "_KEPT_BYTES", 1 << 20)
    reader, text = tokenizer("bernoulli"), "some words " * 100_000
    tracemalloc.start()
    count = len(hashes_of(reader, text))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 2
    assert kept < 1 << 20


def test_low_bits_are_evenly_spread():
    hashes = tokenizer("multinomial").scan([" ".join(map(str, range(256_000)))]).hashes
    assert len(set(hashes.tolist())) == 256_000
    counts = np.bincount((hashes & np.uint64(255)).astype(np.int64))
    assert 850 < counts.min() <= counts.max() < 1150


@pytest.mark.parametrize("value", [None, 5, b"bytes", ["list"], float("nan")])
def test_what_is_no_text_is_refused(value):
    reader = tokenizer()
    for call in (lambda v: reader.scan(["fine", v])), reader.scan_message, reader.spell:
        with pytest.raises(InputError, match=f"not {type(value).__name__}"):
            call(value)


def test_a_copy_scans_alike():
    reader = tokenizer("bernoulli", stop_words=("a",))
    copy = pickle.loads(pickle.dumps(reader))
    assert copy.spell("a prize") == reader.spell("prize")
