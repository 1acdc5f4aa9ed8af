"""Any text and any mail is scanned, and alike in a batch, alone and when it is spelled."""

import functools

from stream_nb.settings import ModelSettings
from stream_nb.text import Dated, Tokenizer
from tests.caps import capped_share
from tests.fuzzing import any_text, mutated_bytes, with_effort
from tests.text.reading import hashes_of


@functools.cache
def tokenizer(variant, ngrams, mail):
    return Tokenizer(ModelSettings(variant=variant, ngrams=ngrams, mail=mail, stop_words=("a",)))


def texts(pick, folder):
    mail = pick.random() < 0.6
    batch = [any_text(pick), any_text(pick), Dated(any_text(pick), 1)]
    if mail:
        batch[0] = mutated_bytes(pick, batch[0].encode(errors="surrogatepass"))
    variant = pick.choice(["adaptive", "adaptive", "multinomial", "bernoulli"])
    reader = tokenizer(variant, pick.randint(1, 4), mail)
    hashes, bounds, *_ = reader.scan(batch)
    for i, content in enumerate(batch):
        alone = hashes_of(reader, content)
        assert alone == hashes[bounds[i] : bounds[i + 1]].tolist()
        assert set(alone) == set(reader.spell(content))


@with_effort
def test_texts(effort, tmp_path):
    assert capped_share(texts, 400 * effort, tmp_path) == 1
