import random
import tracemalloc
from collections import defaultdict
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import orjson
import pytest

from stream_nb.settings import resolve
from stream_nb.sources import interleave, open_source, shuffling
from tests.streams import lines


def mixed(paths, seed):
    settings, found = resolve({"format": "text"}), []
    with ExitStack() as stack:
        sources = [stack.enter_context(open_source(str(p), settings, labelled=True)) for p in paths]
        for mix in interleave(sources, seed):
            labels = mix.arrange([records.labels for _, records in mix.parts])
            found += zip(labels, mix.arrange([r.offsets for _, r in mix.parts]), strict=True)
    return found


def test_sources_mix_evenly_in_their_own_order(tmp_path):
    sizes = {"big": 90_000, "small": 30_000, "empty": 0}
    for name, size in sizes.items():
        (tmp_path / name).write_bytes((name.encode() * 12 + b"\n") * size)
    paths = [tmp_path / name for name in sizes]
    found = mixed(paths, seed=1)
    for name, size in sizes.items():
        assert [n for label, n in found if label == name] == list(range(1, size + 1))
    shares = np.array([label == "small" for label, _ in found]).reshape(-1, 40).mean(axis=1)
    assert np.abs(shares - 0.25).max() < 0.06
    assert found == mixed(paths, seed=1) != mixed(paths, seed=2)


def for_training(path, seed=0):
    config = resolve()
    with open_source(str(path), config, labelled=True) as source:
        for batch in shuffling.Shuffler(source, source.decoder(config), seed).source().batches:
            yield from map(orjson.loads, batch.values)


@pytest.fixture
def ordered(tmp_path):
    """The order in which a file of these messages is learned."""

    def ordered(messages, name="a.jsonl", seed=0):
        (tmp_path / name).write_bytes(lines(messages))
        return list(for_training(tmp_path / name, seed))

    return ordered


@pytest.fixture(params=["in the head", "past the head"])
def _any_size(request, monkeypatch):
    if request.param == "past the head":
        monkeypatch.setattr("stream_nb.sources.lines.BATCH_RECORDS", 100)
        monkeypatch.setattr(shuffling, "_HEAD_RECORDS", 300)


def labelled(labels):
    return [{"text": f"t{n}", "label": label} for n, label in enumerate(labels)]


def changes(messages):
    return sum(a["label"] != b["label"] for a, b in pairwise(messages))


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize(
    "labels",
    [
        "a" * 500 + "b" * 500,
        ("a" * 250 + "b" * 250) * 2,
        ["a", "A"] * 250 + ["b", "B"] * 250,
        [f"c{n // 2}" for n in range(1000)],
    ],
)
def test_a_sorted_file_is_shuffled_by_the_seed_alone(ordered, labels):
    messages = labelled(labels)
    shuffled = ordered(messages)
    assert sorted(map(str, shuffled)) == sorted(map(str, messages))
    assert abs(np.mean([int(message["text"][1:]) for message in shuffled[:200]]) - 500) < 60
    assert shuffled == ordered(messages, "other.jsonl") != ordered(messages, seed=1)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize(
    "labels", [random.Random(0).choices("ab", k=1000), "aaaaabbbbb" * 100, "a" * 1000, "aabb"]
)
def test_any_other_file_keeps_its_order(ordered, labels):
    assert ordered(labelled(labels)) == labelled(labels)


@pytest.mark.usefixtures("_any_size")
def test_the_records_of_one_id_keep_their_order(ordered):
    messages = [{"id": n, **message} for n, message in enumerate(labelled("a" * 500 + "b" * 500))]
    messages += [{"id": str(n), "label": label} for label in ("c", None) for n in range(0, 1000, 7)]
    before, after = defaultdict(list), defaultdict(list)
    shuffled = ordered(messages)
    for by_id, order in (before, messages), (after, shuffled):
        for message in order:
            by_id[str(message["id"])].append(message)
    assert after == before
    assert changes(shuffled) > 400


def test_a_label_that_names_a_line_comes_after_it(ordered, tmp_path):
    late = [{"id": f"{tmp_path / 'a.jsonl'}:{n}", "label": "c"} for n in range(1, 20)]
    assert ordered(labelled("a" * 50 + "b" * 50) + late)[100:] == late


def test_texts_whose_late_labels_are_sorted_are_shuffled(ordered):
    texts = [{"id": n, "text": "t"} for n in range(200)]
    shuffled = ordered(texts + [{"id": n, "label": "ab"[n // 100]} for n in range(200)])
    assert changes([message for message in shuffled if "label" in message]) > 70


def test_shuffling_holds_little_of_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(shuffling, "_HEAD_BATCHES", 2)
    with (tmp_path / "a.jsonl").open("wb") as file:
        file.writelines(lines([{"text": "x" * 50_000, "label": n // 500}]) for n in range(1000))
    tracemalloc.start()
    labels = [{"label": message["label"]} for message in for_training(tmp_path / "a.jsonl")]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert changes(labels) > 400
    assert peak < 20 << 20
