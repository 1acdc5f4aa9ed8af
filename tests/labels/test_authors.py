"""Labels that say who gave them: trusted ones, and those of one reporter."""

import itertools

import pytest

from benchmarks.corpus import Corpus
from stream_nb.errors import Reason
from tests.streams import Stream, late, wordy

FIELDS = {"reporter_field": "by", "trusted_field": "trusted"}
MESSAGE = {"id": "7", "text": "win a prize"}


@pytest.fixture
def stream(make_stream):
    return make_stream(**FIELDS)


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("times", [(3000, 2000, 1000), (1000, 2000, 3000), (0, 0, 0)])
def test_a_trusted_label_stands_whatever_the_order_and_the_clocks(make_stream, times, size):
    records = [MESSAGE, late("spam", trusted=True), late("ham", by="ann"), late(None)]
    for order in itertools.permutations(zip(records, (1500, *times), strict=True)):
        stream = make_stream(**FIELDS)
        for start in range(0, len(order), size):
            documents, stamps = zip(*order[start : start + size], strict=True)
            stream.feed(*documents, timestamps=stamps)
        assert (stream.model.class_counts, stream.errors) == ({"spam": 1}, []), order


@pytest.mark.parametrize("size", [1, 3])
def test_a_label_that_comes_with_its_message_can_be_trusted(stream, size):
    records = [MESSAGE | {"label": "spam", "trusted": True}, late("ham"), MESSAGE | late("ham")]
    assert stream.feed_in_batches(records, size).model.class_counts == {"spam": 1}


def test_a_trusted_label_gives_way_to_another_and_can_be_taken_back(stream):
    stream.feed(MESSAGE).feed(late("spam", trusted=True)).feed(late("ham", trusted="TRUE"))
    assert stream.model.class_counts == {"ham": 1}
    assert stream.feed(late(None, trusted=1)).model.tokens == 0
    assert stream.feed(late("phish")).model.class_counts == {"phish": 1}


@pytest.mark.parametrize("fields", [{"trusted": "perhaps"}, {"trusted": 2}, {"by": {"a": 1}}])
def test_a_bad_author_spoils_a_label_but_no_unlabelled_message(stream, fields):
    stream.feed(MESSAGE | fields, late("spam", **fields))
    assert [(error.reason, error.offset) for error in stream.errors] == [(Reason.BAD_FIELD, 1)]
    assert (len(stream.answers), stream.model.class_counts) == (1, {})


def test_records_that_name_nobody_are_answered_as_without_the_fields(stream, make_stream):
    records = [*wordy(300), *(late("phish", f"m{i}") for i in range(20)), *wordy(20, seed=1)]
    plain = make_stream("plain").feed(*records)
    assert stream.feed(*records).answers == plain.answers
    assert stream.model.digest() == plain.model.digest()


def corpus(data, name):
    return Corpus.read(data / f"corpora/{name}.jsonl.gz")


def called_spam(stream, texts, **fields):
    answers = stream.feed(*({"text": text, **fields} for text in texts)).answers[-len(texts) :]
    return sum(answer["label"] == "spam" for answer in answers) / len(texts)


def taught(stream, examples):
    return stream.feed(*({"text": text, "label": label} for text, label in examples))


@pytest.mark.parametrize("name", ["sms_spam", "enron1"])
@pytest.mark.parametrize("repeats", [1, 10])
def test_one_reporter_has_no_more_say_than_one_tenant(data, name, repeats):
    examples = list(corpus(data, name))
    half = len(examples) // 2
    ham = [text for text, label in examples[half:] if label == "ham"]

    def false_alarms(**author):
        stream = taught(Stream(tenant_field="user", **FIELDS), examples[:half])
        stream.feed(*({"text": text, "label": "spam", **author} for text in ham[:500] * repeats))
        return called_spam(stream, ham[500:])

    assert false_alarms(by="eve") <= false_alarms(user="eve") < false_alarms()


@pytest.mark.parametrize("tenant", [{}, {"user": "ann"}])
@pytest.mark.parametrize("name", ["sms_spam", "enron1"])
def test_three_trusted_labels_turn_a_campaign_that_was_autolearned(data, make_stream, name, tenant):
    examples = list(corpus(data, name))
    stream = taught(make_stream(autolearn=True, tenant_field="user", **FIELDS), examples[:2000])
    template = next(
        text for text, label in examples[2000:] if label == "ham" and 100 < len(text) < 600
    )
    copies = [f"{template} ref{i}" for i in range(20_100)]
    stream.feed(*({"id": i, "text": text, **tenant} for i, text in enumerate(copies[:20_000])))
    assert {answer["label"] for answer in stream.answers[-20_000:]} == {"ham"}
    stream.feed(*(late("spam", id, trusted=True) for id in (5000, 10_000, 15_000)))
    assert called_spam(stream, copies[20_000:], user="bob") == 1
