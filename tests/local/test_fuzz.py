"""`run` on a damaged or forged state folder works, or stops with one line."""

import shutil

from stream_nb.errors import StateError
from stream_nb.state import snapshot
from stream_nb.state.packet import pack, unpack
from tests.commands import invoke
from tests.fuzzing import accepted_share, forged, mutated_bytes, with_effort
from tests.streams import late, lines, wordy

MESSAGES = list(wordy(24, classes=("ham", "spam", "eggs")))
LABELS = [late("ham", f"m{i}") for i in range(30)]


def damaged_folder(pick, folder):
    source = folder / "in.jsonl"
    state = folder / "state"
    run = ("run", "--input", source, "--output", folder / "out", "--state", state)
    source.write_bytes(lines(MESSAGES + LABELS[20:]))
    invoke(*run)
    if pick.random() < 0.7:
        shutil.rmtree(state / "snapshots")
    path = pick.choice(sorted(p for p in state.rglob("*.*") if p.is_file()))
    if path.suffix == ".snb":
        snapshot.save(path, forged(pick, snapshot.load(path)))
    elif path.name == f"{0:020}.journal" and pick.random() < 0.7:
        entry = b"".join(pack(forged(pick, unpack(path.read_bytes()[8:]))))
        path.write_bytes(len(entry).to_bytes(8, "little") + entry)
    else:
        path.write_bytes(mutated_bytes(pick, path.read_bytes()))
    source.write_bytes(source.read_bytes() + lines(LABELS + MESSAGES))
    if (result := invoke(*run, status=None)).exit_code:
        raise StateError(result.stderr)


@with_effort
def test_damaged_state_folders(effort, tmp_path):
    assert 0.3 < accepted_share(damaged_folder, 20 * effort, tmp_path) < 1
