"""`Stream`: a position commits with its batch, and nothing that comes again is learned twice."""

import errno
import itertools
import os
import sys
from pathlib import Path

import pytest

import stream_nb
from stream_nb import InputError, Stream
from tests.commands import wait_for
from tests.local.test_durability import Disk
from tests.local.test_stream import LESSONS, counts, told
from tests.streams import late

NAMELESS = [{"text": "win a prize", "label": "spam"}, {"text": "lunch", "label": "ham"}]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("position", [0, "", False, [], 0.1, 10**60, "\ud800", {"a": [None, 1]}])
def test_any_json_value_comes_back_and_none_leaves_it(position):
    with Stream("s") as stream:
        assert stream.position is None
        stream.process(LESSONS, position="before")
        assert stream.process([], position=position) == []
        stream.process(NAMELESS)
    with Stream("s") as stream:
        assert repr(stream.position) == repr(position)


def test_the_position_is_a_copy():
    position = {"a": 1}
    with Stream("s") as stream:
        stream.process([], position)
        position["a"] = stream.position["a"] = 2
        assert stream.position == {"a": 1}


@pytest.mark.parametrize("position", [b"1-0", float("nan"), (0, 1), {0: 1}, {1}, [object()]])
def test_a_position_that_would_not_come_back_is_refused_with_its_batch(position):
    with Stream("s") as stream:
        stream.process([], position=1)
        with pytest.raises(InputError, match="the position"):
            stream.process(LESSONS, position=position)
        assert (stream.position, counts()) == (1, {})


@pytest.mark.parametrize("window_days", [0, 7])
def test_the_last_batch_again_is_answered_and_changes_nothing(window_days):
    batch = [*NAMELESS, *LESSONS, late("ham", "s"), {"text": "a prize"}, {"text": 5}]
    with Stream("s", window_days=window_days) as stream:
        first = stream.process(batch, position={"a": 1, "b": 2})
        stream.process([], position=stream.position)
    before = stream_nb.load("s").digest()
    with Stream("s", window_days=window_days) as stream:
        again = stream.process(batch, position={"b": 2, "a": 1})
    assert told(again) == [*["repeated"] * 6, "bad_field"]
    assert again[0]["id"] == first[0]["id"]
    assert (again[0]["label"], stream_nb.load("s").digest()) == ("spam", before)


def test_an_earlier_batch_again_is_known_without_ids():
    with Stream("s") as stream:
        for position in 1, 2, 1, 2, 1:
            stream.process(NAMELESS, position)
    assert counts() == {"spam": 2, "ham": 2}


def test_messages_with_ids_are_known_in_any_batch():
    with Stream("s") as stream:
        stream.process(LESSONS, position=1)
        stream.process(LESSONS[::-1], position=2)
        stream.process(LESSONS[:1])
    assert counts() == {"spam": 1, "ham": 1}


def test_other_records_at_the_same_position_or_at_none_are_new():
    with Stream("s") as stream:
        stream.process(NAMELESS[:1], position="monday")
        stream.process(NAMELESS, position="monday")
        stream.process(NAMELESS)
        (result, _) = stream.process(NAMELESS)
    with Stream("s") as stream:
        stream.process(NAMELESS)
        stream.process([late("junk", result["id"])])
    assert counts() == {"spam": 4, "ham": 4, "junk": 1}


def test_a_batch_that_fails_as_it_is_read_leaves_nothing():
    def broken():
        yield LESSONS[0]
        raise ConnectionError

    with Stream("s") as stream:
        with pytest.raises(ConnectionError):
            stream.process(broken(), position=1)
        assert (stream.position, counts()) == (None, {})


def interrupt_at(moment):
    """A profiler that raises as Ctrl-C would, on entering or leaving one of our functions."""
    moments = itertools.count()
    package = str(Path(stream_nb.__file__).parent)

    def profile(frame, event, _):
        is_ours = frame.f_code.co_filename.startswith(package) and event in ("call", "return")
        is_generator = frame.f_code.co_flags & 0x20  # Python ignores what its clean-up raises.
        if is_ours and not is_generator and next(moments) == moment:
            raise KeyboardInterrupt

    return profile


@pytest.mark.parametrize("step", [23, pytest.param(3, marks=pytest.mark.slow)])
def test_ctrl_c_anywhere_keeps_all_of_a_batch_or_none_and_the_stream_goes_on(step):
    outcomes = set()
    with Stream("s", variant="multinomial") as stream:
        for done in itertools.count():
            batch = [NAMELESS[0], {"id": done, "text": "lunch"}, late("ham", done)]
            sys.setprofile(interrupt_at(done * step))
            try:
                stream.process(batch, position=done + 1)
            except KeyboardInterrupt:
                pass
            else:
                break
            finally:
                sys.setprofile(None)
            reached = stream.position or 0
            assert counts() == ({"spam": reached, "ham": reached} if reached else {})
            outcomes.add(reached - done)
            stream.process(batch, position=done + 1)
    assert outcomes == {0, 1}
    assert counts() == {"spam": done + 1, "ham": done + 1}


def test_a_full_disk_raises_until_there_is_room_and_loses_nothing(monkeypatch):
    def has_room():
        try:
            return stream.position == 1
        except OSError:
            return False

    disk = Disk(monkeypatch)
    with Stream("s") as stream:
        stream.process(LESSONS, position=1)
        disk.full = {".journal"}
        for _ in range(2):
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                stream.process(NAMELESS, position=2)
        disk.full = ()
        wait_for(has_room)
        stream.process(NAMELESS, position=2)
    assert counts() == {"spam": 2, "ham": 2}
