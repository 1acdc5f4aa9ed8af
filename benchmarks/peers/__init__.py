"""Other online classifiers, run as stream-nb is: predict each message, then learn its label."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from benchmarks.corpus import Corpus
from benchmarks.peers import four_grams, mail_filters, river, vw

Run = Callable[[Corpus], Iterator[Sequence[float]]]
"""Yields each message's probabilities, in the order of `corpus.classes`."""


class Peer(NamedTuple):
    """A classifier, with a run for each setting that is tried. The best in hindsight counts."""

    runs: Sequence[Run]
    only_ranks: bool = False
    """Its scores are no probabilities, so it gets the best fixed threshold in hindsight."""


def peers_for(corpus: Corpus) -> dict[str, Peer]:
    """List the peers that can take a corpus, and that are installed."""
    peers = {
        "river_multinomial": Peer([river.multinomial]),
        "vw_words": Peer([partial(vw.at_defaults, ngram=1)]),
        "vw_bigrams": Peer([partial(vw.at_defaults, ngram=2)]),
        "vw_tuned": Peer([partial(vw.tuned, rate=rate) for rate in vw.RATES]),
        "four_grams": Peer([partial(four_grams.run, rate=rate) for rate in four_grams.RATES]),
    }
    if len(corpus.classes) == 2:
        peers["river_tfidf_pa"] = Peer([river.tfidf_passive_aggressive])
        if shutil.which("bogofilter"):
            peers["bogofilter"] = Peer([mail_filters.bogofilter], only_ranks=True)
        if shutil.which("rspamd") and shutil.which("redis-server"):
            peers["rspamd"] = Peer([mail_filters.rspamd], only_ranks=True)
    return peers
