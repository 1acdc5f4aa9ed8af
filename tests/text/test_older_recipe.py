"""A message that was kept under an older recipe is taken back by the latest one."""

import pytest

from stream_nb.labels import LabelStore, plan
from stream_nb.models.counting.arrays import PLAIN
from stream_nb.runtime import Engine, StreamTask
from stream_nb.settings import DecisionSettings, StateSettings
from stream_nb.text import Tokenizer, tokenizer
from stream_nb.text.recipes import field_recipe
from tests.streams import Stream, late

WORDS = ("win", "winner", "now", "hi")


@pytest.fixture(params=[1, 2])
def upgraded(request, tmp_path, monkeypatch):
    """A stream that learned two spams by a recipe which cut "winner" to "win", and then a ham."""
    with monkeypatch.context() as older:
        older.setattr(plan, "RECIPE", request.param)
        older.setattr(tokenizer, "field_recipe", lambda *args: field_recipe(*args)._replace(stem=3))
        stream = Stream(LabelStore(tmp_path, 0, StateSettings()), variant="multinomial")
        stream.feed(
            {"id": "cut", "text": "winner now", "label": "spam"},
            {"id": "same", "text": "now now", "label": "spam"},
        )
    stream.engine = Engine(stream.model, DecisionSettings())
    stream.task = StreamTask(stream.engine, stream.store)
    stream.feed({"id": "new", "text": "hi winner", "label": "ham"})
    assert counts(stream, "spam") == {"win": 1, "now": 3}
    return stream


def counts(stream, label):
    """The counter of each of `WORDS` in a class, unless it is zero."""
    table = stream.model.table
    column = table.counts[:, PLAIN, table.columns_of(stream.model.classes.index(label))]
    hashes = Tokenizer(stream.model.settings).scan(WORDS).hashes.view("i8")
    found = {word: column[table.keys == key].sum() for word, key in zip(WORDS, hashes, strict=True)}
    return {word: count for word, count in found.items() if count}


def test_it_stops_at_zero_and_leaves_what_only_the_older_recipe_found(upgraded):
    upgraded.feed(late(None, "cut"))
    assert upgraded.errors == []
    assert upgraded.model.class_counts == {"spam": 1, "ham": 1}
    assert counts(upgraded, "spam") == {"win": 1, "now": 2}
    assert counts(upgraded, "ham") == {"hi": 1, "winner": 1}


def test_its_new_label_is_learned_and_taken_back_exactly(upgraded):
    upgraded.feed(late("ham", "cut"))
    assert upgraded.model.class_counts == {"spam": 1, "ham": 2}
    assert counts(upgraded, "ham") == {"hi": 1, "winner": 2, "now": 1}
    upgraded.feed(late(None, "cut"))
    assert upgraded.model.class_counts == {"spam": 1, "ham": 1}
    assert counts(upgraded, "ham") == {"hi": 1, "winner": 1}


def test_what_was_left_behind_goes_with_the_last_message_of_its_class(upgraded):
    upgraded.feed(late(None, "cut"), late(None, "same"))
    assert (upgraded.model.class_counts, upgraded.model.tokens) == ({"ham": 1}, 2)
