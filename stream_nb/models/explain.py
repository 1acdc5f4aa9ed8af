"""Why a message got its label, in the message's own words."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_nb.errors import InputError
from stream_nb.jit.types import Floats, Indices, Structs
from stream_nb.messages import Content, class_key
from stream_nb.models.counting.arrays import CONTRAST, EXPLAIN, OF_TENANT, PREDICT, SHARED, Evidence
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.steps import Scores, make_steps
from stream_nb.models.decision import Decider
from stream_nb.text import Tokenizer, Tokens

TENANT_MARK = "(tenant)"
_WORD = re.compile(r"\s*(\w+|\S)(?:\s+$)?")


class Explanation(NamedTuple):
    """Why a message got its label.

    `log_odds` is log(P(label) / P(runner_up)), and equals `base` plus all of `words`.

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
    out. What the tenant's own layer adds is listed apart, and starts with "(tenant)"."""

    @property
    def tenant(self) -> float:
        """How much of `log_odds` comes from the own layer of the message's tenant."""
        return math.fsum(odds for word, odds in self.words.items() if word.startswith(TENANT_MARK))

    def as_json(self, limit: int = 10) -> dict[str, Any]:
        """The strongest words, and as `rest` the sum of the others."""
        ranked = list(self.words.items())
        rest = math.fsum(weight for _, weight in ranked[limit:])
        fields = {**self._asdict(), "words": dict(ranked[:limit]), "rest": rest}
        return fields | {"tenant": tenant} if (tenant := self.tenant) else fields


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
    return _spelled(tokenizer.spell(content), tokens, evidence, 0, model.classes)


def run_explaining(
    model: CountingModel,
    tokenizer: Tokenizer,
    tokens: Tokens,
    steps: Structs,
    labels: list[Any],
    contents: Sequence[Content],
    decider: Decider,
) -> tuple[list[Scores], Iterator[Explanation]]:
    """Take a stream's steps, and explain each prediction by the model as it then stood.

    As in an answer, an explanation has no label until two classes are known.
    """
    predicts = steps["action"] & PREDICT > 0
    steps["action"][predicts] |= EXPLAIN
    evidence = _room_for_evidence(tokens)
    scored = model.run(tokens, steps, labels, key=class_key, decider=decider, evidence=evidence)

    def explanations() -> Iterator[Explanation]:
        for first, classes, proba in scored:
            part = slice(first, first + len(proba))
            for message in steps["message"][part][predicts[part]].tolist():
                if len(classes) < 2:
                    yield Explanation(None, None, 0.0, 0.0, {})
                else:
                    spelling = tokenizer.spell(contents[message])
                    yield _spelled(spelling, tokens, evidence, message, classes)

    return scored, explanations()


def _room_for_evidence(tokens: Tokens) -> Evidence:
    contrasts = np.zeros(tokens.messages, CONTRAST)
    contrasts["second"] = -1
    size = sum(map(_total, (tokens.bounds, tokens.field_bounds, tokens.lead_bounds)))
    return Evidence(contrasts, np.zeros((2, size)))


def _spelled(
    spelling: dict[int, str],
    tokens: Tokens,
    evidence: Evidence,
    message: int,
    classes: Sequence[Hashable],
) -> Explanation:
    """Add up one message's evidence by the words that it came from."""
    first, second, log_odds, of_tenant = evidence.contrasts.item(message)
    of_texts = evidence.amounts
    of_fields = of_texts[:, _total(tokens.bounds) :]
    of_leads = of_fields[SHARED, _total(tokens.field_bounds) :]
    words = defaultdict[str, float](float)
    tenant_words = defaultdict[str, float](float)
    for hashes, bounds, amounts in (
        (tokens.hashes, tokens.bounds, of_texts),
        (tokens.fields, tokens.field_bounds, of_fields),
    ):
        if len(bounds):
            part = slice(*bounds[message : message + 2].tolist())
            _add_up(words, map(spelling.__getitem__, hashes[part].tolist()), amounts[SHARED, part])
            if of_tenant:
                names = (f"{TENANT_MARK} {spelling[key]}" for key in hashes[part].tolist())
                _add_up(tenant_words, names, amounts[OF_TENANT, part])
    if len(tokens.lead_bounds):
        part = slice(*tokens.lead_bounds[message : message + 2].tolist())
        if of_leads[part].any():
            lead = tokens.leads[part].tobytes().decode("utf-32-le", "replace")
            matches = list(_WORD.finditer(lead))
            sums = np.add.reduceat(of_leads[part], [match.start() for match in matches])
            _add_up(words, (match[1] for match in matches), sums)

    base = round(log_odds - of_tenant - math.fsum(words.values()), 13) + 0.0  # Never -0.0.
    if of_tenant:
        tenant_words[TENANT_MARK] = of_tenant - math.fsum(tenant_words.values())
    for name, amount in tenant_words.items():
        words[name] += amount
    ranked = dict(sorted(words.items(), key=lambda item: -abs(item[1])))
    return Explanation(classes[first], classes[second], log_odds, base, ranked)


def _add_up(sums: defaultdict[str, float], names: Iterable[str], amounts: Floats) -> None:
    for name, amount in zip(names, amounts.tolist(), strict=True):
        if amount:
            sums[name] += amount


def _total(bounds: Indices) -> int:
    return int(bounds[-1]) if len(bounds) else 0
