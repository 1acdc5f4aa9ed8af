"""Generated JSON and raw records, sound and damaged, under caps on time and memory."""

import orjson
import pytest

from stream_nb.errors import InputError, Reason
from stream_nb.messages import Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import resolve
from tests.caps import capped_share
from tests.fuzzing import any_text, mutated_bytes, mutated_json, nested

LEFT_OUT = "__debezium_unavailable_value"


def meaning(messages, index):
    copy = messages.copies and messages.copies[index]
    fields = messages.ids[index], messages.texts[index], messages.labels[index]
    if index in messages.errors:
        return messages.errors[index]
    return repr(fields), index in messages.late, orjson.dumps(copy)


def check(decoder, values):
    """Each record means what it does alone, and fails only in a way that the reader foresees.

    Raises InputError if the last one is rejected, so that the share of those can be checked.
    """
    records = Records(values, range(len(values)))
    messages = decoder.decode(records)
    for index in range(len(values)):
        alone = decoder.decode(records.sliced(index, index + 1))
        assert meaning(messages, index) == meaning(alone, 0)
    for rejection in records.rejections(messages.errors):
        assert rejection.reason != Reason.OTHER, rejection.error
        assert orjson.loads(rejection.encode())["error"] == rejection.error
    if len(values) - 1 in messages.errors:
        raise InputError("rejected")


def json_record(pick):
    row = {"id": 1, "title": pick.choice(["a", "b", LEFT_OUT]), "parts": [{"text": "b"}]}
    row |= {"label": "ham", "tags": ["x", True], "user": "u", "source": "/a"}
    document = {"op": pick.choice("cud"), "after": row}
    value = orjson.dumps(mutated_json(pick, document))
    if pick.random() < 0.02:
        return nested("after", pick.choice([10, 990, 100_000]))
    return mutated_bytes(pick, value) if pick.random() < 0.3 else value


JSON_FIELDS = {
    "text_field": ["after.title", "after.parts.*.text"],
    "id_field": "after.id",
    "source_field": "after.source",
    "label_field": "after.label",
    "feature_field": ["after.tags", "after.parts.0.text"],
    "tenant_field": "after.user",
    "copy_field": "after",
}


def json_records(pick, folder):
    decoder = Decoder(resolve(JSON_FIELDS).reading, feedback=pick.random() < 0.2)
    check(decoder, [json_record(pick) for _ in range(pick.randint(1, 6))])


def raw_records(pick, folder):
    stated = {"id_field": "subject", "feature_field": "content-type", "copy_field": "subject"}
    decoder = Decoder(resolve({"format": pick.choice(["text", "email"]), **stated}).reading)
    values = [any_text(pick).encode(errors="surrogatepass") for _ in range(pick.randint(1, 4))]
    check(decoder, [mutated_bytes(pick, v) if pick.random() < 0.3 else v for v in values])


@pytest.mark.parametrize("case", [json_records, raw_records])
def test_each_record_is_read_or_refused_by_itself(case, tmp_path):
    assert 0.2 < capped_share(case, 200, tmp_path) < 0.9
