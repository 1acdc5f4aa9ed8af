"""Bursts of complaints about one template."""

import random
import string
from datetime import timedelta

import orjson
import pytest
from msgspec.structs import replace

from stream_nb.labels import LabelStore
from stream_nb.labels.verdicts import Complaint
from stream_nb.messages import Records
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import Engine, StreamTask, bursts
from stream_nb.runtime.bursts import Bursts
from stream_nb.settings import DecisionSettings, ModelSettings, StateSettings


def parcel(number):
    return f"Your parcel {number} is held. Pay the fee at https://x{number}.example/{number} today"


def unrelated(count):
    chance = random.Random(0)
    texts = ("".join(chance.choices(string.ascii_lowercase + "    ", k=60)) for _ in range(count))
    return [Complaint(f"u{i}", "spam", text) for i, text in enumerate(texts)]


def campaign(count, label="spam"):
    return [Complaint(f"m{i}", label, parcel(i)) for i in range(count)]


def summary(found):
    return [(burst.id, burst.label, burst.complaints) for burst in found.leaders()]


@pytest.fixture
def handle(tmp_path):
    with Engine(CountingModel(ModelSettings(tenant_field="user")), DecisionSettings()) as engine:
        task = StreamTask(engine, LabelStore(tmp_path, 0, StateSettings()))

        def handle(*records):
            outcome = task.handle(Records([*map(orjson.dumps, records)], range(len(records))))
            return list(outcome.first_labels.complaints())

        handle(*[{"text": parcel(0), "label": "ham"}, {"text": "win cash", "label": "spam"}] * 5)
        yield handle


def test_a_complaint_has_its_message_however_its_label_came(handle):
    handle({"id": "early", "label": "spam"})
    handle({"id": "late", "text": parcel(1), "user": "u1"}, {"id": "fine", "text": parcel(2)})
    complaints = handle(
        {"id": "on time", "text": parcel(3), "label": "junk"},
        {"id": "early", "text": parcel(4)},
        {"id": "fine", "label": "ham"},
        {"id": "late", "label": "spam"},
    )
    assert {id: (label, getattr(read, "text", read)) for id, label, read in complaints} == {
        "on time": ("junk", parcel(3)),
        "early": ("spam", parcel(4)),
        "late": ("spam", parcel(1)),
    }
    found = Bursts()
    found.add([complaint for complaint in complaints if complaint.id == "late"] * 3)
    assert [(burst.id, burst.tenant) for burst in found.leaders()] == [("late", "u1")]


def test_complaints_are_grouped_by_template_and_label():
    found = Bursts()
    found.add([*campaign(2, "Spam"), *unrelated(50), *campaign(3, "ham"), *campaign(5)])
    assert summary(found) == [("m4", "spam", 7), ("m2", "ham", 3)]


def test_the_bursts_of_partitions_add_up_and_end_when_they_are_quiet():
    one = Bursts()
    one.add(campaign(2))
    assert one.leaders() == []
    [burst] = one.leaders(fewest=2)
    ended = replace(burst, complaints=100, latest=burst.latest - timedelta(minutes=61))
    assert summary(Bursts([burst, ended, burst])) == [("m1", "spam", 4)]


def test_a_burst_outlasts_any_number_of_other_complaints(monkeypatch):
    monkeypatch.setattr(bursts, "_MOST_AT_ONCE", 10_000)
    found = Bursts()
    found.add([*campaign(3), *unrelated(1000)])
    assert summary(found) == [("m2", "spam", 3)]
    assert len(found._bursts) == 256


def test_a_flood_of_complaints_is_only_sampled():
    found, flood = Bursts(), iter(campaign(20_000))
    found.add(flood)
    assert summary(found) == [("m199", "spam", 200)]
    assert next(flood).id == "m200"
