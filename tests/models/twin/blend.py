"""All that the twin learns besides its counts. Undoing a label brings back a copy of it."""

import numpy as np

from stream_nb.models.counting import tuning
from stream_nb.models.counting.arrays import PIECE_STAGE, WORD_STAGE


class Parameters:
    """Numbers that AdaGrad fits."""

    def __init__(self, values=()):
        self.values = np.array(values, float)
        self.squares = np.ones(len(values))

    def append_zero(self):
        self.values = np.append(self.values, 0)
        self.squares = np.append(self.squares, 1)

    def descend(self, gradient, rate):
        self.squares += gradient**2
        self.values -= rate * gradient / np.sqrt(self.squares)


class Stage:
    """A gain for each view and, in the first two stages, a bias and a slope for each class."""

    def __init__(self, number, gains):
        self.number = number
        self.log_gains = Parameters(np.log(gains))
        self.bias = Parameters()
        self.slope = Parameters()
        self.rates = np.full(len(gains), tuning.GAIN_RATES[number])
        if number != WORD_STAGE:
            self.rates[0] = tuning.CARRIED_RATES[number - 1]

    def apply(self, views, size):
        return np.exp(self.log_gains.values) @ views + self.bias.values + self.slope.values * size

    def correct(self, views, error, size, variety):
        gradient = np.exp(self.log_gains.values) * (views @ error)
        self.log_gains.descend(gradient, self.rates * (1 + tuning.VARIETY_HASTE * variety))
        self.log_gains.values = np.clip(self.log_gains.values, np.log(1e-4), np.log(1e4))
        if self.number <= PIECE_STAGE:
            self.bias.descend(error, tuning.BIAS_RATE * (variety if self.number else 1))
            self.slope.descend(error * size, tuning.SLOPE_RATE)


class Blend:
    def __init__(self):
        gains = np.split(tuning.FIRST_GAINS, [3, 13, 17, 21])
        self.stages = [Stage(number, first) for number, first in enumerate(gains)]
        self.noise = np.zeros(0)
        self.steps = self.usual_size = self.usual_share = self.margin = 0
        self.labels = self.mixed = self.returns = self.run = self.turns = 0
        self.last_column = self.last_tenant = None

    def add_class(self):
        self.noise = np.append(self.noise, 0)
        for stage in self.stages:
            stage.bias.append_zero()
            stage.slope.append_zero()

    def trust(self):
        return min(1, 4 * self.mixed / max(self.labels, 1), self.returns / tuning.RETURNS) ** 2

    def relative_size(self, known_words):
        return np.log1p(len(known_words)) - self.usual_size

    def run_boost(self):
        """What the latest run of labels adds to its class's logit, when errors are measured."""
        return (np.arange(len(self.noise)) == self.last_column) * self.run / tuning.RUN

    def take_turn(self, tenant):
        """Return the say of a tenant's label."""
        self.turns = self.turns + 1 if tenant and tenant == self.last_tenant else 1
        self.last_tenant = tenant
        return 1 / self.turns

    def note_label(self, column, is_known):
        self.returns += is_known and column != self.last_column
        self.run = self.run + 1 if column == self.last_column else 1
        self.mixed += self.run <= tuning.RUN
        self.labels += 1
        self.last_column = column

    def note_message(self, known_words, known_share):
        self.steps += 1
        self.usual_size += self.relative_size(known_words) / self.steps
        self.usual_share += (known_share - self.usual_share) / min(self.steps, tuning.SHARE_MEMORY)

    def note_noise(self, probabilities, target):
        excess = np.where(probabilities < probabilities.max(), target - probabilities, 0)
        self.noise += (excess - self.noise) / tuning.NOISE_MEMORY
