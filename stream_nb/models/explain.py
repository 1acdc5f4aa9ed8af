"""Why a message got its label, in the message's own words."""

import math
from collections.abc import Hashable, Iterator, Sequence
from operator import getitem
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_nb.errors import InputError
from stream_nb.jit.types import Floats, Hashes, Indices, Structs
from stream_nb.messages import Content
from stream_nb.models.counting.arrays import CONTRAST, EXPLAIN, OF_TENANT, PREDICT, SHARED, Evidence
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.steps import Scores, make_steps
from stream_nb.models.decision import Decider
from stream_nb.models.objects import objects
from stream_nb.models.ranking import Terms
from stream_nb.text import Tokenizer, Tokens
from stream_nb.text.spelling import Letters, Spelling

TENANT_MARK = "(tenant)"
EMBEDDING_MARK = "(embedding)"
_ALL = 2**62


class _Json(msgspec.Struct, gc=False):
    """The fields of an explanation in JSON."""

    label: Hashable
    runner_up: Hashable
    log_odds: float
    base: float
    words: dict[str, float] | msgspec.Raw
    rest: float
    tenant: float | msgspec.UnsetType


class Explanation(NamedTuple):
    """Why a message got its label.

    `log_odds` is log(P(label) / P(runner_up)), and equals `base` plus all of `words`. `base`
    also has what an unfamiliar text loses in confidence.

    Examples
    --------
    >>> why = Explanation("spam", "ham", 2.5, -0.5, {"prize": 4.0, "lunch": -1.0})
    >>> why.as_json(limit=1)["rest"]
    -1.0
    """

    label: Hashable
    runner_up: Hashable
    log_odds: float
    base: float
    """What the message gets before any of its words counts."""
    words: dict[str, float]
    """Strongest first. A positive number speaks for `label`, and a word that tells nothing is left
    out. What the tenant's own layer adds is listed apart, and starts with "(tenant)". All
    that an embedding adds is one entry, "(embedding)"."""

    @property
    def tenant(self) -> float:
        """How much of `log_odds` comes from the own layer of the message's tenant."""
        return math.fsum(odds for word, odds in self.words.items() if word.startswith(TENANT_MARK))

    def as_json(self, limit: int = 10) -> dict[str, Any]:
        """The strongest words, and as `rest` the sum of the others."""
        ranked = list(self.words.items())
        rest = math.fsum(weight for _, weight in ranked[limit:])
        fields = _Json(*self[:4], dict(ranked[:limit]), rest, self.tenant or msgspec.UNSET)
        named = msgspec.structs.asdict(fields).items()
        return {name: value for name, value in named if value is not msgspec.UNSET}


def explain(
    model: CountingModel,
    tokenizer: Tokenizer,
    content: Content,
    decider: Decider | None = None,
    against: Hashable = None,
) -> Explanation:
    """Explain the decider's label, or else the likeliest.

    It is set against the class `against` or, if that is None or the label itself, against the
    likeliest other class.
    """
    tokens = tokenizer.scan([content])
    if len(model.classes) < 2:
        return Explanation(model.classes[0] if model.classes else None, None, 0.0, 0.0, {})
    evidence = _room_for_evidence(tokens)
    if against is not None:
        if against not in model.classes:
            raise InputError(f"no message has been learned as {against!r}")
        evidence.contrasts["second"] = model.classes.index(against)
    steps, labels = make_steps([None], PREDICT)
    steps["action"] |= EXPLAIN
    model.run(tokens, steps, labels, decider=decider, evidence=evidence)
    letters, terms, bases, _ = _reasons(tokenizer.spell_batch([content]), tokens, evidence, _ALL)
    first, second, log_odds, *_ = evidence.contrasts.item(0)
    words = dict(zip(letters.shown(terms.names), terms.amounts.tolist(), strict=True))
    return Explanation(model.classes[first], model.classes[second], log_odds, bases.item(), words)


class Findings(NamedTuple):
    """The evidence on a batch's predictions. Wording it needs no model, so threads can share it."""

    tokens: Tokens
    evidence: Evidence
    classes: list[Sequence[Hashable]]
    """For each prediction, the labels of the model's columns. None until two are known."""

    def as_json(self, part: range, spelling: Spelling, limit: int) -> Iterator[bytes]:
        """Explain the predictions that `spelling` is of, as `Explanation.as_json(limit)` does."""
        chosen = slice(part.start, part.stop)
        evidence = _evidence_on(part, self.tokens, self.evidence)
        tokens = self.tokens.part(part.start, part.stop)
        letters, terms, bases, rests = _reasons(spelling, tokens, evidence, limit)
        keys = letters.listed(terms.names)
        words = objects(keys, terms.amounts, np.diff(terms.bounds(len(part))))
        contrasts = evidence.contrasts
        explanations = map(
            _Json,
            map(getitem, self.classes[chosen], contrasts["first"].tolist()),
            map(getitem, self.classes[chosen], contrasts["second"].tolist()),
            contrasts["log_odds"].tolist(),
            bases.tolist(),
            map(msgspec.Raw, words),
            rests.tolist(),
            [tenant or msgspec.UNSET for tenant in contrasts["tenant"].tolist()],
        )
        return map(msgspec.json.encode, explanations)


def run_explaining(
    model: CountingModel,
    tokens: Tokens,
    steps: Structs,
    labels: list[Any],
    decider: Decider,
) -> tuple[list[Scores], Findings]:
    """Take a stream's steps, and note the evidence on each prediction as the model then stood.

    The messages that are predicted must be the first of `tokens`.
    """
    predicts = steps["action"] & PREDICT > 0
    steps["action"][predicts] |= EXPLAIN
    evidence = _room_for_evidence(tokens)
    scored = model.run(tokens, steps, labels, decider=decider, evidence=evidence)
    names: list[Sequence[Hashable]] = []
    for start, classes, proba in scored:
        predictions = int(np.count_nonzero(predicts[start : start + len(proba)]))
        names += [classes if len(classes) > 1 else [None]] * predictions
    return scored, Findings(tokens, evidence, names)


def _evidence_on(part: range, tokens: Tokens, evidence: Evidence) -> Evidence:
    """The evidence on some messages, laid out as if they were a batch of their own."""
    amounts = []
    at = 0
    for bounds in filter(len, (tokens.bounds, tokens.field_bounds, tokens.lead_bounds)):
        amounts.append(evidence.amounts[:, at + bounds[part.start] : at + bounds[part.stop]])
        at += bounds[-1]
    return Evidence(evidence.contrasts[part.start : part.stop], np.hstack(amounts))


def _room_for_evidence(tokens: Tokens) -> Evidence:
    contrasts = np.zeros(tokens.messages, CONTRAST)
    contrasts["second"] = -1
    size = sum(map(_total, (tokens.bounds, tokens.field_bounds, tokens.lead_bounds)))
    return Evidence(contrasts, np.zeros((2, size)))


def _reasons(
    spelling: Spelling, tokens: Tokens, evidence: Evidence, limit: int
) -> tuple[Letters, Terms, Floats, Floats]:
    """Add up each message's evidence by the words that it came from.

    Returns the strongest terms with the letters of their names, and each message's base and rest.
    """
    contrasts = evidence.contrasts
    count = len(contrasts)
    letters = spelling.letters
    parts = _feature_terms(spelling, tokens, evidence.amounts[SHARED], count, mark=0)
    parts += _lead_terms(letters, tokens, evidence.amounts[SHARED], count)
    if contrasts["embedding"].any():
        (mark,) = letters.add_texts([EMBEDDING_MARK]).tolist()
        parts.append(_bare_terms(contrasts["embedding"], mark))
    shared = sum(part.sums(count) for part in parts)
    bases = np.round(contrasts["log_odds"] - contrasts["tenant"] - shared, 13) + 0.0  # Never -0.0.
    if contrasts["tenant"].any():
        parts += _tenant_terms(spelling, tokens, evidence, count)

    terms = Terms.joined(parts).merged(count)
    terms = terms._replace(keys=letters.keys(terms.names)).merged(count)
    terms, rests = terms.strongest(count, limit)
    return letters, terms, bases, rests


def _feature_terms(
    spelling: Spelling, tokens: Tokens, amounts: Floats, count: int, mark: int
) -> list[Terms]:
    """List what the texts' features and the fields' features add in one layer of the model."""
    of_fields = amounts[_total(tokens.bounds) :]
    terms = [
        _terms(
            tokens.bounds, count, amounts, tokens.hashes, mark, spelling.words, spelling.prefixes
        )
    ]
    if len(tokens.field_bounds):
        terms += [
            _terms(tokens.field_bounds, count, of_fields, tokens.fields, mark, spelling.fields)
        ]
    return terms


def _lead_terms(letters: Letters, tokens: Tokens, amounts: Floats, count: int) -> list[Terms]:
    """List what the pieces add, each under the word that it was cut from."""
    of_leads = amounts[_total(tokens.bounds) + _total(tokens.field_bounds) :]
    if not of_leads.any():
        return []
    words = letters.add_words(tokens.leads, tokens.lead_bounds[: count + 1])
    return [_terms(tokens.lead_bounds, count, of_leads, words, 0, words)]


def _tenant_terms(
    spelling: Spelling, tokens: Tokens, evidence: Evidence, count: int
) -> list[Terms]:
    """List what the tenants' layers add by feature, and under the bare mark all that is left."""
    (mark,) = spelling.letters.add_texts([TENANT_MARK]).tolist()
    terms = _feature_terms(spelling, tokens, evidence.amounts[OF_TENANT], count, mark)
    left = evidence.contrasts["tenant"][:count] - sum(part.sums(count) for part in terms)
    return [*terms, _bare_terms(left, mark)]


def _bare_terms(amounts: Floats, mark: int) -> Terms:
    """List an amount for each message, under a mark and no word."""
    count = len(amounts)
    nothing = np.zeros(count, np.int64)
    return _terms(np.arange(count + 1), count, amounts, nothing, mark, nothing)


def _terms(
    bounds: Indices,
    count: int,
    amounts: Floats,
    keys: Hashes | Indices,
    mark: int,
    words: Indices,
    prefixes: Indices | None = None,
) -> Terms:
    """Make terms of the amounts that are not 0, of `count` messages that lie between `bounds`."""
    places = np.flatnonzero(amounts[: bounds[count]])
    names = np.zeros((len(places), 3), np.int64)
    names[:, 0] = mark
    names[:, 1] = 0 if prefixes is None else prefixes[places]
    names[:, 2] = words[places]
    messages = np.arange(count).repeat(np.diff(places.searchsorted(bounds[: count + 1])))
    return Terms(messages, keys[places].view(np.int64) ^ mark, names, amounts[places])


def _total(bounds: Indices) -> int:
    return int(bounds[-1]) if len(bounds) else 0
