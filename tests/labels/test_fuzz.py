"""A label store whose files or blocks are damaged or forged works, or raises a StreamNBError."""

from stream_nb.labels import LabelStore
from stream_nb.settings import resolve
from stream_nb.state import snapshot
from tests.fuzzing import accepted_share, forged, mutated_bytes, with_effort
from tests.streams import Stream, late, wordy

MESSAGES = [message | {"user": "ann" * (i % 2)} for i, message in enumerate(wordy(24))]
LABELS = [late("häm", f"m{i}") for i in range(16)]


def damaged_store(pick, folder):
    settings = resolve({"window_gb": pick.choice([1, 1e-5])}).state
    stream = Stream(LabelStore(folder, 0, settings), tenant_field="user")
    written = stream.feed_in_batches(MESSAGES[:9] + LABELS[6:], 4).store
    written.syncer()()
    path = pick.choice(sorted(folder.iterdir()))
    if path.suffix == ".index":
        snapshot.save(path, forged(pick, snapshot.load(path)))
    else:
        path.write_bytes(mutated_bytes(pick, path.read_bytes()))
    store = stream.task.store = LabelStore(folder, written.end, settings)
    if pick.random() < 0.3:
        block = mutated_bytes(pick, pick.choice(written.take_blocks()))
        store.restore(block, store.end + len(block))
        store.recall_waits()
    store.claims(store.questions())
    stream.feed(*pick.sample(LABELS + MESSAGES, 20))
    for rejection in store.give_up():
        rejection.encode()
    assert store.waiting == 0


@with_effort
def test_damaged_stores(effort, tmp_path):
    assert accepted_share(damaged_store, 100 * effort, tmp_path) > 0.8
