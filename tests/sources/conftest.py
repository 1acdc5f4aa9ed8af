import orjson
import pytest

from stream_nb.settings import InputSettings
from stream_nb.sources import open_source


class Read:
    """All that a source gave."""

    def __init__(self, source):
        self.settings, self.description = source.settings, source.description
        self.values, self.offsets, self.labels, self.problems = [], [], [], {}
        for batch in source.batches:
            for index, (value, offset) in enumerate(zip(batch.values, batch.offsets, strict=True)):
                if index in batch.problems:
                    self.problems[offset] = batch.problems[index], value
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
        given = InputSettings(**settings)
        with open_source(str(path), given, features=features, labelled=labelled) as source:
            return Read(source)

    return read
