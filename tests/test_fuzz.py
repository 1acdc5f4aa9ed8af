"""Damaged and forged input to our own parsers either works or raises a StreamNBError."""

import copy
import functools
import random
import shutil
from contextlib import suppress
from typing import get_args

import msgspec
import numpy as np
import orjson
import pytest

from stream_nb.errors import DamagedError, StreamNBError
from stream_nb.estimators import classifier
from stream_nb.kafka import relay, wire
from stream_nb.kafka.clients import Fetched
from stream_nb.labels import LabelStore, LateLabel
from stream_nb.models.counting import changes
from stream_nb.models.counting.arrays import VARIANTS
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import answers
from stream_nb.settings import ModelSettings, StateSettings, TabularVariant
from stream_nb.state import snapshot
from stream_nb.state.packet import Packet, pack, unpack
from stream_nb.text import Tokenizer
from tests.commands import invoke
from tests.streams import Stream, lines, wordy

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NUMBERS = [0, 1, -1, 2, 0.5, -0.5, 1001, 2**31, 2**62 - 1, 2**63 - 1, -(2**63), 2**64 - 1]
NUMBERS += [2**45, 5e-324, 1e-300, 1e18, 1e100, 1e200, 1.7e308, -1e18, -1.7e308]
JUNK = [None, True, "", "nan", "ham", "HAM", "a\nb", [], [[]], [0], {}, {"ham": 0}, *VARIANTS]
MESSAGES = list(wordy(24, classes=("ham", "spam", "eggs")))
LABELS = [message["label"] for message in MESSAGES]
KINDS = [*VARIANTS, *get_args(TabularVariant), "counts"]


def mutated_json(pick, value):
    if not isinstance(value, list | dict) or not value or pick.random() < 0.1:
        return copy.deepcopy(pick.choice(pick.choice([NUMBERS, JUNK])))
    key = pick.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if pick.random() < 0.1:
        del value[key]
    else:
        value[key] = mutated_json(pick, value[key])
    return value


def mutated_array(pick, array):
    array, how = array.copy(), pick.randrange(9)
    with np.errstate(all="ignore"):
        if how < 5 and array.size:
            where = pick.choice([slice(None), pick.randrange(array.size)])
            number = pick.choice([*NUMBERS, np.nan, np.inf, array.flat[0]])
            array.flat[where] = np.array(number).astype(array.dtype)
            return array
        if how == 5:
            return array.astype(pick.choice(["u1", "i8", "u8", "f2", "f4", "f8", ">i8", ">f8"]))
    vast = np.zeros((0, 2**40), array.dtype)
    if how == 6 or not array.size:
        return pick.choice([vast, vast.T])
    return pick.choice([array[1:], array[..., :1], array[..., None], array.T, array.ravel()])


def mutated_bytes(pick, data):
    data = bytearray(data)
    for _ in range(pick.randint(1, 3)):
        at, size = pick.randrange(len(data) + 1), pick.choice([1, 1, 1, 4, 8, 64])
        put = pick.choice([pick.randbytes(size), bytes(size), b"\xff" * size, b"\1"])
        data[at : at + len(put) if pick.random() < 0.9 else None] = put
    return bytes(data)


def resealed(packet):
    return unpack(b"".join(pack(packet)))


def forged(pick, packet):
    """A packet with a sound checksum, and a change or two."""
    meta, arrays = resealed(packet)
    for _ in range(pick.choice([1, 1, 2])):
        if arrays and pick.random() < 0.5:
            name = pick.choice(list(arrays))
            arrays[name] = mutated_array(pick, arrays[name])
        else:
            meta = found if isinstance(found := mutated_json(pick, meta), dict) else {}
    return resealed(Packet(meta, arrays))


def check(proba):
    assert proba.shape[1] == 0 or np.allclose(proba.sum(axis=1), 1)


@functools.cache
def trained(kind):
    """A model's state, and the inputs that it learned."""
    xs = [m["text"] for m in MESSAGES]
    if kind not in VARIANTS:
        xs = [{"a": i % 5, "b": len(text), "c": i % 2} for i, text in enumerate(xs)]
    counts = classifier.counts.MultinomialNB()
    model = counts if kind == "counts" else classifier.create({"variant": kind})
    model.learn_many(xs, LABELS)
    return model.state(), xs


def model_files(pick, folder):
    state, xs = trained(pick.choice(KINDS))
    model, sound = classifier.restore(forged(pick, state)), classifier.restore(state)
    check(model.predict_proba_many(xs))
    model.predict_then_learn(xs[:6], [*LABELS[:5], "new"])
    check(model.predict_proba_many(xs))
    model.digest()
    if isinstance(model, classifier.TextClassifier):
        assert np.isfinite(model.explain_one(xs[0]).log_odds)
        model.unlearn_one(xs[0], LABELS[0], 1.0)
    sound.merge(model)
    check(classifier.restore(resealed(sound.state())).predict_proba_many(xs))


def model_commands(pick, folder):
    snapshot.save(path := folder / "model", forged(pick, trained(pick.choice(KINDS))[0]))
    command = pick.choice([("inspect", path), ("merge", path, path)])
    invoke(*command, "--model", folder / "saved", status=None)


@functools.cache
def journal_entry(variant):
    writer = Stream(variant=variant)
    writer.model.track_changes()
    return changes.to_packet(writer.feed(*MESSAGES).model.take_changes())


def journal_entries(pick, folder):
    variant = pick.choice(VARIANTS)
    reader = Stream(variant=variant, **pick.choice([{}, {"half_life": 8}, {"max_tokens": 9}]))
    reader.feed(*MESSAGES[: pick.choice([0, 9])])
    for change in changes.from_packet(forged(pick, journal_entry(variant))):
        reader.model.apply(change)
    last = reader.feed(*MESSAGES).answers[-1]
    assert sum(last["proba"].values()) == pytest.approx(1)
    CountingModel.from_state(resealed(reader.model.state()))


def state_folders(pick, folder):
    late = [{"id": f"m{i}", "label": "ham"} for i in range(30)]
    source, state = folder / "in.jsonl", folder / "state"
    run = ("run", "--input", source, "--output", folder / "out", "--state", state)
    source.write_bytes(lines(MESSAGES + late[20:]))
    invoke(*run)
    if pick.random() < 0.7:
        shutil.rmtree(state / "snapshots")
    path = pick.choice(sorted(p for p in state.rglob("*.*") if p.is_file()))
    if path.suffix == ".snb":
        snapshot.save(path, forged(pick, snapshot.load(path)))
    elif path.name == f"{0:020}.journal" and pick.random() < 0.7:
        data = path.read_bytes()
        end = 8 + int.from_bytes(data[:8], "little")
        entry = b"".join(pack(forged(pick, unpack(data[8:end]))))
        path.write_bytes(len(entry).to_bytes(8, "little") + entry + data[end:])
    else:
        path.write_bytes(mutated_bytes(pick, path.read_bytes()))
    source.write_bytes(source.read_bytes() + lines(late + MESSAGES))
    invoke(*run, status=None)


def ledgers(pick, folder):
    settings = StateSettings(window_gb=pick.choice([1, 1e-5]))
    late = [{"id": f"m{i}", "label": "häm"} for i in range(16)]
    stream = Stream(LabelStore(folder, 0, settings)).feed_in_batches(MESSAGES[:9] + late[6:], 4)
    end, blocks = stream.ledger.end, stream.ledger.take_blocks()
    stream.ledger.syncer()()
    path = pick.choice(sorted(folder.iterdir()))
    if path.suffix == ".index":
        snapshot.save(path, forged(pick, snapshot.load(path)))
    else:
        path.write_bytes(mutated_bytes(pick, path.read_bytes()))
    stream.ledger = LabelStore(folder, end, settings)
    if pick.random() < 0.3:
        block = mutated_bytes(pick, pick.choice(blocks))
        stream.ledger.restore(block, end + len(block))
        stream.ledger.recall_waits()
    stream.ledger.claims(stream.ledger.questions())
    stream.feed(*pick.sample(late + MESSAGES, 20))
    for rejection in stream.ledger.give_up():
        rejection.encode()
    assert stream.ledger.waiting == 0


def fetched(keys, values):
    return Fetched("topic", 0, range(len(keys)), keys, values, [0] * len(keys))


def pieces(pick, folder):
    data = b"".join(pack(journal_entry("adaptive")))
    keys, values = [[None, i, 2] for i in range(3)], [data[:9], data[9:99], data[99:]]
    at = pick.randrange(3)
    keys[at] = mutated_json(pick, keys[at])
    values[at] = pick.choice([None, values[at], mutated_bytes(pick, values[at])])
    list(wire.Assembler().feed(fetched([*map(orjson.dumps, keys)] * 2, values * 2)))


def relayed(pick, folder):
    stream = Stream(LabelStore(folder, 0, StateSettings())).feed(
        *MESSAGES[:2], {"id": 1, "label": 1}
    )
    key, timestamp = stream.ledger.questions()[0].tolist()
    late = msgspec.to_builtins(
        LateLabel(key, "ham", timestamp, 0, 0, b"", ""), builtin_types=[bytes]
    )
    kind = pick.choice([relay.GRANT, relay.ASK, relay.CLAIM])
    sent = [list(late)] if kind == relay.GRANT else [1, stream.ledger.questions().tobytes()]
    value = msgspec.msgpack.encode(mutated_json(pick, sent))
    found = relay.sort(fetched([kind], [pick.choice([value, value, mutated_bytes(pick, value)])]))
    stream.engine.grant(found.grants, stream.ledger)
    for _, rows in found.asks + found.claims:
        stream.ledger.claims(rows)
    for rejection in stream.ledger.give_up():
        rejection.encode()


BITS = [
    *"\n\t\0@£ﷺ㌀ßİ\u0301\u200d\ud800한中😀<>",
    *["\n\n", "\r\n", "www.", "http://", ".com", "1,5", "&#x110000;", "<p>", "<a", "</", "<!--"],
    *["<table>", "<svg>", "<select>", "<template>", "<frameset>", "<style>"],
    *[" ", ' href="', " style=", "'", '"', ";", "=", "=?", "?=", "=?utf-16?b?2A==?=", "=?x?q?=F?="],
    *["\nContent-Type: ", "multipart/alternative", "multipart/digest", "message/rfc822"],
    *["message/delivery-status", "text/html", "; boundary=b", "\n--b\n", "\n--b--\n", "; name*="],
    *["; charset*0*=", "; charset*=", "utf-16''%ff", "; charset=", "iso-2022-kr", "\nSubject: "],
    *["\nContent-Transfer-Encoding: ", "base64", "quoted-printable", "x-uue", "\nbegin 644 a\n"],
]
HEADS = ["", "Content-Type: text/html\n\n", "Content-Type: multipart/mixed; boundary=b\n\n--b"]


def any_text(pick):
    def bit():
        if pick.random() < 0.8:
            return pick.choice(BITS)
        return chr(pick.randrange(pick.choice([0x80, 0x3400, 0x20000, 0x110000])))

    bits = (bit() * pick.choice([1] * 30 + [3, 300]) for _ in range(pick.randrange(40)))
    return pick.choice(HEADS) + "".join(bits)


@functools.cache
def tokenizer(variant, ngrams, mail):
    return Tokenizer(ModelSettings(variant=variant, ngrams=ngrams, mail=mail, stop_words=("a",)))


def texts(pick, folder):
    mail, batch = pick.random() < 0.6, [any_text(pick) for _ in range(3)]
    if mail:
        batch[0] = mutated_bytes(pick, batch[0].encode(errors="surrogatepass"))
    scanner = tokenizer(pick.choice(VARIANTS), pick.randint(1, 4), mail)
    hashes, bounds = scanner.scan(batch)
    for i, text in enumerate(batch):
        alone = scanner.scan_one(text).tolist()
        assert alone == hashes[bounds[i] : bounds[i + 1]].tolist()
        assert set(alone) == set(scanner.spell(text)) - {0}


def answer_lines(pick, folder):
    def name():
        return any_text(pick)[-pick.randrange(80) :].encode(errors="replace").decode()

    classes, rows = [*{name(): 0 for _ in range(pick.randrange(5))}], pick.randint(1, 5)
    proba = np.array([[pick.random() ** 300 for _ in classes] for _ in range(rows)])
    ids = [pick.choice([name(), 2**64 - 1, -1]) for _ in range(rows)]
    labels, copies = [pick.choice([*classes, None]) for _ in ids], [{name(): [0]} for _ in ids]
    columns = {"id": ids, "offset": range(rows)}
    columns["input"] = [orjson.Fragment(orjson.dumps(own)) for own in copies]
    encoded = answers.encode(
        answers.Verdicts(classes, proba, labels, np.ones(rows, bool)), 0, columns
    )
    found = [orjson.loads(line) for line in encoded.splitlines()]
    assert [(a["id"], a["label"], a["proba"], a["input"]) for a in found] == [
        (ids[i], labels[i], dict(zip(classes, proba[i], strict=True)), copies[i])
        for i in range(rows)
    ]


CASES = {
    model_files: 600,
    model_commands: 100,
    journal_entries: 400,
    state_folders: 20,
    ledgers: 200,
    pieces: 300,
    relayed: 200,
    texts: 200,
    answer_lines: 100,
}


@pytest.mark.parametrize("effort", [1, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", CASES)
def test_it_works_or_is_refused(case, effort, tmp_path):
    refusals = () if case in (texts, answer_lines) else (StreamNBError,)
    for seed in range(CASES[case] * effort):
        (folder := tmp_path / str(seed)).mkdir()  # A failure's folder names its seed.
        with suppress(*refusals):
            case(random.Random(seed), folder)
        shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("kind", "name", "number"),
    [
        ("multinomial", "counts", 1e100),
        ("adaptive", "messages", 1e308),
        ("adaptive", "learned", 2**63 - 1),
        ("counts", "totals", 1e308),
        ("gaussian", "moments", 1e308),
        ("multivariate-gaussian", "products", 1e200),
        ("categorical", "learned", 2**63 - 1),
    ],
)
def test_numbers_that_no_learning_gives_are_refused(kind, name, number):
    meta, arrays = trained(kind)[0]
    with pytest.raises(DamagedError):
        classifier.restore(Packet(meta, arrays | {name: np.full_like(arrays[name], number)}))


def test_a_negative_sum_of_squares_in_the_blend_is_refused():
    meta, arrays = resealed(trained("adaptive")[0])
    meta["blend"][3] = -1e9
    with pytest.raises(DamagedError):
        classifier.restore(Packet(meta, arrays))


@pytest.mark.parametrize("kind", [*get_args(TabularVariant), "counts"])
def test_the_largest_numbers_that_can_be_learned_can_be_loaded(kind):
    model = classifier.restore(trained(kind)[0])
    low = 1e-200 if kind == "counts" else -1e100
    rows = [{"a": 1e100, "b": 1e-200}, {"a": low}, {"b": 0.1, "c": 1e100}] * 50
    model.learn_many(rows, ["ham", "new"] * 75)
    loaded = classifier.restore(resealed(model.state()))
    for same in (loaded, loaded.clone(include_attributes=True)):
        assert np.array_equal(same.predict_proba_many(rows), model.predict_proba_many(rows))


@pytest.mark.parametrize("spoiled", [b"prize", b"spam", b"waiting"])
def test_a_damaged_log_names_its_folder_and_deleting_that_mends_it(spoiled, tmp_path):
    source, recent = tmp_path / "in.jsonl", tmp_path / "state" / "recent"
    run = ("run", "--input", source, "--output", tmp_path / "out", "--state", recent.parent)
    first = [{"id": 1, "text": "prize", "label": "spam"}, {"id": 2, "label": "waiting"}]
    source.write_bytes(lines(first))
    invoke(*run)
    (log,) = recent.glob("*.log")
    log.write_bytes(log.read_bytes().replace(spoiled, b"\xff" * len(spoiled)))
    source.write_bytes(lines([*first, {"id": 1, "label": "ham"}, {"id": 2, "text": "lunch"}]))
    assert f"{recent} are damaged: delete that folder" in invoke(*run, status=1).stderr
    shutil.rmtree(recent)
    invoke(*run)
    answered = (tmp_path / "out").read_bytes().splitlines()
    assert [orjson.loads(line)["id"] for line in answered] == [1, 2]


def test_stray_files_in_a_state_folder_are_left_alone(tmp_path):
    run = ("run", "--input", "-", "--state", tmp_path)
    invoke(*run, input=lines(MESSAGES))
    names = ["recent/notes.log", "journal/._0.journal", "snapshots/1 copy-20270101T000000Z.snb"]
    for name in names:
        (tmp_path / name).write_text("mine")
    assert len(invoke(*run, input=lines(MESSAGES)).stdout.splitlines()) == len(MESSAGES)
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * 3


def test_a_relayed_label_nested_too_deep_is_refused():
    fields = msgspec.msgpack.encode([1, "ham", 0, 0, 0, b"", "", []])[:-1]
    with pytest.raises(DamagedError):
        relay.sort(fetched([relay.GRANT], [b"\x91" + fields + b"\x91" * 10**6 + b"\0"]))
