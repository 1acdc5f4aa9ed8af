"""Tokenising on a second thread, while the first learns the batch before."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from stream_nb.messages import Decoder, Messages, Records
from stream_nb.text import Tokenizer


class Ahead:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._thread = tokenizer, ThreadPoolExecutor(1, "scan")

    def decode(
        self, batches: Iterable[Records], decoder: Decoder
    ) -> Iterator[tuple[Records, Messages]]:
        """Each batch with its messages. It waits for the next batch first: not for a live pipe."""
        decoded = ((records, decoder.decode(records)) for records in batches)
        if not (current := next(decoded, None)):
            return
        for following in decoded:
            scanning = self._thread.submit(self._scan, following[1])
            yield current
            scanning.result()
            current = following
        yield current

    def _scan(self, messages: Messages) -> None:
        texts = [text for text in messages.texts if text is not None]
        messages.tokens = self._tokenizer.scan(texts)
