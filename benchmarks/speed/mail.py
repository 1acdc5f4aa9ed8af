"""Raw mail: whole commands on an mbox beside bogofilter, a second core, and a large attachment."""

import base64
import email
import os
import random
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from email.message import EmailMessage
from functools import partial
from pathlib import Path

from fast_mail_parser import parse_email_tree

from benchmarks.corpus import Corpus
from benchmarks.markdown import Row, table
from benchmarks.speed.bench import (
    STREAM_NB,
    Bench,
    Command,
    Unavailable,
    beside,
    execute,
    header,
    seconds,
)
from benchmarks.speed.commands import file_to_file
from benchmarks.speed.kafka import topic_rate, worker
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer

_MAILS = 60_000
_ATTACHED_BYTES = 7_500_000
"""In base64, they take 10 MB."""
_ENVELOPE = re.compile(r"\AFrom .*\n")
_FROM_LINE = re.compile(r"^(?=>*From )", re.MULTILINE)


def commands(bench: Bench) -> None:
    """Time `train` and `run` on an mbox."""
    if not shutil.which("bogofilter"):
        raise Unavailable("bogofilter is not installed")
    stream = _stream(bench)
    title = f"Whole commands on {len(stream):,} mails of {stream.name}"
    table(title, header("Mails/s"), _command_rows(bench, stream))


def attachment(bench: Bench) -> None:
    """Set the whole cost of a 10 MB mail beside that of only finding its parts."""
    attached = base64.encodebytes(random.Random(0).randbytes(_ATTACHED_BYTES))
    mail = (
        b"Subject: The figures\nContent-Type: multipart/mixed; boundary=cut\n\n"
        b"--cut\n\nHere they are.\n--cut\nContent-Type: application/pdf; name=figures.pdf\n"
        b"Content-Transfer-Encoding: base64\n\n%b--cut--\n" % attached
    )
    work = {
        "Reading it into features": partial(Tokenizer(ModelSettings(mail=True)).scan, [mail]),
        "Finding its parts with fast-mail-parser": partial(parse_email_tree, mail, mode="lazy"),
        "Finding its parts with `email`": partial(email.message_from_bytes, mail),
    }
    took = bench.medians(*(partial(seconds, one) for one in work.values()))
    rows = zip(work, (1000 * each for each in took), strict=True)
    table("A mail with 10 MB attached", ["What", "Milliseconds"], rows)


def topics(bench: Bench) -> None:
    """Set raw mail from topic to topic beside the same labelled records from file to file."""
    stream = _stream(bench)
    path = stream.write(bench.path(".jsonl"))
    with bench.broker.topic(bench.name(), bench.partitions) as source:
        bench.broker.fill(source, stream.records())

        def command(sink: str) -> Command:
            return worker(bench, source, sink, bench.scratch / sink, "--mail")

        on_kafka, on_files = bench.medians(
            partial(topic_rate, bench, command, len(stream)),
            lambda: len(stream) / seconds(execute, file_to_file(bench, path, "--mail")),
        )
    row = beside("Topic to topic", on_kafka, "File to file", on_files)
    table(f"Labelled mail of {stream.name}", header("Mails/s", "Against"), [row])


def _stream(bench: Bench) -> Corpus:
    """Repeat the first corpus of raw mail that is labelled ham and spam, or else generate one."""
    corpus = next(filter(_is_mail, bench.corpora), None) or _as_mail(Corpus.generate())
    return corpus.sized(bench.scaled(_MAILS))


def _command_rows(bench: Bench, stream: Corpus) -> Iterator[Row]:
    (archive := bench.path()).mkdir()
    for label in "ham", "spam":
        _write_mbox(archive / f"{label}.mbox", (text for text, of in stream if of == label))
    inbox = _write_mbox(bench.path(".mbox"), stream.texts)
    model = bench.path(".snb")
    wordlist = bench.path()

    def train() -> float:
        model.unlink(missing_ok=True)
        return seconds(execute, [*STREAM_NB, "train", archive, "--model", model])

    def train_bogofilter() -> float:
        shutil.rmtree(wordlist, ignore_errors=True)
        wordlist.mkdir()
        ham = seconds(_bogofilter, wordlist, archive / "ham.mbox", "-n")
        return ham + seconds(_bogofilter, wordlist, archive / "spam.mbox", "-s")

    def run(*launcher: object) -> float:
        return seconds(execute, [*launcher, *file_to_file(bench, inbox, "--model", str(model))])

    ours, theirs = bench.medians(train, train_bogofilter)
    yield beside("train", len(stream) / ours, "bogofilter -n, -s", len(stream) / theirs)
    on_all, on_one, theirs = bench.medians(
        run,
        partial(run, "taskset", "--cpu-list", min(os.sched_getaffinity(0))),
        partial(seconds, _bogofilter, wordlist, inbox, "-TT"),
    )
    for name, ours in ("run", on_all), ("run, on one core", on_one):
        yield beside(name, len(stream) / ours, "bogofilter -M -TT", len(stream) / theirs)


def _bogofilter(wordlist: Path, mbox: Path, flag: str) -> None:
    """`-e` keeps a verdict of ham from being an exit status."""
    command = ["bogofilter", "-C", "-e", "-M", "-d", wordlist, "-I", mbox, flag]
    execute(command, stdout=subprocess.DEVNULL)


def _is_mail(corpus: Corpus) -> bool:
    has_routing = all("\nreceived:" in text.lower() for text in corpus.texts[:3])
    return has_routing and sorted(corpus.classes) == ["ham", "spam"]


def _as_mail(corpus: Corpus) -> Corpus:
    def wrapped(text: str) -> str:
        mail = EmailMessage()
        mail["From"] = "sender@example.org"
        mail["Subject"] = " ".join(text.split()[:4])
        mail.set_content(text)
        return mail.as_string()

    sample = corpus.sized(1000)
    return Corpus(corpus.name, list(map(wrapped, sample.texts)), sample.labels)


def _write_mbox(path: Path, mails: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        for mail in mails:
            escaped = _FROM_LINE.sub(">", _ENVELOPE.sub("", mail))
            file.write(f"From sender@example.org Thu Jan  1 00:00:00 2026\n{escaped}\n\n")
    return path
