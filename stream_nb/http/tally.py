"""Counts of verdicts and of their labels, and the shares and rates that can honestly be drawn."""

from collections import Counter, deque
from dataclasses import dataclass, field

RECENT_VERDICTS = 1000
RECENT_SECONDS = 30
"""*Recent* means the last `RECENT_VERDICTS` or the last `RECENT_SECONDS`, whichever holds more."""

_LEAST_COVERAGE = 0.8
_MOST_DISPUTED = 0.9
_RATE_SECONDS = 5
_RATE_ARRIVALS = 10


@dataclass
class Tally:
    """What was said over some span of time, and what the first labels made of it."""

    verdicts: Counter[str | None] = field(default_factory=Counter)
    """The number of verdicts for each class. None counts the answers that gave no verdict."""
    complaints: Counter[str] = field(default_factory=Counter)
    """First labels that disputed their message's verdict, by the class of that verdict."""
    unsure: int = 0
    judged: int = 0
    """Verdicts that met their message's first label, whether it agreed or not."""
    streamed: int = 0
    """Verdicts on the messages of the stream, or of /learn."""
    predicted: int = 0
    """Verdicts of /predict. A client may label those messages by sending them to /learn too."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(count + vars(other)[name] for name, count in vars(self).items()))

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(*(count - vars(other)[name] for name, count in vars(self).items()))

    def per_verdict(self, count: int) -> float | None:
        """Divide a count by the number of answers, if there were any."""
        return count / self.verdicts.total() if self.verdicts else None

    def complaints_per_verdict(self, name: str) -> float | None:
        """Return how often a class's verdicts were disputed, if it had any."""
        return self.complaints[name] / self.verdicts[name] if self.verdicts[name] else None

    @property
    def is_mostly_labelled(self) -> bool:
        """Whether so many verdicts met a label that it hardly matters how those were chosen.

        Even if all the others were right, the error among the judged is then at most a quarter
        higher than the true one.
        """
        return self.judged >= _LEAST_COVERAGE * max(self.streamed, self.predicted)

    @property
    def shows_error(self) -> bool:
        """Whether the judged verdicts stand for all verdicts, and not just for the disputed ones.

        Where only disputed messages are sent here at all, nearly every label is a complaint.
        """
        return self.is_mostly_labelled and self.complaints.total() < _MOST_DISPUTED * self.judged


class RecentTally:
    """The sum of the recent tallies, which come one a second."""

    def __init__(self) -> None:
        self.total = Tally()
        self._parts: deque[tuple[float, Tally]] = deque()

    def add(self, tally: Tally, now: float) -> None:
        """Take the latest tally, and let go of those that are no longer recent."""
        self.total += tally
        if tally.verdicts or not self._parts:
            self._parts.append((now, tally))
        else:  # Labels without verdicts must not make the parts pile up.
            ended_at, latest = self._parts.pop()
            self._parts.append((ended_at, latest + tally))
        while True:
            ended_at, oldest = self._parts[0]
            others = self.total.verdicts.total() - oldest.verdicts.total()
            if others < RECENT_VERDICTS or ended_at > now - RECENT_SECONDS:
                return
            self.total -= oldest
            self._parts.popleft()


class RateMeter:
    """Messages a second. A slow stream's rate comes from the gaps between its last arrivals.

    >>> meter = RateMeter(now=0)
    >>> [meter.update(int(second % 4 == 0), second) for second in range(1, 41)][-4:]
    [0.25, 0.25, 0.25, 0.25]
    """

    def __init__(self, now: float) -> None:
        self._counts = deque([(now, 0)], maxlen=_RATE_SECONDS + 1)
        self._arrivals: deque[float] = deque(maxlen=_RATE_ARRIVALS)

    def update(self, count: int, now: float) -> float:
        """Take the number of messages since the last call, a second ago, and return the rate."""
        self._counts.append((now, count))
        self._arrivals.extend([now] * min(count, _RATE_ARRIVALS))
        (started, _), *later = self._counts
        if (total := sum(count for _, count in later)) >= _RATE_ARRIVALS:
            return total / (now - started)
        later_arrivals = [time for time in self._arrivals if time > self._arrivals[0]]
        if not later_arrivals:
            return 0.0
        # The second span takes over once the next arrival is overdue, so the rate then falls.
        seconds = max(later_arrivals[-1] - self._arrivals[0], now - later_arrivals[0])
        return len(later_arrivals) / seconds
