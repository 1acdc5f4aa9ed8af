"""A document's feature fields and tenant."""

import math

import pytest

from stream_nb.messages import Document
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from stream_nb.text.tokens import tenant_hash


@pytest.fixture(scope="module")
def reader():
    return Tokenizer(ModelSettings())


def features(reader, *fields):
    return reader.scan([Document("", fields)]).fields.tolist()


@pytest.mark.parametrize(
    ("one", "other"),
    [("SMS", " sms"), (True, "TRUE"), (4, 5.9), (1000, 800), (-4, -5), (0, -0.0), (10**400, 1e308)],
)
def test_values_that_are_one_feature(reader, one, other):
    assert features(reader, ("a", one)) == features(reader, ("a", other)) != []


def test_other_values_and_other_fields_are_other_features(reader):
    values = ["a b", "a", "1", "\ud800", True, False, 0, 1, 2, 3, 4, 6, -1, 0.1, 5e-324, math.inf]
    fields = [(name, value) for name in ("a", "b") for value in values]
    assert len(set(features(reader, *fields))) == len(fields)


def test_a_list_counts_each_item_once_and_a_missing_value_not_at_all(reader):
    assert (
        len(features(reader, ("a", "x"), ("a", "y"), ("a", "X"), ("b", ""), ("c", math.nan))) == 2
    )


def test_the_hashes_are_a_stored_format(reader):
    assert features(reader, ("sender", "a@example.org"), ("links", 20)) == [
        0x646F615C0E36E6A8,
        0xA81D3787AA4C71E2,
    ]


def test_fields_are_spelled_beside_the_words(reader):
    document = Document("hi", (("sender", "A@b.org"), ("new", False), ("n", -20), ("m", 0)))
    assert list(dict.fromkeys(reader.spell(document).values())) == [
        *["hi", "sender: A@b.org", "new: false", "n: -16 to -24", "m: 0"]
    ]


@pytest.mark.parametrize("mail", [False, True])
def test_documents_and_texts_mix_in_a_batch(mail):
    reader = Tokenizer(ModelSettings(mail=mail))
    tokens = reader.scan(["a", Document("b", (("n", 1),)), Document("c", tenant="u7")])
    assert tokens.hashes.tolist() == reader.scan(["a", "b", "c"]).hashes.tolist()
    assert tokens.field_bounds.tolist() == [0, 0, 1, 1]
    assert tokens.tenants.tolist() == [0, 0, tenant_hash("u7")]
