"""A late label is held against the verdict that its message got, whatever the classes' names."""

import numpy as np

from stream_nb.labels.verdicts import differ, names_of, verdict_hash
from tests.streams import late


def test_a_mistake_between_two_classes_of_one_short_hash_is_a_mistake(stream):
    stream.feed({"text": "billing", "label": "team114"}, {"text": "outage", "label": "team185"})
    stream.feed({"id": "a", "text": "billing"}, {"id": "b", "text": "outage"})
    stream.feed(late("team185", "a"), late("team185", "b"))
    first = stream.outcome.first_labels
    assert first.verdicts.tolist() == ["team114", "team185"]
    assert first.wrong.tolist() == [True, False]


def test_many_names_have_as_many_hashes():
    assert len({verdict_hash(f"team{i}") for i in range(100_000)}) == 100_000


def test_the_short_hash_of_an_older_block_still_names_its_class():
    said = np.array([41024, 41024])
    assert names_of(said, ["ham", "spam"]).tolist() == ["spam", "spam"]
    truths = np.array([verdict_hash("spam"), verdict_hash("ham")])
    assert differ(said, truths).tolist() == [False, True]
