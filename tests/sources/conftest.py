import orjson
import pytest

from stream_nb.settings import resolve
from stream_nb.sources import open_source


class Read:
    """All that a source gave."""

    def __init__(self, source):
        self.settings, self.description = source.settings, source.description
        self.values, self.offsets, self.labels, self.problems = [], [], [], {}
        self.batches = []
        for batch in source.batches:
            self.batches.append(batch)
            for index, (value, offset) in enumerate(zip(batch.values, batch.offsets, strict=True)):
                if index in batch.problems:
                    self.problems[offset] = batch.problems[index].words, value
                else:
                    self.values.append(value)
                    self.offsets.append(offset)
                    self.labels.append(batch.labels and batch.labels[index])

    @property
    def messages(self):
        return [orjson.loads(value) for value in self.values]

    @property
    def pairs(self):
        return [(message.get("text"), message.get("label")) for message in self.messages]


@pytest.fixture
def read(tmp_path):
    """Read a path, or some content saved under a name."""

    def read(content, name="data.csv", *, features=False, labelled=True, **settings):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        config = resolve(settings)
        with open_source(str(path), config, features=features, labelled=labelled) as source:
            return Read(source)

    return read
