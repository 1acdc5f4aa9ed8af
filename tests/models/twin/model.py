"""How the twin learns a label or a verdict, and takes it back."""

from copy import deepcopy

import numpy as np
from scipy.special import softmax

from stream_nb.models.counting import tuning
from stream_nb.models.counting.arrays import PLAIN, TENANT_STAGE, WORD_STAGE, WORDS
from tests.models.twin.blend import Blend
from tests.models.twin.counters import COPY, Counters, Lesson
from tests.models.twin.scoring import Scoring


def credence(probability, noise):
    return probability / (probability + noise) if noise else 1


class Twin:
    """Classes are numbered as they come. `reached` names the branches that it has taken."""

    def __init__(self, alpha=1.0, priors=None):
        self.alpha = alpha
        self.priors = priors
        self.classes = []
        self.counters = Counters()
        self.blend = Blend()
        self.latest_label = self.earlier_blend = None
        self.reached = set()

    def note(self, branch, is_reached=True):
        if is_reached:
            self.reached.add(branch)

    def fixed_priors(self):
        """The prior of each class, if they are fixed. Classes that are not named split the rest."""
        if not self.priors:
            return None
        named = {label: self.priors[label] for label in self.classes if label in self.priors}
        rest = (1 - sum(named.values())) / max(len(self.classes) - len(named), 1)
        return [named.get(label, rest) for label in self.classes]

    def score(self, message):
        return Scoring(self, message)

    def learn(self, scored, label):
        """Learn the label of the message that was just scored, and return the lesson."""
        if label not in self.classes:
            self.classes.append(label)
            self.counters.add_class()
            self.blend.add_class()
        column = self.classes.index(label)
        labels = self.counters.labels[column]
        is_judged = labels > 0 and len(self.classes) > 1
        if is_judged and self.is_labelled_copy(scored, column):
            self.note("copy")
            lesson = COPY
        else:
            self.latest_label = (scored.message, label)
            self.earlier_blend = deepcopy(self.blend)
            lesson = self.judge(scored, column) if is_judged else self.unjudged(scored, labels)
            if "PRIVATE" not in lesson.flags:
                self.blend.note_label(column, is_known=labels > 0)
        self.counters.labels[column] += 1
        self.counters.count(scored.message, column, lesson, 1)
        return lesson

    def unlearn(self, message, label, lesson):
        column = self.classes.index(label)
        self.counters.labels[column] -= 1
        self.counters.count(message, column, lesson, -1)
        if lesson == COPY:
            self.note("copy unlearned")
        elif self.latest_label == (message, label):
            self.note("latest label undone")
            self.blend = self.earlier_blend
            self.latest_label = None
        else:
            self.note("earlier label unlearned")

    def learn_on_trust(self, scored):
        """Return the verdict and its lesson, or None if it is not learned."""
        if len(self.classes) < 2:
            return None
        column = scored.answer.argmax()
        shared = scored.shared.probabilities[column]
        objections = {
            "improbable": scored.answer[column] < tuning.TRUSTED,
            "not shared": shared < tuning.TRUSTED,
            "too many": self.counters.verdicts[column] >= self.counters.labels[column] ** 2,
            "unfamiliar": scored.confidence < tuning.TRUSTED_CONFIDENCE,
            "a copy": self.is_copy(scored.message, column, tuning.COPY_RULE_ON_TRUST),
        }
        for objection, holds in objections.items():
            if holds:
                self.note(f"not trusted: {objection}")
                return None
        self.note("trusted")
        lesson = Lesson.of(
            "WITHOUT_FIELDS",
            *self.pieces_flag(scored, column),
            weight=tuning.TRUST_WEIGHT * (1 - shared),
            plain=tuning.TRUST_SHARE,
        )
        self.counters.verdicts[column] += 1
        self.counters.count(scored.message, column, lesson, 1)
        return self.classes[column], lesson

    def unlearn_verdict(self, message, label, lesson):
        self.note("verdict unlearned")
        column = self.classes.index(label)
        self.counters.verdicts[column] -= 1
        self.counters.count(message, column, lesson, -1)

    def is_labelled_copy(self, scored, column):
        stages = (scored.stages[WORD_STAGE], scored.shared, scored.last)
        return (
            min(stage.probabilities[column] for stage in stages) >= tuning.COPY_PROBABILITY
            and scored.passage_lead <= 0
            and self.is_copy(scored.message, column, tuning.COPY_RULE)
        )

    def is_copy(self, message, column, rule):
        common_count, most_rare, rare_share = rule
        tally = self.counters.groups[WORDS]
        counts = tally.of(tally.known(message.words))[:, PLAIN, column]
        rare = np.count_nonzero(counts < common_count)
        new = tuning.NEW_WEIGHT * (len(message.words) - len(counts))
        return rare <= most_rare and rare + new < rare_share * (len(counts) + new)

    def pieces_flag(self, scored, column):
        is_sure = scored.stages[WORD_STAGE].probabilities[column] >= tuning.SURE
        is_young = scored.message.signs and self.counters.labels[column] < tuning.YOUNG_FOR_SIGNS
        self.note("signs for a young class", is_sure and is_young)
        return [] if is_sure and not is_young else ["WITH_PIECES"]

    def unjudged(self, scored, earlier_labels):
        """The lesson of a class's first message, or of any while there is only one class."""
        if earlier_labels:
            self.note("only class")
            return Lesson.of("WITH_PIECES") if earlier_labels < tuning.RUN else Lesson.of()
        if scored.message.tenant:
            return Lesson.of("WITH_PIECES", "WITH_TENANT", weight=1, tenant_weight=1)
        return Lesson.of("WITH_PIECES", weight=1)

    def judge(self, scored, column):
        """Decide how far to believe a label, correct the blend by it, and return its lesson."""
        tenant = scored.message.tenant
        shared = scored.shared.probabilities
        probability = shared[column]
        others = len(self.classes) - 1
        flags = self.pieces_flag(scored, column)
        is_report = probability < shared.max()
        support = self.corroboration(scored, column) if is_report else 0
        is_silenced = is_lone = False
        if is_report:
            flags.append("REPORTED")
        if is_report and tenant:
            flags.append("DISSENTS")
            is_silenced, is_lone = self.weigh_dissent(scored, column)
        doubt = max(self.blend.noise[column] - tuning.USUAL_NOISE, 0)
        say = self.blend.take_turn(tenant)
        self.note("doubt", doubt > 0)
        self.note("corroborated under doubt", support > 0 and doubt > 0)
        self.note("lone dissent out of turn", is_lone and not is_silenced and say < 1)

        pace = credence(probability, tuning.BLEND_NOISE / others + tuning.BLEND_DOUBT * doubt)
        pace *= 0 if is_silenced else say if is_lone else 1
        for stage in scored.stages.keys() - {TENANT_STAGE}:
            self.correct(scored, stage, column, pace)
        if TENANT_STAGE in scored.stages:
            belief = credence(scored.last.probabilities[column], tuning.BLEND_NOISE / others)
            self.correct(scored, TENANT_STAGE, column, say * belief)
        if is_silenced or is_lone:
            flags.append("PRIVATE")
        else:
            self.blend.note_noise(shared, self.target(column))
            self.blend.note_message(scored.known_words, scored.known_share)
            if not is_report and self.classes[column] != "spam":
                step = (scored.passage_lead > 0) - tuning.PASSAGE_ALARMS
                self.blend.margin = max(self.blend.margin + step, 0)

        error = -self.errors(scored.shared, column)[column]
        tenant_error = -self.errors(scored.last, column)[column]
        if tenant and max(1 - probability, tenant_error) > 1 - tuning.SURE_FOR_TENANTS:
            flags.append("WITH_TENANT")
        noise = tuning.COUNT_DOUBT * doubt
        return Lesson.of(
            *flags,
            weight=error * credence(probability, tuning.WEIGHT_NOISE / others + noise),
            plain=credence((1 - doubt) ** 2 * probability + support, noise),
            tenant_weight=tenant_error if "WITH_TENANT" in flags else 0,
        )

    def corroboration(self, scored, column):
        """What earlier reports of the template add, unless the verdict's class knows it well."""
        tally = self.counters.groups[WORDS]
        verdict = scored.shared.probabilities.argmax()
        counts = tally.of(tally.known(scored.message.words))[:, PLAIN, verdict]
        novelty = np.mean(1 / (1 + counts)) if len(counts) else 1
        signatures = [(None, signature) for signature in scored.message.signatures()]
        reports = self.counters.signatures.of(signatures)[:, PLAIN, column]
        learned = [
            tally.of(band)[:, PLAIN, verdict].min() if band else 0
            for band in scored.message.bands()
        ]
        return tuning.CORROBORATION * max(reports / (1 + np.array(learned))) * novelty

    def weigh_dissent(self, scored, column):
        """Whether a tenant's report has no say, and whether it is alone against a sure verdict."""
        counters = self.counters
        message = scored.message
        own = counters.markers[message.tenant, "messages"][PLAIN, column]
        dissent = counters.markers[message.tenant, "dissent"][PLAIN, column]
        of_others = max(counters.messages[column] - own, 0)
        is_spent = dissent >= tuning.FREE_DISSENT + tuning.SHARED_DISSENT * of_others
        is_grown = counters.labels[column] >= tuning.YOUNG_CLASS
        is_repeat = is_grown and counters.reports(message, column, message.tenant) > 0
        is_against_sure = scored.shared.probabilities.max() >= tuning.SURE_OF_OTHERS
        is_lone = is_grown and is_against_sure and not counters.reports(message, column)
        self.note("allowance spent", is_spent)
        if not is_spent:
            self.note("repeated dissent", is_repeat)
            self.note("dissent for a young class", is_against_sure and not is_grown)
            is_seconded = is_grown and is_against_sure and not is_lone and not is_repeat
            self.note("seconded dissent", is_seconded)
        return is_spent or is_repeat, is_lone

    def correct(self, scored, stage, column, pace):
        result = scored.stages[stage]
        size = self.blend.relative_size(scored.known_words) if self.blend.steps else 0
        error = pace * self.errors(result, column)
        self.blend.stages[stage].correct(result.views, error, size, scored.variety)

    def errors(self, result, column):
        """The gradient of a stage's log loss by its logits."""
        return softmax(result.blended + self.blend.run_boost()) - self.target(column)

    def target(self, column):
        return np.eye(len(self.classes))[column]
