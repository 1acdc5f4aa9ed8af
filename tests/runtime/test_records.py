"""Each record gets one answer, one error, or, if it is a tombstone or a late label, neither."""

import base64

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import SettingsError
from stream_nb.messages import MAX_CLASSES, MAX_RECORD_BYTES, Records, Rejection
from tests.streams import Stream, wordy

GOOD = {"text": "hello", "label": "ham"}
BOTH = (GOOD, {"text": "win a prize", "label": "spam"})


def test_an_answer_has_the_documented_fields_in_order():
    stream = Stream(variant="multinomial").feed(*BOTH, {"id": 'a"\n,', "text": "prize"})
    answer = stream.answers[-1]
    assert list(answer) == ["id", "label", "proba", "unsure", "partition", "offset"]
    assert answer.pop("proba") == pytest.approx({"ham": 7 / 17, "spam": 10 / 17})
    assert answer == {"id": 'a"\n,', "label": "spam", "unsure": True, "partition": 0, "offset": 2}
    assert [answer["id"] for answer in stream.answers[:2]] == ["0:0", "0:1"]


def test_nothing_is_called_spam_until_a_second_class_is_known():
    spam = {"text": "win a prize", "label": "spam"}
    stream = Stream().feed(spam, spam, GOOD, spam)
    assert [(a["label"], a["unsure"]) for a in stream.answers[:3]] == [(None, True)] * 3
    assert stream.answers[3]["label"] == "spam"


def test_a_tombstone_is_passed_over_and_an_empty_text_is_answered():
    stream = Stream().feed(GOOD, None, {"text": "", "label": ""}, {"text": "x", "label": None})
    assert [answer["offset"] for answer in stream.answers] == [0, 2, 3]
    assert (stream.errors, stream.model.class_counts) == ([], {"ham": 1})


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b'{"text": "cut of', "not valid JSON"),
        (b"", "not valid JSON"),
        (b'{"text": "\xff"}', "UTF-8"),
        (b'{"text": "a", "label": {"\xff": 1}}', "UTF-8"),
        (b'{"text": "\\ud800"}', "surrogate"),
        (b'{"text": "a", "x":' + b"[" * 10**6 + b"]" * 10**6 + b"}", "depth limit"),
        (b"[1]", "must be a JSON object, not an array"),
        (b"null", "must be a JSON object, not null"),
        (b"{}", "neither text nor label"),
        (b'{"text": 5}', "text must be a string, not a number"),
        (b'{"label": "ham"}', "needs the id"),
        (b'{"id": "m", "label": " "}', "to unlearn a message, send null"),
        (b'{"text": "a", "label": ["x"]}', "a label must be a string or a number"),
        (b'{"text": "a", "label": "\\u001b[2J"}', "control character"),
        (b'{"text": "a", "label": "%b"}' % (b"x" * 201), "limit of 200 bytes"),
        (b'{"text": "a", "id": "%b"}' % (b"x" * 1025), "limit of 1024 characters"),
        (b'{"text": "a", "id": 1.5}', "an id must be"),
        (b" " * (MAX_RECORD_BYTES + 1), "limit of 32 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_record_is_one_error_and_the_stream_goes_on(value, reason):
    stream = Stream().feed(GOOD, value, GOOD)
    assert [answer["offset"] for answer in stream.answers] == [0, 2]
    (error,) = stream.errors
    assert reason in error.error
    assert (error.offset, error.value, stream.model.class_counts) == (1, value, {"ham": 2})


values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats(0, 2) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=3,
)
documents = st.dictionaries(st.sampled_from(["id", "text", "label"]), values)


@given(st.lists(documents | st.binary(max_size=4), max_size=12))
def test_any_record_is_accounted_for_alike_alone_and_in_a_batch(batch):
    together, alone = Stream().feed(*batch), Stream().feed_in_batches(batch, 1)
    assert (together.answers, together.errors) == (alone.answers, alone.errors)
    offsets = [a["offset"] for a in together.answers] + [e.offset for e in together.errors]
    assert sorted(offsets) == list(range(len(batch)))


@pytest.mark.parametrize("size", [1, 10])
def test_spellings_of_a_label_are_one_class_shown_as_first_spelled(size):
    spellings = [1, "1", 1.0, " Spam ", "SPAM", True, "true"]
    stream = Stream().feed_in_batches([{"text": "x", "label": s} for s in spellings], size)
    assert stream.model.class_counts == {"1": 3, "Spam": 2, "true": 2}


def test_a_class_past_the_limit_is_an_error():
    stream = Stream().feed(*({"text": "x", "label": n} for n in [*range(MAX_CLASSES + 1), 0]))
    assert [error.offset for error in stream.errors] == [MAX_CLASSES]
    assert stream.model.class_counts["0"] == 2


def test_a_label_that_the_priors_leave_out_is_refused_by_name():
    stream = Stream(priors={"ham": 0.99, "spma": 0.01}).feed(*BOTH)
    assert "'spam' has no prior" in stream.errors[0].error


def test_an_error_record_is_cut_to_fit_and_says_so():
    rejection = Rejection("why", 1, 2, bytes(range(256)) * 10)
    whole, cut = orjson.loads(rejection.encode()), orjson.loads(rejection.encode(300))
    assert list(whole) == ["error", "reason", "partition", "offset", "value"]
    assert base64.b64decode(whole["value"]) == rejection.value
    assert 290 < len(rejection.encode(300)) <= 300
    assert cut["truncated"]
    assert rejection.value.startswith(base64.b64decode(cut["value"]))


def test_nested_and_several_fields_make_the_text():
    fields = {"text_field": ["subject", "mail.body"], "label_field": "a.b", "id_field": "key"}
    nested = Stream(**fields, copy_field=["mail.to", "absent"]).feed(
        {"key": 7, "subject": "win", "mail": {"body": "a prize", "to": [1]}, "a": {"b": "spam"}},
        {"mail": {"body": "hello"}, "a.b": "ham"},
    )
    assert nested.model.digest() == Stream().feed(BOTH[1], GOOD).model.digest()
    assert nested.answers[0]["id"] == 7
    assert nested.answers[0]["input"] == {"mail.to": [1], "absent": None}


def test_a_copied_field_past_its_limit_is_an_error():
    stream = Stream(copy_field=["x"]).feed(GOOD | {"x": "x" * 70_000}, GOOD)
    assert "limit of 65536 bytes" in stream.errors[0].error
    assert stream.model.class_counts == {"ham": 1}


def test_a_plain_text_value_must_be_utf8():
    stream = Stream(format="text").feed(b'{"text": "x", "label": "y"}', b"caf\xe9")
    assert (len(stream.answers), stream.model.classes) == (1, ())
    assert stream.errors[0].error == "the record is not UTF-8, at byte 3"


def test_explaining_changes_no_answer_and_adds_up():
    messages = list(wordy(60, classes="abc"))
    plain, explained = Stream().feed(*messages), Stream(explain=True).feed(*messages)
    reasons = [answer.pop("explanation") for answer in explained.answers]
    assert explained.answers == plain.answers
    for answer, why in zip(plain.answers, reasons, strict=True):
        assert why["label"] == answer["label"]
        if why["label"]:
            total = why["base"] + why["rest"] + sum(why["words"].values())
            odds = answer["proba"][why["label"]] / answer["proba"][why["runner_up"]]
            assert 2.718281828459045**total == pytest.approx(odds)


def test_a_large_batch_is_explained_as_each_of_its_messages_alone_would_be():
    stated = {"explain": True, "tenant_field": "user", "feature_field": ["tag"]}
    odd = ['"', "\\n", "\x7f", "é\n☃", "x" * 70, ""]
    messages = [
        message | {"text": f"{message['text']} {odd[i % 6]}", "tag": odd[i % 5], "user": i % 3}
        for i, message in enumerate(wordy(450, classes="abc"))
    ]
    together = Stream(**stated).feed(*messages)
    alone = Stream(**stated)
    for message, answer in zip(messages, together.answers, strict=True):
        content = alone.decoder.contents([message])[0]
        expected = alone.engine.explain(content).as_json(20)
        alone.feed(message)
        why = answer["explanation"]
        assert list(why.pop("words").items()) == list(expected.pop("words").items())
        assert why == pytest.approx(expected, abs=1e-9)


def test_a_costly_mistake_changes_the_label():
    doubtful = {"text": "prize"}
    costly = Stream(variant="multinomial", loss={"ham": {"spam": 9}}).feed(*BOTH, doubtful)
    assert costly.answers[-1]["proba"]["spam"] > 0.5
    assert costly.answers[-1]["label"] == "ham"


@pytest.mark.parametrize("size", [1, 200])
def test_a_new_stream_with_its_text_elsewhere_stops_and_names_the_fields(size):
    records = [{"id": i, "payload": {"body": "hi"}, "label": "ham"} for i in range(100)]
    with pytest.raises(SettingsError, match=r"--text-field.*'payload.body'"):
        Stream(is_new=True).feed_in_batches([*records, GOOD], size)
    assert len(Stream(is_new=True).feed(GOOD, *records).answers) == 1


def test_warming_up_works_under_any_priors_and_leaves_the_model_alone():
    stream = Stream(priors={"ham": 0.5, "spam": 0.5})
    stream.engine.warm_up()
    assert (stream.model.classes, stream.model.tokens) == ((), 0)


def test_a_label_in_another_unicode_form_is_the_same_class():
    stream = Stream().feed(*({"text": "x", "label": label} for label in ("caf\xe9", "CAFE\u0301")))
    assert stream.model.class_counts == {"caf\xe9": 2}


def test_naming_the_standard_field_says_that_such_records_are_late_labels():
    early = [{"id": i, "label": "spam", "by": "desk"} for i in range(150)]
    assert len(Stream(is_new=True, text_field=["text"]).feed(*early, GOOD).answers) == 1


def test_a_long_integer_is_copied_exactly_but_is_no_id():
    stream = Stream(copy_field=["n"])
    values = [b'{"text": "a", "%b": %d}' % (name, 2**64 + 1) for name in (b"n", b"id")]
    outcome = stream.engine.process(stream.prepare(Records(values, [0, 1])))
    assert outcome.lines.endswith(b'"input":{"n":18446744073709551617}}\n')
    assert [error.error[:13] for error in outcome.rejections] == ["an id must be"]


def test_a_field_name_that_cannot_be_read_is_refused():
    with pytest.raises(SettingsError, match="cannot have a quote"):
        Stream(text_field=['the "text"']).feed(GOOD)


@given(st.lists(st.text(min_size=1, max_size=80), min_size=1, max_size=5), st.integers(1, 70))
def test_ids_and_classes_of_any_length_come_back_whole(ids, length):
    classes = ["h" * length, 's,"' * (length // 2 + 1)]
    lessons = [{"text": name[0], "label": name} for name in classes]
    stream = Stream().feed(*lessons, *({"id": id, "text": "h"} for id in ids))
    assert [answer["id"] for answer in stream.answers[2:]] == ids
    assert [*stream.answers[-1]["proba"]] == classes
    assert stream.answers[-1]["label"] == classes[0]


def test_one_field_may_be_both_the_id_and_the_text():
    stream = Stream(id_field="text")
    messages = stream.decoder.decode(Records([b'{"text": "a", "label": []}'], [0]))
    assert (messages.ids, messages.texts) == (["a"], [None])
