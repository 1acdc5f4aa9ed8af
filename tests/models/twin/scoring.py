"""How the twin answers one message."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from stream_nb.models.counting import tuning
from stream_nb.models.counting.arrays import (
    CASED_PIECES,
    ESTABLISHED,
    FIELD_STAGE,
    FIELDS,
    FOLDED_PIECES,
    PIECE_STAGE,
    PLAIN,
    SHAPES,
    SIGN_STAGE,
    SIGNS,
    TENANT,
    TENANT_STAGE,
    WEIGHTED,
    WORD_STAGE,
    WORDS,
)


class StageResult(NamedTuple):
    views: np.ndarray
    blended: np.ndarray
    logits: np.ndarray
    probabilities: np.ndarray


class Scoring:
    """A message's `familiarity` and `answer`, with all that led to them."""

    def __init__(self, twin, message):
        self.twin = twin
        self.counters = twin.counters
        self.blend = twin.blend
        self.message = message
        self.words = self.read_words()
        self.known_words = self.counters.groups[WORDS].known(self.words)
        self.known_share = len(self.known_words) / max(len(self.words), 1)
        self.familiarity = self.measure_familiarity()
        self.confidence = 1
        if self.blend.usual_share:
            share = self.familiarity / tuning.FAMILIAR
            self.confidence = np.clip(share, tuning.LEAST_CONFIDENCE, 1)
        self.stages = {}
        self.passage_lead = -np.inf
        self.answer = np.ones(len(twin.classes))
        if len(twin.classes) > 1:
            self.rank_classes()
            self.run_stages()
            self.answer = self.final_probabilities()

    def read_words(self):
        """The counted words, and then the others in sixteens until enough are known."""
        words = list(self.message.words)
        for start in range(0, len(self.message.scored_only), 16):
            if len(self.counters.groups[WORDS].known(words)) >= tuning.ENOUGH_WORDS:
                self.twin.note("enough words")
                break
            words += self.message.scored_only[start : start + 16]
        return words

    def measure_familiarity(self):
        share = self.known_share
        usual = self.blend.usual_share
        if share == 0 or share >= usual:
            return float(share > 0)
        if share < tuning.FAMILIAR * usual:
            is_known = [word in self.counters.groups[WORDS] for word in self.words]
            length = int(min(np.exp(self.blend.usual_size), tuning.LONGEST_STRETCH)) + 1
            best = np.convolve(is_known, np.ones(length)).max() / length
            self.twin.note("familiar stretch", tuning.STRETCH_DISCOUNT * best > share)
            share = max(share, tuning.STRETCH_DISCOUNT * best)
        return min(share / usual, 1)

    def rank_classes(self):
        labels = self.counters.labels
        established = np.count_nonzero(labels >= ESTABLISHED)
        is_dwarfed = labels.max() > tuning.MARGINAL * labels
        is_marginal = (labels < ESTABLISHED) & is_dwarfed & (established >= 2)
        self.variety = 1 - 2 / max(established, 2)
        self.is_regular = ~is_marginal
        self.handicap = is_marginal * np.log(labels.max() / labels) / 2
        self.twin.note("marginal class", is_marginal.any())

    def run_stages(self):
        groups = self.counters.groups
        self.fallback = 0
        self.run_stage(WORD_STAGE, self.group_views(WORDS, self.known_words))
        self.twin.note("words alone", self.last.probabilities.max() >= tuning.SURE)
        if self.last.probabilities.max() < tuning.SURE:
            pieces = enumerate(self.message.pieces(), FOLDED_PIECES)
            known = {group: groups[group].known(features) for group, features in pieces}
            if known[FOLDED_PIECES] or known[CASED_PIECES]:
                views = [self.group_views(group, features) for group, features in known.items()]
                self.run_stage(PIECE_STAGE, self.last.blended, *views)
            else:
                self.twin.note("shapes alone", known[SHAPES])
        if signs := groups[SIGNS].known(self.message.signs):
            labels = self.counters.labels[self.last.probabilities.argmax()]
            is_sure = self.last.probabilities.max() >= tuning.SURE_WITHOUT_SIGNS
            self.twin.note("sure of a young class", is_sure and labels < tuning.YOUNG_FOR_SIGNS)
            if not is_sure or labels < tuning.YOUNG_FOR_SIGNS:
                self.run_stage(SIGN_STAGE, self.last.blended, self.group_views(SIGNS, signs))
            else:
                self.twin.note("signs not needed")
        self.of_text = self.last
        if fields := groups[FIELDS].known(self.message.fields):
            self.run_stage(FIELD_STAGE, self.last.blended, self.group_views(FIELDS, fields))
        self.shared = self.last
        tenant = self.message.tenant
        if (tenant, "messages") in self.counters.markers:
            is_sure = self.shared.probabilities.max() >= tuning.SURE_FOR_TENANTS
            if not is_sure or (tenant, "dissent") in self.counters.markers:
                self.run_stage(TENANT_STAGE, *self.tenant_views(tenant))
            else:
                self.twin.note("layer not needed")

    def run_stage(self, stage, *views):
        views = np.vstack(views)
        blended = self.blended(stage, views, self.known_words)
        trust = self.blend.trust()
        logits = trust * blended + (1 - trust) * self.fallback
        self.last = self.stages[stage] = StageResult(views, blended, logits, softmax(logits))
        self.twin.note(f"stage {stage}")

    def blended(self, stage, views, known_words):
        blended = self.blend.stages[stage].apply(views, self.blend.relative_size(known_words))
        return blended - self.handicap if stage == WORD_STAGE else blended

    def group_views(self, group, features, emphasis=1):
        """A group's views. Its naive Bayes also joins the logits of an untrusted blend."""
        views = self.views(group, features, emphasis)
        is_young = self.blend.labels <= tuning.RUN
        gains = tuning.YOUNG_GAINS if is_young else tuning.ONE_SIDED_GAINS
        self.fallback = self.fallback + gains[group] * views[0]
        self.twin.note("young blend" if is_young else "one-sided blend", self.blend.trust() < 1)
        return views

    def views(self, group, features, emphasis=1):
        """Naive Bayes, the weighted vote and the plain vote, over some known features."""
        counts = self.counters.groups[group].of(features)
        regular = np.count_nonzero(self.is_regular)
        alpha, scale = self.smoothing(group)
        blank = tuning.BLANK_BALLOT[group] * self.twin.alpha / regular
        rarity = tuning.RARITY[group] * (1 + tuning.VARIETY_CAUTION * self.variety)

        plain = (counts[:, PLAIN] + alpha * self.is_regular) * scale[PLAIN]
        ballots = counts[:, WEIGHTED] * scale[WEIGHTED] ** 0.75 + blank * self.is_regular
        mass = plain.sum(axis=1)
        spread = np.maximum(regular * (plain**2).sum(axis=1) - mass**2, 0)
        purity = spread / (regular - 1) / (mass + rarity) ** 2

        bayes = np.log((counts[:, PLAIN] + alpha) * scale[PLAIN]).sum(axis=0)
        vote = (emphasis * purity / ballots.sum(axis=1)) @ ballots
        plain_vote = (emphasis * purity / (mass + rarity)) @ plain
        length = max(len(features), 1) + tuning.EXTRA_LENGTH[group]
        votes = 1 + 4 * purity.sum()
        views = (bayes / length**0.5, vote / votes**0.5, self.variety * plain_vote / votes**0.5)
        return np.array([self.centred(view) for view in views])

    def smoothing(self, group):
        """The plain alpha, and what brings each class's counts to the mean class's total."""
        tally = self.counters.groups[group]
        alpha = tuning.PLAIN_ALPHA[group] * self.twin.alpha
        totals = tally.totals + np.array([[1 + alpha * len(tally)], [1]])
        scale = totals[:, self.is_regular].mean(axis=1, keepdims=True) / totals
        return alpha, np.ones_like(scale) if group == TENANT else scale

    def centred(self, view):
        return view - view[self.is_regular].mean()

    def tenant_views(self, tenant):
        """The floored shared blend, the layer's own views, the likeness and the leaning."""
        groups = self.counters.groups
        layer = groups[TENANT]
        shared = {field: groups[FIELDS][field] for field in self.message.fields}
        shared |= {word: groups[WORDS][word] for word in self.words}
        own = [feature for feature in shared if (tenant, feature) in layer]
        known = sum(feature in own or counts.any() for feature, counts in shared.items())
        messages, dissent, leaning = self.counters.markers.of(
            (tenant, marker) for marker in ("messages", "dissent", "leaning")
        )

        contests = []
        likeness = -known * np.log1p(messages[WEIGHTED] / tuning.LIKENESS_PRIOR)
        for feature in own:
            seen, errors = shared[feature].sum(axis=1)
            contests.append(10 * errors / (seen + 3) if seen else 1)
            rarity = self.counters.messages.sum() / (seen + 0.3)
            likeness += np.log1p(layer[tenant, feature][WEIGHTED] * rarity / tuning.LIKENESS_PRIOR)
        likeness /= np.sqrt(known + 1)

        share = dissent[PLAIN] / (messages[PLAIN].sum() + tuning.OVERRIDE_PRIOR)
        power = tuning.OVERRIDE_POWER
        floor = share**power * np.exp(np.clip(power * likeness, 0, 30))
        return (
            np.log(softmax(self.shared.blended) + floor + 1e-200),
            self.group_views(TENANT, [(tenant, feature) for feature in own], np.array(contests)),
            self.centred(likeness),
            self.centred(np.log(leaning[WEIGHTED] + tuning.LEANING_PRIOR)),
        )

    def final_probabilities(self):
        logits = self.last.logits.copy()
        if priors := self.twin.fixed_priors():
            logits += np.log(priors) - self.blend.trust() * np.log(self.counters.messages)
        if "spam" in self.twin.classes and self.blend.trust() == 1:
            self.uncover_passage(logits, self.twin.classes.index("spam"))
        self.twin.note("tempered", self.confidence < 1)
        shares = np.exp(-2 * self.handicap)
        return self.confidence * softmax(logits) + (1 - self.confidence) * shares / shares.sum()

    def uncover_passage(self, logits, spam):
        """Raise the logit of spam, if a passage gives it more than the whole message does."""
        rival = max((c for c in range(len(logits)) if c != spam), key=logits.__getitem__)
        odds = logits[spam] - logits[rival]
        if odds >= tuning.PASSAGE_STEEPNESS or len(self.known_words) <= tuning.LEAST_PADDING:
            return
        passage = self.find_passage(spam, rival)
        if not passage or len(self.known_words) - len(passage) < tuning.LEAST_PADDING:
            return
        blended = self.blended(WORD_STAGE, self.views(WORDS, passage), passage)
        choice = np.log(len(self.known_words) / len(passage))
        margin = tuning.LEAST_MARGIN + tuning.YOUNG_MARGIN / np.sqrt(self.blend.steps + 1)
        margin += self.blend.margin
        vouched = max(self.of_text.logits[spam] - self.of_text.logits[rival] - odds, 0)
        self.passage_lead = blended[spam] - blended[rival] - choice - margin - vouched
        passage_odds = tuning.PASSAGE_STEEPNESS * min(self.passage_lead, 1)
        logits[spam] = logits[rival] + max(odds, passage_odds)
        self.twin.note("passage decides" if passage_odds > odds else "passage yields")
        self.twin.note("passage vouched for", passage_odds > odds and vouched > 0)
        self.twin.note("passage under a fitted margin", passage_odds > odds and self.blend.margin)

    def find_passage(self, spam, rival):
        """Of all the runs of known words, the one whose leans have the largest sum."""
        alpha, scale = self.smoothing(WORDS)
        plain = (self.counters.groups[WORDS].of(self.known_words)[:, PLAIN] + alpha) * scale[PLAIN]
        lean = plain[:, spam] - plain[:, rival]
        lean /= plain[:, spam] + plain[:, rival] + tuning.PASSAGE_RARITY
        sums = np.cumsum([0, *lean * abs(lean)])
        by_start_and_end = np.triu(sums - sums[:, None])
        start, end = np.unravel_index(by_start_and_end.argmax(), by_start_and_end.shape)
        return self.known_words[start:end]
