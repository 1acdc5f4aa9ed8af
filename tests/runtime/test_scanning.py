"""Other processes help to read a backlog of mail, and change no answer."""

import pytest

from stream_nb import processes
from stream_nb.errors import InputError
from stream_nb.runtime.scanning import MAILS_A_SHARE, Scanning
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer, Tokens
from stream_nb.text.tokenizer_process import GONE, TokenizerProcess
from tests.streams import Stream, wordy

SETTINGS = ModelSettings(mail=True)
MAILS = [f"Subject: {m['text']}\n\n{m['text']} Ꮳherokee".encode() for m in wordy(200)]


def as_lists(tokens):
    leads = tokens.leads[: tokens.lead_bounds[-1]]
    return [array.tolist() for array in tokens._replace(leads=leads)]


@pytest.fixture
def process():
    process = TokenizerProcess(SETTINGS)
    yield process
    process.close()


def test_another_process_finds_the_same_tokens(process):
    def never(texts):
        raise InputError("this share was scanned twice")

    scanning = Scanning(MAILS, never, MAILS_A_SHARE)
    scanning.help(process.scan)
    shares = scanning.tokens()
    assert len(shares) > 1
    assert all(array.flags.writeable for array in shares[0])
    assert as_lists(Tokens.joined(shares)) == as_lists(Tokenizer(SETTINGS).scan(MAILS))


def test_the_share_of_a_process_that_died_is_read_again(process):
    scanning = Scanning(MAILS, Tokenizer(SETTINGS).scan, MAILS_A_SHARE)
    process._child.kill()
    with pytest.raises(GONE):
        scanning.help(process.scan)
    assert Tokens.joined(scanning.tokens()).messages == len(MAILS)


def test_the_process_ends_when_its_parent_is_gone(process):
    process._child.stdin.close()
    assert process._child.wait(60) == 0


def test_a_process_that_was_started_ahead_is_used_and_a_spare_one_is_ended(monkeypatch):
    monkeypatch.setattr(processes, "mail_readers", lambda: 2)
    processes.start_mail_readers()
    spare, used = processes._started_ahead
    process = TokenizerProcess(SETTINGS)
    processes._end_unused()
    assert process._child is used
    assert process.scan(MAILS).messages == len(MAILS)
    assert spare.returncode is not None
    process.close()


def test_a_backlog_gets_the_answers_that_a_trickle_does():
    messages = [m | {"text": f"Subject: {m['text']}\n\n{m['text']}"} for m in wordy(600)]
    backlog = Stream(mail=True).feed_in_batches(messages, 200)
    assert backlog.answers == Stream(mail=True).feed_in_batches(messages, 20).answers
