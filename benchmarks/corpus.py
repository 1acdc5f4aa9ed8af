"""Labelled messages, from a file or generated."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Self

import orjson
from xopen import xopen

from stream_nb.sources import generated


@dataclass(frozen=True)
class Corpus:
    name: str
    texts: list[str]
    labels: list[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        """JSON Lines with a `text` and a `label`, compressed or not."""
        with xopen(path, "rb") as lines:
            rows = [orjson.loads(line) for line in lines if line.strip()]
        name = path.name.partition(".")[0]
        return cls(name, [row["text"] for row in rows], [str(row["label"]) for row in rows])

    @classmethod
    def generate(cls, count: int = 20_000) -> Self:
        rows = list(generated.messages(count))
        return cls("generated", [row["text"] for row in rows], [row["label"] for row in rows])

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return zip(self.texts, self.labels, strict=True)

    @property
    def classes(self) -> list[str]:
        """In the order they first come."""
        return list(dict.fromkeys(self.labels))

    @property
    def mean_bytes(self) -> float:
        return sum(len(text.encode()) for text in self.texts) / len(self)

    def sized(self, count: int) -> Self:
        """Cut, or repeated, to `count` messages."""
        texts = list(islice(cycle(self.texts), count))
        labels = list(islice(cycle(self.labels), count))
        return type(self)(self.name, texts, labels)

    def records(self, labelled: float = 1.0) -> Iterator[bytes]:
        """JSON messages whose ids are m0, m1 and so on. The given share keep their label."""
        chance = random.Random(0).random
        for i, (text, label) in enumerate(self):
            message = {"id": f"m{i}", "text": text}
            if chance() < labelled:
                message["label"] = label
            yield orjson.dumps(message)

    def write(self, path: Path) -> Path:
        with path.open("wb") as file:
            file.writelines(record + b"\n" for record in self.records())
        return path


def read_folder(folder: Path) -> list[Corpus]:
    """Every JSON Lines file but the peers' figures, with the corpora of two classes first."""
    paths = [path for path in sorted(folder.glob("*.jsonl*")) if not path.name.startswith("peers")]
    return sorted(map(Corpus.read, paths), key=lambda corpus: len(corpus.classes) > 2)
