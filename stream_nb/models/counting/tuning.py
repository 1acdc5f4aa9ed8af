"""Every tuned number of the adaptive variant. docs/models.md has the formulas that they go into.

None is part of a stored format. Before changing one, run `benchmarks.accuracy` and
`benchmarks.scenarios`: several are a compromise between the two.
"""

import numpy as np

# Compiled in.

# Stages

SURE = 0.98
"""At this probability, an answer needs no pieces, and a label teaches none. They are many."""
SURE_WITHOUT_SIGNS = 0.95
"""At this probability, an answer needs no embedding, which is costlier still."""
YOUNG_FOR_SIGNS = 32
"""Until a class has so many labels, its messages are embedded, however sure the words are."""
SURE_FOR_TENANTS = 0.998
"""At this probability, an answer needs no tenant's layer, and a label adds nothing to one."""
ENOUGH_WORDS = 400
"""Features that are only scored are read until so many are known. Such a text is not hidden."""

# Views. The arrays go by group: words, folded pieces, cased pieces, shapes, fields, tenant, signs.

PLAIN_ALPHA = np.array([0.045, 0.07, 0.07, 0.035, 2.0, 0.8, 0.02])
"""Smooths a token's plain counts."""
BLANK_BALLOT = np.array([0.9, 0.45, 0.45, 0.45, 0.8, 1.2, 1.0])
"""The weighted count that a token's vote starts from, shared out among the classes."""
RARITY = np.array([0.55, 1.2, 1.2, 1.2, 2.0, 0.6, 2.0])
"""Shrinks the purity of a token that has few counts."""
VARIETY_CAUTION = 1.8
"""Scales how RARITY grows with the number of classes, since a rare token then looks pure more
easily."""
EXTRA_LENGTH = np.array([3.0, 3.0, 3.0, 3.0, 0.0, 0.0, 0.0])
"""Added to the number of known tokens, so that a very short text is not too sure."""
MARGINAL = 200
"""A thin class is marginal if the largest class has over so many times its labels."""

# The blend

FIRST_GAINS = np.array(
    [
        *(0.25, 5.5, 0.6),  # Words.
        1.15,  # The blend so far.
        *(0.055, 0.75, 1.4),  # Folded pieces.
        *(0.06, 0.85, 1.4),  # Cased pieces.
        *(0.16, 2.2, 4.0),  # Shapes.
        0.85,  # The blend so far.
        *(0.08, 1.5, 2.0),  # Signs.
        1.0,  # The blend so far.
        *(0.7, 0.3, 0.3),  # Fields.
        1.05,  # The blend so far.
        *(0.06, 2.0, 0.1),  # The tenant's layer.
        *(0.2, 0.12),  # The likeness and the leaning.
    ]
)
"""The gain that each view starts from."""
GAIN_RATES = np.array([0.1, 0.65, 0.2, 0.3, 0.8])
"""How fast the gains of its views learn, for each stage."""
CARRIED_RATES = np.array([0.25, 0.1, 0.1, 0.03])
"""How fast the gain of the blend so far learns, for each stage after the first."""
BIAS_RATE = 0.22
SLOPE_RATE = 0.25
VARIETY_HASTE = 1.2
"""With many classes, the gains start further from their best, so they learn faster."""

RUN = 32
"""So many labels of one class in a row still count as mixed."""
RETURNS = 2
"""Labels must come back to an earlier class this often for the blend to be trusted."""
YOUNG_GAINS = np.array([0.3, 0.25, 0.25, 0.25, 0.6, 0.6, 0.2])
"""By group, the gain of its plain view while the blend has too few labels to be trusted."""
ONE_SIDED_GAINS = np.array([1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.2])
"""By group, the gain of its plain view while the labels are one-sided. The pieces that were counted
are then no fair sample."""

# Doubting labels

NOISE_MEMORY = 32
"""About so many of the latest labels tell a class's noise."""
USUAL_NOISE = 0.035
"""Noise up to this is no cause for doubt. It is a little over what one sure mistake gives."""
COUNT_DOUBT = 0.3
"""What the noise above USUAL_NOISE weighs against a label's probability, in counting its
message."""
BLEND_DOUBT = 4.5
"""What the noise above USUAL_NOISE weighs against a label's probability, in correcting the blend.
It is high, since unlearning can seldom mend the blend."""
WEIGHT_NOISE = 0.04
"""The share of labels that a message's weight takes to be false, even without noise."""
BLEND_NOISE = 0.002
"""The share of labels that the blend takes to be false, even without noise."""
CORROBORATION = 0.3
"""What an earlier report of a new template adds to the probability of the next one."""

# Copies

COPY_PROBABILITY = 0.9
"""A labelled message is a copy only if every stage gives its label this probability."""
COPY_RULE = (30.0, np.inf, 0.25)
"""When a labelled message is a copy: the count from which a feature is common in a class, how many
of a copy's features may be rarer than that, and what share of them."""
COPY_RULE_ON_TRUST = (1.5, 6.0, 0.1)
"""When a verdict is a copy, in the form of COPY_RULE. Few copies are counted, so that a few
complaints can outweigh them. But long mails of one list must not pass for copies, or their class
would learn only their oddities."""
NEW_WEIGHT = 0.15
"""What an unseen feature counts for among a copy's rare ones. A template's slots have many."""

# Learning on trust

TRUSTED = 0.65
"""A verdict that is less probable than this is not learned on trust."""
TRUSTED_CONFIDENCE = 0.7
"""A verdict is not learned on trust if its text is so unfamiliar that its answer keeps less
confidence than this."""
TRUST_SHARE = 0.25
"""What a verdict adds to the plain counters, beside the 1 of a real label."""
TRUST_WEIGHT = 0.5
"""A verdict's weight, as a share of the probability that it is wrong."""

# Familiarity

FAMILIAR = 0.7
"""Under this familiarity, an answer loses confidence in proportion."""
LEAST_CONFIDENCE = 0.1
"""The share of its confidence that any answer keeps, so that its classes keep their order."""
SHARE_MEMORY = 256
"""About so many of the latest labels tell the usual share of known features."""
LONGEST_STRETCH = 48
"""A stretch of a text is as long as a usual message, but has at most so many features."""
STRETCH_DISCOUNT = 0.7
"""The share of a whole text's familiarity that its best stretch counts for."""

# Passages

LEAST_PADDING = 40
"""A passage must leave out so many known features. Otherwise the whole text speaks for it."""
PASSAGE_RARITY = 2.0
"""Shrinks the lean of a token that has few counts, in the search for a passage."""
LEAST_MARGIN = 1.25
"""The least margin that a passage's log odds must pass, however many labels there are."""
YOUNG_MARGIN = 30.0
"""While labels are few, a passage's least margin is raised by this over the root of their
number."""
PASSAGE_ALARMS = 0.0015
"""The margin is fitted so that about this share of the other classes' messages passes it."""
PASSAGE_STEEPNESS = 3.0
"""The log odds of a passage's verdict are so many times its lead, and at most this."""

# Tenants

SURE_OF_OTHERS = 0.88
"""One tenant's word alone does not count against a shared verdict of this probability, unless the
class that it names is young."""
YOUNG_CLASS = 200
"""A class is young until it has so many labels. Until then, no report for it is passed over as lone
or as repeated."""
FREE_DISSENT = 11.0
"""So many of a tenant's labels of one class may dispute the shared model and still teach it."""
SHARED_DISSENT = 0.01
"""A tenant's allowance of dissent grows by this for each message of the class from the others."""
LEANING_PRIOR = 0.25
"""The weight that a tenant's leaning starts from, in every class."""
LIKENESS_PRIOR = 35.0
"""A tenant's corrections are taken to come on top of so many ordinary messages."""
OVERRIDE_PRIOR = 130.0
"""A tenant's dissent is measured as if it had so many more messages."""
OVERRIDE_POWER = 1.8
"""A class's floor is its share of dissent, times exp(any likeness), to this power."""
