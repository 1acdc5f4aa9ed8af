"""A message as the twin sees it."""

import re
from typing import NamedTuple

_ODD = 0x9E3779B97F4A7C15


class Message(NamedTuple):
    """Its words and fields are the tokenizer's hashes. Its lead must be ASCII."""

    words: list
    scored_only: list
    fields: list
    lead: str
    tenant: int
    signs: list

    @classmethod
    def of(cls, tokens):
        """The message that is a batch of one."""
        hashes = tokens.hashes[slice(*tokens.bounds)].tolist()
        counted = tokens.counted[0] if len(tokens.counted) else len(hashes)
        fields = tokens.fields[slice(*tokens.field_bounds)].tolist()
        lead = "".join(map(chr, tokens.leads[slice(*tokens.lead_bounds)]))
        signs = [*enumerate(tokens.signs_of(0)[2:]), "length"] if tokens.signs_of(0) else []
        return cls(hashes[:counted], hashes[counted:], fields, lead, int(tokens.tenants[0]), signs)

    def pieces(self):
        """The folded pieces, the cased pieces and the shapes."""
        cased = re.sub(r"\d", "0", self.lead)
        shape = re.sub("[a-z]", "a", re.sub("[A-Z]", "A", cased[:320]))
        shape = re.sub(r"(.)\1+", r"\1\1", shape)
        return _runs(self.lead[:200].lower(), 4), _runs(cased, 3), _runs(shape, 4)

    def bands(self):
        """The words that a MinHash picks, in four bands of three."""
        salts = [number * _ODD % 2**64 for number in range(1, 13)]
        picked = [
            min(self.words, key=lambda word, salt=salt: (word ^ salt) * _ODD % 2**64)
            for salt in salts
            if self.words
        ]
        return [picked[3 * band : 3 * band + 3] for band in range(4)]

    def signatures(self):
        return [(number, *band) for number, band in enumerate(self.bands())]


def _runs(text, length):
    text = f" {' '.join(text.split())} "
    return sorted({text[i : i + length] for i in range(len(text) - length + 1)})
